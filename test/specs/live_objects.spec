# How each kind of object is named, whatever the search_path.

setup
{
  CREATE EXTENSION pg_contention;
  CREATE SCHEMA "odd schema";
  CREATE TABLE "odd schema"."it's ""x""; --" (id int);
  CREATE DOMAIN amount AS int;
  CREATE VIEW waits AS
    SELECT split_part(application_name, $$/$$, 3) AS waiter,
           split_part(blocker_application_name, $$/$$, 3) AS blocker, *
    FROM contention.lock_waits;
}
teardown
{
  SET client_min_messages = warning;
  DROP VIEW waits; DROP DOMAIN amount; DROP SCHEMA "odd schema" CASCADE; DROP EXTENSION pg_contention;
}

session holder
step take_keys { DO $$ BEGIN PERFORM pg_advisory_lock(-5000000000), pg_advisory_lock(-1, 42); END $$; }
step free_keys { DO $$ BEGIN PERFORM pg_advisory_unlock_all(); END $$; }
step comment   { BEGIN; COMMENT ON SCHEMA "odd schema" IS 'x'; COMMENT ON DOMAIN amount IS 'x'; }
step rollback  { ROLLBACK; }
step lock      { BEGIN; LOCK "odd schema"."it's ""x""; --"; }

session one
step one_key    { DO $$ BEGIN PERFORM pg_advisory_xact_lock(-5000000000); END $$; }
step one_schema { COMMENT ON SCHEMA "odd schema" IS 'y'; }
step one_read   { TABLE "odd schema"."it's ""x""; --"; }

session two
step two_keys { DO $$ BEGIN PERFORM pg_advisory_xact_lock_shared(-1, 42); END $$; }
step two_type { COMMENT ON DOMAIN amount IS 'y'; }

# The monitor's search_path puts traps ahead of pg_catalog.
session monitor
setup
{
  CREATE TEMP TABLE pg_class (); CREATE TEMP TABLE pg_namespace (); CREATE TEMP TABLE pg_locks ();
  CREATE TEMP TABLE pg_stat_activity (); CREATE TEMP TABLE lock_waits ();
  CREATE FUNCTION "odd schema".lock_waits() RETURNS int LANGUAGE sql AS 'SELECT 1 / 0';
  CREATE FUNCTION "odd schema".lock_tree() RETURNS int LANGUAGE sql AS 'SELECT 1 / 0';
  SET search_path = pg_temp, "odd schema", public, pg_catalog;
}
step waits
{
  SELECT waiter, locktype, mode, replace(object, 'amount'::regtype::oid::text, 'OID') AS object,
         blocker_kind, blocker_state
  FROM waits ORDER BY waiter;
}
step tree { SELECT depth, state, waiters FROM contention.lock_tree; }
step leftovers
{
  BEGIN;
  SELECT count(object) AS named FROM waits;
  SELECT count(*) AS catalog_locks FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation < 10000;
  COMMIT;
}
teardown { DISCARD TEMP; }

permutation take_keys one_key two_keys(one_key) waits tree free_keys
permutation comment one_schema two_type(one_schema) waits rollback
permutation lock one_read waits leftovers rollback
