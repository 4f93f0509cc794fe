
CREATE FUNCTION contention.transaction_statements(
    OUT pid integer,
    OUT seq bigint,
    OUT query_start timestamptz,
    OUT queryid bigint,
    OUT query text,
    OUT gid text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_transaction_statements'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW contention.transaction_statements AS SELECT * FROM contention.transaction_statements();

GRANT SELECT ON contention.transaction_statements TO PUBLIC;

COMMENT ON FUNCTION contention.transaction_statements() IS
    'The rows of view transaction_statements.';
COMMENT ON VIEW contention.transaction_statements IS
    'The statements that each open or prepared transaction has run so far, oldest first. Up to 64 statements and 16 kB are kept for a transaction. A longer one keeps its latest statements, and the earliest ones that took locks. A role without pg_read_all_stats sees only its own transactions. Key: pid, gid, seq.';
COMMENT ON COLUMN contention.transaction_statements.pid IS
    'The session; NULL for a prepared transaction.';
COMMENT ON COLUMN contention.transaction_statements.seq IS
    'Numbers the transaction''s statements from 1. A gap shows that statements were dropped.';
COMMENT ON COLUMN contention.transaction_statements.query_start IS
    'When the client''s message with the statement arrived.';
COMMENT ON COLUMN contention.transaction_statements.queryid IS
    'Its query identifier; NULL if none was computed.';
COMMENT ON COLUMN contention.transaction_statements.query IS
    'The first 1023 bytes of the statement, as the client sent it. A statement that mentions a password is cut off before its first string constant.';
COMMENT ON COLUMN contention.transaction_statements.gid IS
    'Identifier of a prepared transaction.';
