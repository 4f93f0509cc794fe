CREATE FUNCTION contention.spins_per_delay(
    OUT pid integer,
    OUT backend_type text,
    OUT spins_per_delay integer,
    OUT collisions bigint,
    OUT delays bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_contention_spins_per_delay'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW contention.spins_per_delay AS SELECT * FROM contention.spins_per_delay();

GRANT SELECT ON contention.spins_per_delay TO PUBLIC;

COMMENT ON FUNCTION contention.spins_per_delay() IS
    'The rows of view spins_per_delay.';
COMMENT ON VIEW contention.spins_per_delay IS
    'How long each process spins on a busy spinlock before it sleeps, and the shared estimate that new processes start from. A stock server shows only the caller and the estimate. Key: pid.';
COMMENT ON COLUMN contention.spins_per_delay.pid IS
    'The process; NULL for the shared estimate.';
COMMENT ON COLUMN contention.spins_per_delay.backend_type IS
    'Kind of process, such as client backend or background worker.';
COMMENT ON COLUMN contention.spins_per_delay.spins_per_delay IS
    'Spins before a sleep.';
COMMENT ON COLUMN contention.spins_per_delay.collisions IS
    'Times that it found a spinlock busy since it started; in the shared row, all processes since the server started. NULL on a stock server.';
COMMENT ON COLUMN contention.spins_per_delay.delays IS
    'Times that it slept on a spinlock, counted likewise. NULL on a stock server.';
