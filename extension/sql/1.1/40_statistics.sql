
-- The views of totals keep their columns.  These descriptions have changed.

COMMENT ON COLUMN contention.statement_stats.query IS
    'Its normalized text, from pg_stat_statements. NULL if that is not installed in this database, or has no such entry.';

COMMENT ON VIEW contention.object_stats IS
    'Heavyweight lock waits since the last reset, by object. It keeps pg_contention.max objects. Beyond that, the half that were waited for most recently stay; of the others, one with about the least wait time is dropped and counted in info.dealloc. Waits whose table pg_locks does not show, such as those for a transaction, count as a second object there, and a role without pg_read_all_stats finds them in the row that has no object. Unique key: dbid, relid, object.';
COMMENT ON VIEW contention.statement_stats IS
    'Waits since the last reset, for each statement that has had any. Beyond pg_contention.max statements, some are dropped as in object_stats, and counted in info.dealloc. A role without pg_read_all_stats sees only its own. Unique key: userid, dbid, toplevel, queryid.';

COMMENT ON COLUMN contention.info.stats_reset IS
    'When the totals last started from zero: at reset(), or at a start that found none saved, as after a crash. NULL without preloading.';
COMMENT ON COLUMN contention.info.history_overwritten IS
    'Waits that have dropped out of lock_wait_history since then, for want of room or at a restart. Raise pg_contention.history_size to keep more. NULL without preloading.';
