
-- Totals of heavyweight waits.

CREATE FUNCTION contention.lock_stats(
    OUT locktype text,
    OUT mode text,
    OUT waits bigint,
    OUT wait_time float8,
    OUT max_wait_time float8,
    OUT timeouts bigint,
    OUT deadlocks bigint,
    OUT cancels bigint,
    OUT nowait_failures bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lock_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.lock_stats() IS 'Behind the view lock_stats; use that.';

CREATE VIEW contention.lock_stats AS
SELECT * FROM contention.lock_stats();

GRANT SELECT ON contention.lock_stats TO PUBLIC;

COMMENT ON VIEW contention.lock_stats IS
    'Heavyweight lock waits since the last reset, by lock type and mode. Unique key: locktype, mode.';
COMMENT ON COLUMN contention.lock_stats.locktype IS
    'Type of the lock, as in pg_locks.';
COMMENT ON COLUMN contention.lock_stats.mode IS
    'Mode that was requested, as in pg_locks.';
COMMENT ON COLUMN contention.lock_stats.waits IS
    'Waits that have ended, however short and whatever their outcome. A stock server counts those that a sample caught.';
COMMENT ON COLUMN contention.lock_stats.wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.lock_stats.max_wait_time IS
    'The longest of them, in milliseconds.';
COMMENT ON COLUMN contention.lock_stats.timeouts IS
    'Waits ended by lock_timeout or statement_timeout. NULL on a stock server.';
COMMENT ON COLUMN contention.lock_stats.deadlocks IS
    'Waits ended as the victim of a deadlock. NULL on a stock server.';
COMMENT ON COLUMN contention.lock_stats.cancels IS
    'Waits ended by a cancel request, termination or a recovery conflict. NULL on a stock server.';
COMMENT ON COLUMN contention.lock_stats.nowait_failures IS
    'Requests that gave up without waiting: NOWAIT, each row passed over by SKIP LOCKED, and try-locks, those of the server itself included. NULL on a stock server.';

CREATE FUNCTION contention.object_stats(
    OUT dbid oid,
    OUT datname name,
    OUT relid oid,
    OUT object text,
    OUT waits bigint,
    OUT wait_time float8,
    OUT max_wait_time float8,
    OUT timeouts bigint,
    OUT deadlocks bigint,
    OUT cancels bigint,
    OUT nowait_failures bigint,
    OUT row_waits bigint,
    OUT row_wait_time float8,
    OUT present_name text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_object_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.object_stats() IS 'Behind the view object_stats; use that.';

CREATE VIEW contention.object_stats AS
SELECT * FROM contention.object_stats();

GRANT SELECT ON contention.object_stats TO PUBLIC;

COMMENT ON VIEW contention.object_stats IS
    'Heavyweight lock waits since the last reset, by object. Beyond pg_contention.max objects, those with the least wait time are dropped and counted in info.dealloc. Waits whose table pg_locks does not show, such as those for a transaction, count as a second object there, and a role without pg_read_all_stats finds them in the row that has no object. Unique key: dbid, relid, object.';
COMMENT ON COLUMN contention.object_stats.dbid IS
    'Database of the object; 0 for a shared object.';
COMMENT ON COLUMN contention.object_stats.datname IS
    'Present name of that database.';
COMMENT ON COLUMN contention.object_stats.relid IS
    'The relation, which is also charged with waits for its rows, pages and extension. NULL for other objects.';
COMMENT ON COLUMN contention.object_stats.object IS
    'The object, under the name that it had at the latest wait that knew it. NULL if that name is not known. The row in which relid is NULL too gathers waits for transactions that could not be traced to a table, and failed try-locks on new advisory keys once half of pg_contention.max is in use.';
COMMENT ON COLUMN contention.object_stats.waits IS
    'Waits that have ended, however short and whatever their outcome. A stock server counts those that a sample caught.';
COMMENT ON COLUMN contention.object_stats.wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.object_stats.max_wait_time IS
    'The longest of them, in milliseconds.';
COMMENT ON COLUMN contention.object_stats.timeouts IS
    'Waits ended by lock_timeout or statement_timeout. NULL on a stock server.';
COMMENT ON COLUMN contention.object_stats.deadlocks IS
    'Waits ended as the victim of a deadlock. NULL on a stock server.';
COMMENT ON COLUMN contention.object_stats.cancels IS
    'Waits ended by a cancel request, termination or a recovery conflict. NULL on a stock server.';
COMMENT ON COLUMN contention.object_stats.nowait_failures IS
    'Requests that gave up without waiting: NOWAIT, each row passed over by SKIP LOCKED, and try-locks, those of the server itself included. NULL on a stock server.';
COMMENT ON COLUMN contention.object_stats.row_waits IS
    'Those of the waits that were for a row or a key: lock types tuple, transactionid and spectoken.';
COMMENT ON COLUMN contention.object_stats.row_wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.object_stats.present_name IS
    'The name that the relation has now. NULL if it was dropped, or is in another database.';
