/*
 * job.h
 *	  The catalog cubeext.job_catalog.
 *
 * Whoever changes a job's row holds the job's lock. A worker holds it for as
 * long as it runs the job, so a running job whose lock is free has crashed, and
 * a deadlock with somebody who waits for the job is detected like any other.
 */
#ifndef CUBEEXT_JOB_H
#define CUBEEXT_JOB_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "storage/lock.h"

#include "catalog/relations.h"

/* The catalog stores these numbers: only append. */
typedef enum JobState
{
	JOB_QUEUED,
	JOB_RUNNING,
	JOB_SUCCEEDED,
	JOB_FAILED,
	JOB_CANCELLED
} JobState;

extern const char *const job_state_names[];

/* Zero times and NULL strings are NULL columns. */
typedef struct Job
{
	int64 id;
	Oid role;
	const char *cube_name;
	const char *statement;
	Datum settings; /* text[] of name=value */
	JobState state;
	int attempts;
	int pid;
	TimestampTz submitted_at;
	TimestampTz started_at;
	TimestampTz finished_at;
	const char *steps; /* JSON */
	const char *sqlstate;
	const char *error;

	/* Not columns */
	ItemPointerData tid;
	bool written_by_us;
} Job;

static inline bool
job_is_finished(const Job *job)
{
	return job->state > JOB_RUNNING;
}

/* These see the latest committed state. The list is oldest first. */
extern Job *job_find(int64 id);
extern List *jobs_unfinished(void);
extern List *jobs_all(void);

extern void job_insert(Job *job);
extern void job_update(Job *job);
extern void jobs_trim_history(void);

extern LOCKTAG job_lock_tag(int64 id);

#endif
