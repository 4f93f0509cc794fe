
-- New descriptions for objects that are otherwise as in 1.0.

COMMENT ON COLUMN contention.lock_waits.relid IS
    'OID of the table or other relation that the wait is about. For a row, PostgreSQL waits for the transaction that changed it, and this is the row''s table. A stock server knows that table only while the waiter holds or wants a tuple lock, or builds an index.';
COMMENT ON COLUMN contention.lock_waits.dbid IS
    'OID of the waiter''s database. For a standby''s startup process, which has none, it is the lock''s database.';
COMMENT ON COLUMN contention.lock_waits.wait_time IS
    'Milliseconds since wait_start. All rows of one waiter have the same value, so do not add them up.';
COMMENT ON COLUMN contention.lock_waits.blocker_kind IS
    'What kind of process the blocker is: client, autovacuum, autovacuum_wraparound, prepared, startup, walsender, background_worker or other. An ordinary autovacuum gives way after deadlock_timeout. One that prevents wraparound does not.';
COMMENT ON COLUMN contention.lock_waits.blocker_reason IS
    'Why the blocker is in the way: holds if it has the lock, or queued_ahead if it is waiting for the lock too.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_reason IS
    'Why the blocker was in the way: holds if it had the lock, or queued_ahead if it was waiting for the lock too.';
COMMENT ON COLUMN contention.lock_tree.tree IS
    'The session''s latest statement, indented by depth and shortened so that psql''s line fits 120 columns. It need not be the statement that took the lock. For a prepared transaction, its full identifier in quotes.';
COMMENT ON COLUMN contention.lock_tree.waiters IS
    'How many sessions wait for this one, directly or through others. That includes sessions that are drawn under another blocker.';
COMMENT ON COLUMN contention.spins_per_delay.collisions IS
    'How often the process has found a spinlock busy. The row without a pid has the total of all processes since the server started. NULL on a stock server.';
COMMENT ON COLUMN contention.spins_per_delay.delays IS
    'How often the process has slept on a spinlock. The row without a pid has the total of all processes since the server started. NULL on a stock server.';
COMMENT ON VIEW contention.lock_wait_history IS
    'Recent waits for heavyweight locks that have ended. A wait is kept if it lasted at least pg_contention.history_min_duration, or ended in an error; pg_contention.history_size sets how many are kept. Waiters and blockers are described as they were when the wait began. A role without pg_read_all_stats sees only its own waits. Unique key: seq.';
COMMENT ON COLUMN contention.lock_wait_history.seq IS
    'Numbers the waits in the order in which they were recorded. The numbering restarts when the server does, but not at reset().';
COMMENT ON COLUMN contention.lock_wait_history.blockers IS
    'How many blockers the wait had, counted as in lock_waits. NULL if none was seen.';
COMMENT ON COLUMN contention.lock_wait_history.queryid IS
    'Query id of the top-level statement that waited. NULL if the server computes no query ids, or if the statement failed while it was being parsed. A stock server also has NULL for every wait during parsing.';
COMMENT ON COLUMN contention.lock_wait_history.ctid IS
    'The row that was waited for, as its ctid at that time.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_userid IS
    'Role of that blocker.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_application_name IS
    'That blocker''s application_name.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_kind IS
    'What kind of process the blocker was, as in lock_waits.';
COMMENT ON COLUMN contention.lock_stats.nowait_failures IS
    'Lock requests that failed at once instead of waiting. This counts NOWAIT, every row that SKIP LOCKED skipped, and try-locks, including those that the server makes for itself. NULL on a stock server.';
COMMENT ON COLUMN contention.object_stats.nowait_failures IS
    'Lock requests that failed at once instead of waiting. This counts NOWAIT, every row that SKIP LOCKED skipped, and try-locks, including those that the server makes for itself. NULL on a stock server.';
COMMENT ON COLUMN contention.object_stats.relid IS
    'OID of the table or other relation. Waits for its rows, for its pages and to extend it count here too. NULL for other objects.';
