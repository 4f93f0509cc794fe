/*-------------------------------------------------------------------------
 *
 * counter_notes.c
 *	  Notes of how much a patched server's counters have grown.
 *
 * The counters run from the last reset, which may be months ago.  Turning their
 * growth into notes gives it a time, so that a finding can be about any period.
 * Growth too small for any finding gets no note, since notes go to disk.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "collect/counter_notes.h"
#include "collect/source.h"
#include "store/session_reports.h"
#include "utils/memutils.h"

/* Sleeping gets a note from this share of one session's time. */
#define MIN_SLEEP_SHARE		0.02

#define MIN_SKIPPED_ROWS	100
#define MIN_STRONG_LOCK_EFFECTS 100

/* While nobody waits, LWLocks are read this rarely: it costs most. */
#define QUIET_LWLOCK_US		(10 * USECS_PER_SEC)

/* A process's counters when last read */
typedef struct ProcessMark
{
	int			pid;
	uint32		skipped_rows;
	uint64		fastpath_overflows;
	uint64		sinval_sent;
	double		recently_sent;	/* decays, so that old messages count less */
} ProcessMark;

/* The process that accounts for most of some growth */
typedef struct Leader
{
	double		amount;
	PgcProcRef	ref;
} Leader;

/* By procno, and one more for all processes that have exited */
static ProcessMark *process_marks;
static LockStatsCounters total_marks;

static LockStatsLWLockRow *lwlock_marks;
static int	nlwlock_marks;
static uint64 lwlock_marks_age_us;
static LockStatsSpinSiteRow *spin_marks;
static int	nspin_marks;

/* A counter that has fallen has been reset. */
static uint64
growth(uint64 before, uint64 now)
{
	return now >= before ? now - before : now;
}

static void *
replace_marks(void *marks, const void *rows, Size size)
{
	if (marks != NULL)
		pfree(marks);
	marks = MemoryContextAlloc(TopMemoryContext, size);
	if (size > 0)
		memcpy(marks, rows, size);
	return marks;
}

static void
nominate(Leader *leader, const LockStatsProcessRow *row, double amount)
{
	if (amount > leader->amount)
	{
		leader->amount = amount;
		leader->ref.procno = row->procno;
		leader->ref.pid = row->pid;
	}
}

static void
add_led_note(PgcNoteList *list, PgcNoteKind kind, uint64 count, uint64 total, const Leader *leader)
{
	PgcNote    *note = pgc_note_add(list, kind, count);

	note->total = total;
	if (leader->ref.pid != 0)
		pgc_note_blame(note, leader->ref);
}

/*
 * A strong lock moves all fast-path locks on its relation to the main table,
 * and sends later ones there.  The table is sized for two holders of each lock
 * that max_locks_per_transaction allows.
 */
static void
note_lock_table_load(PgcNoteList *list, uint64 held, const Leader *holder)
{
	uint64		room = 2 * (uint64) max_locks_per_xact * (MaxBackends + max_prepared_xacts);

	if (held > room)
		add_led_note(list, PGC_NOTE_LOCK_TABLE_LOAD, held, room, holder);
}

