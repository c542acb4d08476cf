/*
 * progress.h
 *	  What each running build is doing, in shared memory.
 */
#ifndef CUBEEXT_PROGRESS_H
#define CUBEEXT_PROGRESS_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "catalog/relations.h"

typedef enum BuildPhase
{
	PHASE_SCAN,
	PHASE_DICTIONARIES,
	PHASE_CHOOSE,
	PHASE_SPLITS,
	PHASE_BASE,
	PHASE_CUBOIDS,
	PHASE_WRITE,
	BUILD_PHASES
} BuildPhase;

extern const char *const build_phase_names[BUILD_PHASES];

typedef struct ProgressReport
{
	int pid; /* 0 in a free slot */
	Oid database;
	Oid role;
	Oid cube;
	NameData cube_name; /* others cannot see a cube that is being created */
	int64 job;
	TimestampTz started;
	BuildPhase phase;
	double phase_work;
	double fraction; /* of the whole build; only in what progress_read() returns */
} ProgressReport;

/* The job that this process is running, or 0. */
extern int64 progress_job;

extern Size progress_shmem_size(void);
extern void progress_shmem_init(void);

/* The leader's calls. Returns the slot. */
extern int progress_begin(Oid cube);
extern void progress_enter_phase(BuildPhase phase, double work);
extern void progress_end(void);

/* Any participant's. */
extern void progress_add(int slot, uint64 work);

extern bool progress_read(int number, ProgressReport *report);

#endif
