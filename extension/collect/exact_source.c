/*-------------------------------------------------------------------------
 *
 * exact_source.c
 *	  The source of statistics on a patched server.
 *
 * The two hooks run in the waiter, inside the lock manager.  LockWaitHook in
 * core_api.h says what they may do there.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/exact_source.h"
#include "collect/recorder.h"
#include "collect/statement_usage.h"
#include "store/lock_query.h"
#include "store/lock_totals.h"
#include "store/session_reports.h"
#include "store/wait_marks.h"

static const PgcOutcome outcomes[] = {
	[LOCKWAIT_GRANTED] = PGC_OUTCOME_GRANTED,
	[LOCKWAIT_LOCK_TIMEOUT] = PGC_OUTCOME_LOCK_TIMEOUT,
	[LOCKWAIT_STATEMENT_TIMEOUT] = PGC_OUTCOME_STATEMENT_TIMEOUT,
	[LOCKWAIT_DEADLOCK] = PGC_OUTCOME_DEADLOCK,
	[LOCKWAIT_CANCELLED] = PGC_OUTCOME_CANCELLED,
	[LOCKWAIT_TERMINATED] = PGC_OUTCOME_TERMINATED,
	[LOCKWAIT_RECOVERY_CONFLICT] = PGC_OUTCOME_RECOVERY_CONFLICT,
	[LOCKWAIT_NOWAIT] = PGC_OUTCOME_NOWAIT,
};

static LockWaitHook prev_wait_start;
static LockWaitHook prev_wait_end;

/* This process's wait, between the two hooks */
static PgcWaitRecord my_wait;
static bool my_wait_valid = false;

/* A module can make up a type of lock, for which we have no counters. */
static bool
should_record(const LockWaitEvent *event)
{
	return pgc_enabled && !pgc_probing_catalog && event->tag.locktag_type <= LOCKTAG_LAST_TYPE;
}

static void
on_wait_start(const LockWaitEvent *event)
{
	if (prev_wait_start)
		prev_wait_start(event);

	my_wait_valid = should_record(event);
	if (my_wait_valid)
	{
		pgc_describe_event(&my_wait, event);
		my_wait.wait.waiter.queryid = pgc_toplevel_queryid();
		pgc_add_lock_queries(&my_wait);
		pgc_mark_wait_start(pgc_procno(MyProc), MyProcPid, &my_wait.wait.target);
	}
}

static void
on_wait_end(const LockWaitEvent *event)
{
	if (prev_wait_end)
		prev_wait_end(event);

	if (event->outcome == LOCKWAIT_SKIPPED)
	{
		PgcTarget	target;

		if (!should_record(event))
			return;
		pgc_target_of_event(&target, event);
		pgc_count_skipped(&target);
		if (target.is_private || target.tag.locktag_type == LOCKTAG_TUPLE)
			pgc_report_skipped_row(target.dbid, target.relid);
	}
	else if (my_wait_valid)
	{
		uint64		seq = pgc_record_wait(&my_wait, outcomes[event->outcome], event->wait_us);

		my_wait_valid = false;
		pgc_mark_wait_end(pgc_procno(MyProc), event->tag.locktag_type, event->start + (int64) event->wait_us);
		pgc_charge_lock_wait(&my_wait.wait.target, event->outcome != LOCKWAIT_NOWAIT,
							 event->wait_us, seq);
	}
}

static void
exact_start(void)
{
	prev_wait_start = *pgc_core->wait_start_hook;
	*pgc_core->wait_start_hook = on_wait_start;
	prev_wait_end = *pgc_core->wait_end_hook;
	*pgc_core->wait_end_hook = on_wait_end;
}

static bool
exact_is_running(void)
{
	return true;
}

static void
exact_read_usage(PgcUsage *totals)
{
	const LockStatsUsage *usage = pgc_core->usage;

	/* Heavyweight waits are charged one by one, by on_wait_end(). */
	totals->lock_waits = 0;
	totals->lock_wait_us = 0;
	totals->lwlock_waits = usage->lwlock_waits;
	totals->lwlock_wait_us = usage->lwlock_wait_us;
	totals->spin_delays = usage->spin_delays;
	totals->fastpath_overflows = usage->fastpath_overflows;
}

static const volatile uint64 *
exact_usage_changes(void)
{
	return &pgc_core->usage->changes;
}

static LockStatsProcessRow *
exact_processes(int *nrows)
{
	return pgc_core->processes(nrows);
}

static LockStatsLWLockRow *
exact_lwlocks(int *nrows)
{
	return pgc_core->lwlocks(nrows);
}

static LockStatsSpinSiteRow *
exact_spin_sites(int *nrows)
{
	return pgc_core->spin_sites(nrows);
}

static LockStatsSpinRow *
exact_spins_per_delay(int *nrows)
{
	return pgc_core->spins_per_delay(nrows);
}

static uint32
exact_fast_path_locks(int procno)
{
	return pgc_core->fastpath_held(procno);
}

static void
exact_reset(void)
{
	pgc_core->reset();
}

const PgcSource pgc_exact_source = {
	.name = "exact",
	.counts_events = true,
	.knows_outcomes = true,
	.start = exact_start,
	.is_running = exact_is_running,
	.read_usage = exact_read_usage,
	.usage_changes = exact_usage_changes,
	.processes = exact_processes,
	.lwlocks = exact_lwlocks,
	.spin_sites = exact_spin_sites,
	.spins_per_delay = exact_spins_per_delay,
	.fast_path_locks = exact_fast_path_locks,
	.reset = exact_reset,
};