/* Returns by how much the time spent waiting for LWLocks has grown. */
static uint64
note_processes(PgcNoteList *list, uint64 elapsed_us)
{
	int			nrows;
	LockStatsProcessRow *rows = pgc_source->processes(&nrows);
	double		decay = 1.0 / (1.0 + (double) elapsed_us / (30.0 * USECS_PER_SEC));
	LockStatsCounters sums = {0};
	LockStatsCounters grown;
	Leader		overflower = {0};
	Leader		sender = {0};
	Leader		holder = {0};
	uint64		held = 0;
	uint64		weak_locks;

	for (const LockStatsProcessRow *row = rows; row < rows + nrows; row++)
	{
		ProcessMark *mark = &process_marks[row->pid != 0 ? row->procno : pgc_process_slots()];
		uint32		its_locks = row->pid != 0 ? pgc_source->fast_path_locks(row->procno) : 0;

		if (mark->pid != row->pid)
		{
			mark->pid = row->pid;
			mark->fastpath_overflows = mark->sinval_sent = 0;
			mark->recently_sent = 0;
		}

		/* A victim counts its reset when it next runs, which can be later. */
		mark->recently_sent = mark->recently_sent * decay +
			(double) growth(mark->sinval_sent, row->counters.sinval_sent);
		nominate(&sender, row, mark->recently_sent);
		if (row->pid != 0)
			nominate(&overflower, row, (double) growth(mark->fastpath_overflows, row->counters.fastpath_overflows));
		nominate(&holder, row, its_locks);
		held += its_locks;
		mark->sinval_sent = row->counters.sinval_sent;
		mark->fastpath_overflows = row->counters.fastpath_overflows;

#define ADD_COUNTER(name) sums.name += row->counters.name;
		LOCKSTATS_COUNTERS(ADD_COUNTER);
	}

#define SUBTRACT_COUNTER(name) grown.name = growth(total_marks.name, sums.name);
	LOCKSTATS_COUNTERS(SUBTRACT_COUNTER);
	total_marks = sums;

	weak_locks = grown.fastpath_grants + grown.fastpath_overflows + grown.fastpath_conflicts;
	if (grown.fastpath_overflows > 0)
		add_led_note(list, PGC_NOTE_FAST_PATH_OVERFLOWS, grown.fastpath_overflows, weak_locks, &overflower);
	if (grown.fastpath_conflicts + grown.fastpath_transfers >= MIN_STRONG_LOCK_EFFECTS)
		pgc_note_add(list, PGC_NOTE_STRONG_LOCKS, grown.fastpath_conflicts + grown.fastpath_transfers)->total = weak_locks;
	if (grown.sinval_resets > 0)
		add_led_note(list, PGC_NOTE_CACHE_RESETS, grown.sinval_resets, grown.sinval_sent, &sender);
	note_lock_table_load(list, held, &holder);
	return grown.lwlock_wait_us;
}

static PgcNote *
skip_note_for(PgcNoteList *skips, const PgcSkipReport *report, int procno)
{
	PgcNote    *note;

	for (note = skips->notes; note < skips->notes + skips->count; note++)
	{
		if (note->object.dbid == report->dbid && note->object.relid == report->relid)
			return note;
	}

	note = pgc_note_add(skips, PGC_NOTE_SKIPPED_ROWS, 0);
	SET_LOCKTAG_RELATION(note->object.tag, report->dbid, report->relid);
	note->object.locktype = "relation";
	note->object.dbid = report->dbid;
	note->object.relid = report->relid;
	pgc_note_blame(note, pgc_proc_ref(&ProcGlobal->allProcs[procno]));
	return note;
}

static void
note_skipped_rows(PgcNoteList *list)
{
	PgcNoteList skips = {0};

	for (int procno = 0; procno < MaxBackends; procno++)
	{
		PgcSkipReport report = pgc_read_skip_report(procno);
		uint32		skipped = report.count - process_marks[procno].skipped_rows;

		process_marks[procno].skipped_rows = report.count;
		if (skipped > 0)
			skip_note_for(&skips, &report, procno)->count += skipped;
	}

	for (int i = 0; i < skips.count; i++)
	{
		if (skips.notes[i].count >= MIN_SKIPPED_ROWS)
			*pgc_note_add(list, PGC_NOTE_SKIPPED_ROWS, 0) = skips.notes[i];
	}
}

