\echo Use "CREATE EXTENSION buffer_probe" to load this file. \quit

CREATE FUNCTION probe_buffer(relation regclass, OUT buffer int, OUT pins int, OUT usage_count int)
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_free_buffer(relation regclass) RETURNS bool
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_read_page(relation regclass, in_ring bool DEFAULT false) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_abandon_read(relation regclass) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION probe_overtake_read(relation regclass, crowd regclass) RETURNS int
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
