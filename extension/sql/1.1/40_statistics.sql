
-- The views of totals keep their columns.  These descriptions have changed.

COMMENT ON COLUMN contention.statement_stats.query IS
    'Its normalized text, from pg_stat_statements. NULL if that is not installed in this database, or has no such entry.';
