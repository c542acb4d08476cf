/*
 * base_cuboid.c
 *	  Merges the splits into the base cuboid, a range of keys per participant.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "build/cuboids.h"

#define MIN_PART_ROWS 65536
#define PEEKED_SPLITS 16
#define PEEKS_PER_SPLIT 16

static int
compare_keys(const void *a, const void *b)
{
	for (int k = 0; k < MAX_KEYS; k++)
		if (((const uint32 *) a)[k] != ((const uint32 *) b)[k])
			return ((const uint32 *) a)[k] < ((const uint32 *) b)[k] ? -1 : 1;
	return 0;
}

/* Any bounds give the right cuboid; these make the parts about equal. */
static void
choose_bounds(const Participant *self, CuboidWork *work, const CuboidShape *shape)
{
	int nsplits = Min(work->nsplits, PEEKED_SPLITS);
	uint32(*keys)[MAX_KEYS] = palloc0(sizeof(*keys) * nsplits * PEEKS_PER_SPLIT);
	int count = 0;

	for (int i = 0; i < nsplits; i++)
	{
		RunSource *source = split_source(self, work, i * work->nsplits / nsplits, shape);
		SourceReader *reader = source_reader_begin(source, &shape->rows, NULL, NULL);

		for (int peek = 0; peek < PEEKS_PER_SPLIT; peek++)
			source_reader_peek(reader, source->run.rows * (2 * peek + 1) / (2 * PEEKS_PER_SPLIT),
							   keys[count++]);
		source_reader_end(reader);
	}
	qsort(keys, count, sizeof(*keys), compare_keys);
	for (int part = 1; part < work->base_parts; part++)
		memcpy(work->base_bounds[part], keys[count * part / work->base_parts], sizeof(*keys));
}

void
base_cuboid_phase(Participant *self, void *shared)
{
	CuboidWork *work = shared;
	CuboidShape shape = cuboid_shape(self, work, work->all_keys);
	List *sources = NIL;

	for (int split = 0; split < work->nsplits; split++)
		sources = lappend(sources, split_source(self, work, split, &shape));
	for (int part; (part = (int) pg_atomic_fetch_add_u32(&work->next, 1)) < work->base_parts;)
	{
		RunWriter *writer = task_writer(self, &work->tasks[0], &shape);

		merge_rows(self, sources, &shape, part > 0 ? work->base_bounds[part] : NULL,
				   part + 1 < work->base_parts ? work->base_bounds[part + 1] : NULL, writer);
		work->base_runs[part] = run_writer_finish(writer);
		progress_add(self->progress, 1);
	}
}

void
build_base_cuboid(Team *team, CuboidWork *work)
{
	Participant *self = &team->leader;
	CuboidTask *task = &work->tasks[0];
	CuboidShape shape = cuboid_shape(self, work, work->all_keys);
	uint64 rows = 0;

	for (int split = 0; split < work->nsplits; split++)
		rows += work_splits(work)[split].run.rows;
	work->base_parts =
		team->size == 1 ? 1
						: (int) Min(Min(4 * team->size, MAX_BASE_PARTS), rows / MIN_PART_ROWS + 1);
	if (work->base_parts > 1)
		choose_bounds(self, work, &shape);
	pg_atomic_write_u32(&work->next, 0);
	progress_enter_phase(PHASE_BASE, work->base_parts);
	team_run(team, PHASE_BASE, work, work_size(work->ntasks, work->nsplits, 0, false),
			 work->base_parts);

	RunWriter *writer = task_writer(self, task, &shape);

	for (int part = 0; part < work->base_parts; part++)
		run_writer_append(writer, task->in_segment ? self->segment : self->spill,
						  work->base_runs[part]);
	task->run = run_writer_finish(writer);
	task->done = true;
}