static void
note_spinlocks(PgcNoteList *list, uint64 min_sleep_us)
{
	int			nrows;
	LockStatsSpinSiteRow *rows = pgc_source->spin_sites(&nrows);

	for (const LockStatsSpinSiteRow *row = rows; row < rows + nrows; row++)
	{
		static const LockStatsSpinSiteRow unseen;
		const LockStatsSpinSiteRow *mark = &unseen;
		PgcNote    *note;

		for (int i = 0; i < nspin_marks; i++)
		{
			if (spin_marks[i].line == row->line && strcmp(spin_marks[i].file, row->file) == 0 &&
				strcmp(spin_marks[i].function, row->function) == 0)
				mark = &spin_marks[i];
		}
		if (growth(mark->delay_us, row->delay_us) <= min_sleep_us)
			continue;

		note = pgc_note_add(list, PGC_NOTE_SPINLOCK_SLEEPS, growth(mark->delays, row->delays));
		note->total = growth(mark->collisions, row->collisions);
		note->wait_us = growth(mark->delay_us, row->delay_us);
		note->subject = row->line == 0 ? "other call sites" :
			psprintf("%s at %s:%d", row->function, row->file, row->line);
	}

	spin_marks = replace_marks(spin_marks, rows, nrows * sizeof(LockStatsSpinSiteRow));
	nspin_marks = nrows;
}

/* Replace a partition's sleeps by their growth. */
static void
subtract_lwlock_mark(LockStatsLWLockRow *row, const LockStatsLWLockRow *marks, int nmarks)
{
	for (const LockStatsLWLockRow *mark = marks; mark < marks + nmarks; mark++)
	{
		if (mark->instance == row->instance && strcmp(mark->name, row->name) == 0)
		{
			row->waits = growth(mark->waits, row->waits);
			row->wait_us = growth(mark->wait_us, row->wait_us);
			return;
		}
	}
}

/* Note the partition that was waited for most, in each tranche that has any. */
static void
note_lwlock_partitions(PgcNoteList *list, uint64 min_sleep_us)
{
	int			nrows;
	LockStatsLWLockRow *rows = pgc_source->lwlocks(&nrows);
	LockStatsLWLockRow *marks = replace_marks(NULL, rows, nrows * sizeof(LockStatsLWLockRow));

	for (int i = 0; i < nrows; i++)
		subtract_lwlock_mark(&rows[i], lwlock_marks, nlwlock_marks);
	if (lwlock_marks != NULL)
		pfree(lwlock_marks);
	lwlock_marks = marks;
	nlwlock_marks = nrows;
	lwlock_marks_age_us = 0;

	for (const LockStatsLWLockRow *row = rows; row < rows + nrows; row++)
	{
		uint64		tranche_us = 0;
		bool		is_worst = row->instance >= 0 && row->wait_us > min_sleep_us;
		PgcNote    *note;

		for (int i = 0; i < nrows && is_worst; i++)
		{
			if (strcmp(rows[i].name, row->name) != 0)
				continue;
			tranche_us += rows[i].wait_us;
			is_worst = rows[i].wait_us <= row->wait_us;
		}
		if (!is_worst)
			continue;

		note = pgc_note_add(list, PGC_NOTE_LWLOCK_PARTITION, row->waits);
		note->subject = psprintf("%s %d", row->name, row->instance);
		note->wait_us = row->wait_us;
		note->total = tranche_us;
	}
}

void
pgc_note_counters(PgcNoteList *list, uint64 elapsed_us)
{
	uint64		min_sleep_us = (uint64) ((double) elapsed_us * MIN_SLEEP_SHARE);
	int			before = list->count;

	if (!pgc_source->counts_events)
		return;
	if (process_marks == NULL)
		process_marks = MemoryContextAllocZero(TopMemoryContext, (pgc_process_slots() + 1) * sizeof(ProcessMark));

	lwlock_marks_age_us += elapsed_us;
	if (note_processes(list, elapsed_us) > min_sleep_us || lwlock_marks_age_us >= QUIET_LWLOCK_US || elapsed_us == 0)
		note_lwlock_partitions(list, (uint64) ((double) lwlock_marks_age_us * MIN_SLEEP_SHARE));
	note_skipped_rows(list);
	note_spinlocks(list, min_sleep_us);

	if (elapsed_us == 0)
		list->count = before;
}
