\echo Use "CREATE EXTENSION stats_probe" to load this file. \quit

CREATE FUNCTION probe_collide(times int, sleep bool) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_backoff() RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION probe_stuck() RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION probe_hold_lwlock(exclusive bool) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_new_tranche(name text) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_wait_inside_catalog(relation regclass) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_extend_forever(relation regclass) RETURNS bool
AS 'MODULE_PATHNAME' LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION probe_stale_wait_starts() RETURNS int
AS 'MODULE_PATHNAME' LANGUAGE C;
