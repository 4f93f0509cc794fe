CREATE FUNCTION contention.lock_tree(
    OUT root_pid integer,
    OUT depth integer,
    OUT pid integer,
    OUT tree text,
    OUT state text,
    OUT waiters integer,
    OUT wait_time float8,
    OUT advice text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_contention_lock_tree'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW contention.lock_tree AS SELECT * FROM contention.lock_tree();

GRANT SELECT ON contention.lock_tree TO PUBLIC;

COMMENT ON FUNCTION contention.lock_tree() IS
    'The rows of view lock_tree.';
COMMENT ON VIEW contention.lock_tree IS
    'Sessions and prepared transactions in a wait chain now, in tree order, the root with most waiters first. Each appears once, under its first blocker; lock_waits has them all. Key: pid, tree.';
COMMENT ON COLUMN contention.lock_tree.root_pid IS
    'Process at the root of this tree; NULL if that is a prepared transaction.';
COMMENT ON COLUMN contention.lock_tree.depth IS
    'Steps from the root, which has 0.';
COMMENT ON COLUMN contention.lock_tree.pid IS
    'The session, or the leader of a parallel query; NULL for a prepared transaction.';
COMMENT ON COLUMN contention.lock_tree.tree IS
    'The latest statement, which is not always the one that took the lock, indented and cut so that psql''s line fits 120 columns. For a prepared transaction, its quoted identifier, never cut.';
COMMENT ON COLUMN contention.lock_tree.state IS
    'waiting, prepared, or the state in pg_stat_activity, with idle (aborted) for an aborted transaction.';
COMMENT ON COLUMN contention.lock_tree.waiters IS
    'Sessions behind this one, directly or through others, including those shown under another blocker.';
COMMENT ON COLUMN contention.lock_tree.wait_time IS
    'Whole milliseconds that it has waited; NULL if it is not waiting.';
COMMENT ON COLUMN contention.lock_tree.advice IS
    'What would free those behind it: cancel is pg_cancel_backend(pid), and terminate is pg_terminate_backend(pid), which an idle session needs. A prepared transaction needs ROLLBACK PREPARED or COMMIT PREPARED. NULL if the remedy is further up.';
