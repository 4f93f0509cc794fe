-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION pg_contention" to load this file. \quit

-- This fails if the schema exists: its owner could replace what we put in it.
CREATE SCHEMA contention;
COMMENT ON SCHEMA contention IS 'Lock waits and lock statistics, from extension pg_contention.';

-- The functions mask what a role may not see.
GRANT USAGE ON SCHEMA contention TO PUBLIC;
