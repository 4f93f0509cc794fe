
COMMENT ON VIEW contention.lock_tree IS
    'Sessions and prepared transactions in a wait chain now, in tree order, the root with most waiters first. Each appears once, under the blocker that its wait is blamed on; lock_waits has them all. Key: pid, tree.';
COMMENT ON COLUMN contention.lock_tree.advice IS
    'In a word or two, what would free those behind it; blockers says it in full. cancel is pg_cancel_backend(pid) for queued DDL, and comes before anything else. terminate is pg_terminate_backend(pid). A root that has been in the way for less than a second has wait. NULL if the remedy is further up.';
COMMENT ON COLUMN contention.lock_tree.state IS
    'waiting, yielding for a request with lock_yield_timeout set, prepared, or the state in pg_stat_activity, with idle (aborted) for an aborted transaction.';
