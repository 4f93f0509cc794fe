
COMMENT ON VIEW contention.lock_tree IS
    'Who waits behind whom now, drawn as trees. The root of a tree is the session or prepared transaction that all the others in it are waiting for, and the largest tree comes first. A waiter appears once, under the blocker that its wait is blamed on; lock_waits lists its other blockers. Key: pid, tree.';
COMMENT ON COLUMN contention.lock_tree.advice IS
    'What would free the sessions behind this one, in a word or two; the view blockers explains it. cancel means pg_cancel_backend(pid) on DDL that is itself waiting, and should be tried first. terminate means pg_terminate_backend(pid). wait means that the root has been in the way for less than a second. NULL if acting on a session higher in the tree will free this one too.';
COMMENT ON COLUMN contention.lock_tree.state IS
    'waiting if the session waits for a lock, or yielding if it does so with lock_yield_timeout set. prepared for a prepared transaction. Otherwise the state from pg_stat_activity, with idle (aborted) for a transaction that has failed.';
