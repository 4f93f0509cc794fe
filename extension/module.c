/*-------------------------------------------------------------------------
 *
 * module.c
 *	  Loading the library, and its settings.
 *
 * A setting's variable belongs to the file that uses it.  README.md has a map
 * of the folders.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/activity_worker.h"
#include "collect/error_reports.h"
#include "collect/exact_source.h"
#include "collect/history_writer.h"
#include "collect/recorder.h"
#include "collect/sampled_source.h"
#include "collect/server_totals.h"
#include "collect/statement_hooks.h"
#include "collect/wait_sampler.h"
#include "fmgr.h"
#include "storage/ipc.h"
#include "store/counter_table.h"
#include "store/history_folder.h"
#include "store/redaction.h"
#include "store/store_list.h"
#include "store/wait_history.h"
#include "utils/guc.h"

PGC_MODULE_MAGIC("1.1");

static shmem_request_hook_type prev_shmem_request;
static shmem_startup_hook_type prev_shmem_startup;

static void
define_settings(void)
{
	DefineCustomBoolVariable("pg_contention.enabled",
							 "Records lock waits and charges them to statements.",
							 NULL, &pgc_enabled, true,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.history_min_duration",
							"Sets the shortest granted wait that lock_wait_history keeps.",
							"Waits that end in an error are always kept.",
							&pgc_history_min_duration, 10, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.history_size",
							"Sets the number of waits that lock_wait_history keeps.",
							NULL, &pgc_history_size, 2000, 10, 1000000,
							PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.max",
							"Sets the number of statements, and of objects, that have statistics.",
							NULL, &pgc_max_entries, 5000, 10, 1000000,
							PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.sample_interval",
							"Sets the time between samples of waiting processes.",
							"A patched server counts exactly, and does not sample.",
							&pgc_sample_interval, 10, 1, 10000,
							PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.retention",
							"Sets how long the history's files are kept.",
							"At 0 no file is written, and existing ones are deleted.",
							&pgc_retention, 7 * SECS_PER_DAY, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.max_disk",
							"Sets the most disk space that the history's files may take.",
							NULL, &pgc_max_disk, 256 * 1024, 256, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("pg_contention.min_free_disk",
							"Sets the free disk space below which no history is written.",
							"-1 means 5% of the disk, from 32 MB to 1 GB, but at most a quarter of it.",
							&pgc_min_free_disk, -1, -1, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomBoolVariable("pg_contention.keep_constants",
							 "Keeps the constants and comments of statements in the history's files.",
							 "Statements that seem to contain a password or a connection string still lose their constants.",
							 &pgc_keep_constants, false,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("pg_contention");
}

static void
request_shmem(void)
{
	if (prev_shmem_request)
		prev_shmem_request();
	pgc_stores_request();
}

/* Runs again after a crash, and with EXEC_BACKEND in every process. */
static void
startup_shmem(void)
{
	static bool hooks_installed = false;

	if (prev_shmem_startup)
		prev_shmem_startup();
	pgc_stores_init();
	pgc_attach_server_state();
	pgc_totals_start();

	/*
	 * pg_stat_statements erases a utility statement's query id before it
	 * calls the next hook.  Hooking in only now, when every library has been
	 * loaded, puts us ahead of it whatever the order of preloading.
	 */
	if (!hooks_installed)
	{
		pgc_statement_hooks_init();
		pgc_error_reports_init();
		if (pgc_source->start != NULL)
			pgc_source->start();
		hooks_installed = true;
	}
}

void
_PG_init(void)
{
	pgc_core = pgc_find_core_interface();
	pgc_source = pgc_core != NULL ? &pgc_exact_source : &pgc_sampled_source;

	/* The views of the present need none of what follows. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	define_settings();

	prev_shmem_request = shmem_request_hook;
	shmem_request_hook = request_shmem;
	prev_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = startup_shmem;

	if (pgc_source->preload != NULL)
		pgc_source->preload();
	pgc_activity_worker_register();
	pgc_history_writer_register();
}
