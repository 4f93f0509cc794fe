\echo Use "CREATE EXTENSION lock_probe" to load this file. \quit

-- Modes are numbered as in storage/lockdefs.h, from 1 to 8.
CREATE FUNCTION probe_lock(relation oid, mode int, session bool, nowait bool) RETURNS bool
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_unlock(relation oid, mode int, session bool) RETURNS bool
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_held(relation oid, mode int) RETURNS bool
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_has_waiters(relation oid, mode int) RETURNS bool
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_conflicts(relation oid, mode int) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_wait_for_lockers(relation oid, mode int) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_vxid(proc_number int, lxid oid, wait bool) RETURNS bool
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
CREATE FUNCTION probe_strong_total() RETURNS bigint
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
