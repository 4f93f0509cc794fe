-- A saved plan notices each change to what it depends on.  Every change comes
-- twice, since the first takes its object out of the invalidation filter.
SET plan_cache_mode = force_generic_plan;

-- A table that only the plan depends on, and not the query
CREATE TABLE parent (a int) PARTITION BY LIST (a);
CREATE TABLE child PARTITION OF parent DEFAULT;
SET enable_seqscan = off;
PREPARE scan AS SELECT * FROM parent WHERE a = 1;
CREATE INDEX first ON child (a);
EXPLAIN (COSTS OFF) EXECUTE scan;
DROP INDEX first;
EXPLAIN (COSTS OFF) EXECUTE scan;
CREATE INDEX second ON child (a);
EXPLAIN (COSTS OFF) EXECUTE scan;
RESET enable_seqscan;

-- A view, which the rewriter expands
CREATE VIEW answer AS SELECT 1 AS a;
PREPARE view AS TABLE answer;
EXECUTE view;
CREATE OR REPLACE VIEW answer AS SELECT 2 AS a;
EXECUTE view;
CREATE OR REPLACE VIEW answer AS SELECT 3 AS a;
EXECUTE view;

-- A function that is inlined through another
CREATE FUNCTION inner_f() RETURNS int IMMUTABLE RETURN 1;
CREATE FUNCTION outer_f() RETURNS int STABLE RETURN inner_f();
PREPARE call AS SELECT outer_f();
EXECUTE call;
CREATE OR REPLACE FUNCTION inner_f() RETURNS int IMMUTABLE RETURN 2;
EXECUTE call;
CREATE OR REPLACE FUNCTION inner_f() RETURNS int IMMUTABLE RETURN 3;
EXECUTE call;

-- A domain, in a plan and in the cached expression of a PL/pgSQL cast
CREATE DOMAIN small AS int;
PREPARE convert (int) AS SELECT $1::small;
CREATE FUNCTION assign(n int) RETURNS int LANGUAGE plpgsql AS 'DECLARE s small; BEGIN s := n; RETURN s; END';
\set VERBOSITY sqlstate
EXECUTE convert(10);
SELECT assign(10);
ALTER DOMAIN small ADD CONSTRAINT limited CHECK (VALUE < 5);
EXECUTE convert(10);
SELECT assign(10);
ALTER DOMAIN small DROP CONSTRAINT limited;
EXECUTE convert(10);
SELECT assign(10);
ALTER DOMAIN small ADD CONSTRAINT limited CHECK (VALUE < 5);
EXECUTE convert(10);
SELECT assign(10);

-- A schema, which invalidates all plans
CREATE SCHEMA shop;
CREATE TABLE shop.item AS SELECT 1 AS a;
PREPARE item AS TABLE shop.item;
EXECUTE item;
ALTER SCHEMA shop RENAME TO store;
EXECUTE item;
ALTER SCHEMA store RENAME TO shop;
EXECUTE item;
ALTER SCHEMA shop RENAME TO store;
EXECUTE item;

-- A role, on which row-level security depends
CREATE ROLE regress_reader;
CREATE TABLE secret AS SELECT 1 AS a;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON secret TO regress_reader;
SET ROLE regress_reader;
PREPARE peek AS SELECT count(*) FROM secret;
EXECUTE peek;
RESET ROLE; ALTER ROLE regress_reader BYPASSRLS; SET ROLE regress_reader;
EXECUTE peek;
RESET ROLE; ALTER ROLE regress_reader NOBYPASSRLS; SET ROLE regress_reader;
EXECUTE peek;
RESET ROLE;

-- The map from files to relations, which logical decoding uses
SELECT pg_relation_filenode('secret') AS old \gset
SELECT pg_filenode_relation(0, :old);
TRUNCATE secret;
SELECT pg_filenode_relation(0, :old) IS NULL AS forgotten;
BEGIN;
SELECT pg_relation_filenode('secret') AS old \gset
SAVEPOINT before;
TRUNCATE secret;
SELECT pg_filenode_relation(0, :old) IS NULL AS forgotten;
ROLLBACK TO before;
SELECT pg_filenode_relation(0, :old) AS found_again;
COMMIT;

DROP TABLE parent, secret, store.item;
DROP VIEW answer;
DROP FUNCTION outer_f, inner_f, assign;
DROP DOMAIN small;
DROP SCHEMA store;
DROP ROLE regress_reader;
