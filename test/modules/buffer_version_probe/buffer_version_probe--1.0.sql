\echo Use "CREATE EXTENSION buffer_version_probe" to load this file. \quit

CREATE FUNCTION buffer_of(regclass, block int) RETURNS int STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION buffer_version(buffer int) RETURNS bigint STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION buffer_set_version(buffer int, version bigint) RETURNS void STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION buffer_take_usage(buffer int) RETURNS int STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION buffer_evict(regclass) RETURNS void STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION btree_fast_root(regclass) RETURNS int STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION btree_lock_page(regclass, block int) RETURNS void STRICT LANGUAGE C AS 'MODULE_PATHNAME';
CREATE FUNCTION btree_link_to_itself(regclass, block int) RETURNS void STRICT LANGUAGE C AS 'MODULE_PATHNAME';
