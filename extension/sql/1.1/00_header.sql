-- pg_contention, from version 1.0 to 1.1
--
-- Users have views on top of ours, so a view is replaced and never dropped, and
-- new columns go at its end.  A C function whose result changes gets a new
-- symbol, because the library must go on serving databases that are still at 1.0.

\echo Use "ALTER EXTENSION pg_contention UPDATE TO '1.1'" to load this file. \quit
