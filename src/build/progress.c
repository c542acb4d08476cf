/*
 * progress.c
 *	  A slot per backend; extensions cannot add a pg_stat_progress view.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "build/progress.h"
#include "catalog/relations.h"

typedef struct ProgressSlot
{
	slock_t lock;
	ProgressReport report;
	pg_atomic_uint64 done;
} ProgressSlot;

const char *const build_phase_names[] = {
	"scanning",		  "merging dictionaries", "choosing cuboids", "cubing splits",
	"merging splits", "building cuboids",	  "writing",
};

/* The share of a typical build that is over when each phase starts. */
static const double phase_starts[BUILD_PHASES + 1] = {0, 0.45, 0.47, 0.50, 0.62, 0.70, 0.95, 1};

int64 progress_job = 0;

static ProgressSlot *slots;

Size
progress_shmem_size(void)
{
	return mul_size(sizeof(ProgressSlot), MaxBackends);
}

void
progress_shmem_init(void)
{
	bool found;

	slots = ShmemInitStruct("cubeext progress", progress_shmem_size(), &found);
	for (int i = 0; !found && i < MaxBackends; i++)
	{
		SpinLockInit(&slots[i].lock);
		slots[i].report.pid = 0;
		pg_atomic_init_u64(&slots[i].done, 0);
	}
}

static void
publish(const ProgressReport *report)
{
	ProgressSlot *slot = &slots[MyProcNumber];

	SpinLockAcquire(&slot->lock);
	slot->report = *report;
	pg_atomic_write_u64(&slot->done, 0);
	SpinLockRelease(&slot->lock);
}

static void
end_at_exit(int code, Datum argument)
{
	progress_end();
}

int
progress_begin(Oid cube)
{
	static bool registered = false;
	ProgressReport report = {MyProcPid, MyDatabaseId,		 GetUserId(),
							 cube,		.job = progress_job, .started = GetCurrentTimestamp()};

	if (!registered)
		before_shmem_exit(end_at_exit, (Datum) 0);
	registered = true;
	namestrcpy(&report.cube_name, get_rel_name(cube));
	publish(&report);
	return MyProcNumber;
}

void
progress_enter_phase(BuildPhase phase, double work)
{
	ProgressReport report = slots[MyProcNumber].report;

	report.phase = phase;
	report.phase_work = work;
	publish(&report);
}

void
progress_end(void)
{
	publish(&(ProgressReport){0});
}

void
progress_add(int slot, uint64 work)
{
	pg_atomic_fetch_add_u64(&slots[slot].done, (int64) work);
}

bool
progress_read(int number, ProgressReport *report)
{
	ProgressSlot *slot = &slots[number];

	SpinLockAcquire(&slot->lock);
	*report = slot->report;

	double done = (double) pg_atomic_read_u64(&slot->done);

	SpinLockRelease(&slot->lock);

	const double *start = &phase_starts[report->phase];

	report->fraction = start[0] + (start[1] - start[0]) * Min(1, done / Max(report->phase_work, 1));
	return report->pid != 0;
}
