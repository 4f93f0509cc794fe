\echo Use "CREATE EXTENSION jitter" to load this file. \quit

-- Until the server stops, every process pauses at the injection point, once in so many passes.
CREATE FUNCTION jitter_attach(point text, one_in int) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Evict every page that is not pinned, and return their number.
CREATE FUNCTION jitter_evict() RETURNS int
  AS 'MODULE_PATHNAME' LANGUAGE C;
