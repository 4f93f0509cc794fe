
-- The views of totals keep their columns.  These descriptions have changed.

COMMENT ON COLUMN contention.statement_stats.query IS
    'Its normalized text, from pg_stat_statements. NULL if that is not installed in this database, or has no such entry.';

COMMENT ON VIEW contention.object_stats IS
    'Waits for heavyweight locks since the last reset, by table or other object. Up to pg_contention.max entries are kept, and a table can need two: one for locks on the table, and one for waits for transactions that changed its rows. When there is no room, an entry with little wait time and no recent waits is dropped, and info.dealloc counts it. A role without pg_read_all_stats is not told which table a wait for a transaction was about, and finds such waits in the row whose object is NULL. Unique key: dbid, relid, object.';
COMMENT ON VIEW contention.statement_stats IS
    'Waits since the last reset, by statement. Only statements that have waited appear. Up to pg_contention.max are kept; when there is no room, one with little wait time and no recent waits is dropped, and info.dealloc counts it. A role without pg_read_all_stats sees only its own statements. Unique key: userid, dbid, toplevel, queryid.';

COMMENT ON COLUMN contention.info.stats_reset IS
    'When the totals last started from zero. That happens at reset(), and when the server starts without saved totals, as it does after a crash. NULL without preloading.';
COMMENT ON COLUMN contention.info.history_overwritten IS
    'How many waits lock_wait_history has lost since stats_reset, because it was full or the server restarted. Raise pg_contention.history_size to keep more. NULL without preloading.';
