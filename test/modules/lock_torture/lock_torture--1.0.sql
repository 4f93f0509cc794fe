\echo Use "CREATE EXTENSION lock_torture" to load this file. \quit

-- Torture. Call it from many sessions at once; it raises an error if a lock fails to exclude.
-- kind is lwlock, spinlock, relation (which needs relations, in the same order in every session),
-- or nothing, a lock that lets everybody in.
CREATE PROCEDURE lock_torture(kind text, seed bigint, rounds integer, relations regclass[] DEFAULT '{}')
AS 'MODULE_PATHNAME' LANGUAGE C;

-- How often each thing has happened since the server started. Call it when no torture is running.
CREATE FUNCTION lock_torture_totals(OUT event text, OUT count bigint) RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C;

-- Benchmark: take and release one LWLock, the same for all sessions, in shared mode.
CREATE FUNCTION lock_torture_shared_loop(iterations bigint) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Single steps on LWLocks 0 to 3, in mode shared or exclusive. A lock stays held between statements.
CREATE FUNCTION lw_acquire(lock integer, mode text) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_try(lock integer, mode text, attempts integer DEFAULT 1) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_acquire_or_wait(lock integer, mode text) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_release(lock integer) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_disown(lock integer) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_release_disowned(lock integer, mode text) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- NULL if the lock is free, else the variable's new value.
CREATE FUNCTION lw_wait_for_var(lock integer, old_value bigint) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_update_var(lock integer, new_value bigint) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Hold the lock in shared mode for half a millisecond at a time, until it cannot be had at once (true) or time is up (false).
CREATE FUNCTION lw_held_back(lock integer, milliseconds integer, conditional boolean DEFAULT false) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- The same with holds of no length, and a pause between them. A hold can be long by accident, as when
-- the process loses its CPU. Being held back once after such a hold does not count.
CREATE FUNCTION lw_brief_reader_held_back(lock integer, milliseconds integer, pause_us integer) RETURNS boolean
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Stop this session when it next passes the injection point, until another calls lw_resume().
-- Several calls give several stops, in order. One session at a time can be stopped: when another stops, it resumes.
CREATE FUNCTION lw_stop_at(point text) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_resume() RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C;

-- stopped (at an injection point), asleep (in an LWLock's queue) or running.
CREATE FUNCTION lw_status(pid integer) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- Post a process's semaphore, as a group commit leader might; take and count the posts left on our own.
CREATE FUNCTION lw_post_semaphore(pid integer) RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

CREATE FUNCTION lw_drain_semaphore() RETURNS integer
AS 'MODULE_PATHNAME' LANGUAGE C;