COMMENT ON COLUMN contention.object_stats.object IS
    'Name of the object when it was last waited for; NULL if the name is not known. The row in which both relid and object are NULL collects waits for transactions whose table is not known. Once half of pg_contention.max is in use, it also collects failed try-locks on new advisory keys.';
COMMENT ON COLUMN contention.object_stats.row_waits IS
    'How many of the waits were for a row or a unique key. Those are the lock types tuple, transactionid and spectoken.';
COMMENT ON COLUMN contention.statement_stats.toplevel IS
    'False if the statement ran inside another, such as a function call. Its waits then count for the outer statement too, so add up only the rows where this is true.';
COMMENT ON COLUMN contention.statement_stats.queryid IS
    'The statement''s query id. Ids need track_activities, and either pg_stat_statements or compute_query_id = on. The row with NULL collects statements without an id, such as those that failed while being parsed.';
COMMENT ON COLUMN contention.lwlock_stats.name IS
    'Name of the LWLock, as in pg_stat_activity.wait_event. Extensions'' LWLocks are included.';
COMMENT ON COLUMN contention.lwlock_stats.shared_acquires IS
    'How often it was taken in shared mode. Conditional acquisitions, which never wait, are not counted. NULL on a stock server.';
COMMENT ON COLUMN contention.lwlock_stats.exclusive_acquires IS
    'How often it was taken in exclusive mode. Conditional acquisitions are not counted. Commits take WALWrite and ProcArray that way, so those two can show more waits than acquisitions. NULL on a stock server.';
COMMENT ON COLUMN contention.spinlock_stats.file IS
    'Source file of the code that takes the spinlock. The row with NULL collects the call sites beyond the first 255.';
COMMENT ON COLUMN contention.wait_histogram.upper_bound IS
    'The longest wait that this bucket counts, in milliseconds. The bucket starts at half of this value. The bounds double from one microsecond on, and the last is Infinity.';
COMMENT ON COLUMN contention.info.dealloc IS
    'How many entries statement_stats and object_stats have dropped since stats_reset, because they were full. Raise pg_contention.max to keep more. NULL without preloading.';
COMMENT ON COLUMN contention.info.statement_dealloc IS
    'The part of dealloc that statement_stats dropped. NULL without preloading.';
COMMENT ON COLUMN contention.info.object_dealloc IS
    'The part of dealloc that object_stats dropped. NULL without preloading.';
COMMENT ON COLUMN contention.info.enabled IS
    'Whether waits are being recorded. It is false if pg_contention.enabled is off. On a stock server it is also false if the sampler could not start; raise max_worker_processes then. A patched server goes on counting for lwlock_stats, spinlock_stats, backend_stats and the LWLock and Spinlock rows of wait_histogram even while this is false.';
COMMENT ON FUNCTION contention.lock_stats() IS
    'Internal. Use the view lock_stats instead.';
COMMENT ON FUNCTION contention.object_stats() IS
    'Internal. Use the view object_stats instead.';
COMMENT ON FUNCTION contention.statement_stats() IS
    'Internal. Use the view statement_stats instead.';
COMMENT ON FUNCTION contention.lwlock_stats() IS
    'Internal. Use the view lwlock_stats instead.';
COMMENT ON FUNCTION contention.spinlock_stats() IS
    'Internal. Use the view spinlock_stats instead.';
COMMENT ON FUNCTION contention.wait_histogram() IS
    'Internal. Use the view wait_histogram instead.';
COMMENT ON FUNCTION contention.backend_stats() IS
    'Internal. Use the view backend_stats instead.';
COMMENT ON FUNCTION contention.info() IS
    'Internal. Use the view info instead.';
COMMENT ON FUNCTION contention.reset() IS
    'Empties lock_wait_history and starts all statistics from zero, for the whole server. The history''s files are kept. Only superusers may call it, unless it is granted.';
