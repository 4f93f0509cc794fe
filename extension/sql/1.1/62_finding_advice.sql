
-- The words of a finding's advice: the least harmful step first, and what a step
-- costs.  Whom to cancel or end now is for the view blockers alone to say.

CREATE FUNCTION contention.finding_advice(finding text, e contention.evidence, patched boolean)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE finding
    WHEN 'idle transaction' THEN
        'Make the application commit promptly, and set idle_in_transaction_session_timeout.'
    WHEN 'idle advisory lock' THEN
        'A session kept an advisory lock while it was idle. Unless it is meant to, have the application unlock on '
        'every path, errors included, or use pg_advisory_xact_lock(), which ends with the transaction.'
    WHEN 'prepared transaction' THEN
        'If it is still in pg_prepared_xacts, ask its transaction manager whether to run COMMIT PREPARED or '
        'ROLLBACK PREPARED. A restart does not clear it.'
    WHEN 'long transaction' THEN
        'The transaction was at work, and ending it would lose that work. Shorten it, have it take the lock last, '
        'or run it at a quiet time. lock_timeout makes the waiters give up instead of piling up.'
    WHEN 'backup' THEN
        'Let the backup finish: stopping it loses all that it has done. Run migrations at another time, with a '
        'short lock_timeout, or take the backup from a standby.'
    WHEN 'autovacuum' THEN CASE e.root_state
        WHEN 'autovacuum_wraparound' THEN
            'This vacuum prevents transaction ID wraparound. It does not yield, and starts again if it is stopped, '
            'so let it finish and run the DDL afterwards. pg_stat_progress_vacuum shows how far it is.'
        ELSE 'Autovacuum yields by itself once a session has waited for deadlock_timeout. Give DDL a lock_timeout '
            'that is longer than that.' END
    WHEN 'synchronous standby' THEN
        'Look in pg_stat_replication for the standbys that synchronous_standby_names names, and bring back or speed '
        'up the one that is missing or slow. Failing that, change the setting and reload, which gives up the '
        'protection. Leave the committing sessions alone: interrupting one reports success for a commit that no '
        'standby has.'

    WHEN 'DDL queue' THEN concat(
        'Run DDL with a short lock_timeout and retry it, keep its transaction short, and use CONCURRENTLY where '
        'there is such a form.',
        CASE WHEN e.blocker_holds THEN NULL
             WHEN e.remark = 'yielding DDL'
             THEN ' This DDL already yields, but others still queue during each of its attempts: give it a lower '
                  'lock_yield_timeout.'
             WHEN current_setting('lock_yield_timeout', true) IS NOT NULL
             THEN ' Or SET lock_yield_timeout = ''20ms'' before it, so that it lets others by while it waits.'
             WHEN NOT patched
             THEN ' With the pg_contention patch series, lock_yield_timeout makes waiting DDL let others by.' END)
    WHEN 'hot row' THEN concat(
        'Change the row last in its transaction and commit at once, or spread it over several rows.',
        CASE WHEN e.query ~* '\mfor\s+update\M' AND e.query ~* '\mlimit\M' AND e.query !~* '\mskip\s+locked\M'
             THEN ' If the rows are jobs, have each worker take the next free one with SKIP LOCKED.' END,
        CASE WHEN e.most >= 16 THEN ' More sessions only lengthen the queue, so let fewer run this at once.' END,
        CASE WHEN e.most < 16 THEN NULL
             WHEN current_setting('row_lock_queues', true) = 'off'
             THEN ' Turn row_lock_queues on, and a commit wakes one waiter instead of all.'
             WHEN NOT patched
             THEN ' The pg_contention patch series makes a long queue cheaper, though its sessions still take turns.' END)
    WHEN 'foreign key' THEN CASE WHEN coalesce(e.root_lock_query, e.blocker_query) ~* '\mfor\s+update\M'
        THEN 'Lock the parent row FOR NO KEY UPDATE instead of FOR UPDATE. That keeps other writers out just as '
            'well, and lets foreign keys be checked.'
        ELSE 'The row was locked FOR UPDATE, was being deleted, or had its key changed. If it is the first, use '
            'FOR NO KEY UPDATE, which lets foreign keys be checked. Otherwise keep that transaction short.' END
    WHEN 'duplicate key' THEN
        'A second writer of a unique key waits until the first has ended, even with ON CONFLICT. Commit soon after '
        'the insert, or keep two sessions from working on one key.'
    WHEN 'advisory lock' THEN
        'The application makes these sessions take turns. Hold the lock for less time, use a key for each item '
        'instead of one for all, or use pg_try_advisory_lock() and do other work.'
    WHEN 'relation extension' THEN
        'Many sessions are adding pages to one relation. Load it with COPY or from fewer sessions, spread the '
        'inserts over partitions, and check how fast the disk writes.'
    WHEN 'NOTIFY' THEN concat(
        'Transactions that NOTIFY commit one at a time. Notify less often, or from a separate short transaction '
        'with synchronous_commit off.',
        CASE WHEN e.remark = 'SyncRep' THEN ' Each also keeps the others waiting until its standby has answered.'
             WHEN current_setting('notify_group_commit', true) = 'off'
             THEN ' Turn notify_group_commit on, and they share their flushes.'
             WHEN NOT patched THEN ' With the pg_contention patch series they share their flushes.' END)
    WHEN 'NOTIFY queue' THEN
        'Every NOTIFY wakes every listener, and all read one queue. Use fewer listening sessions, or notify less often.'
    WHEN 'lock wait' THEN
        'Nothing more is known of the cause. While it lasts, blockers shows who is in the way; afterwards, '
        'lock_wait_history does.'

    WHEN 'slot creation' THEN
        'A logical slot has to outwait every transaction that has written, in any database. It goes on by itself '
        'when they have ended, and starting it again only starts the wait again.'
    WHEN 'concurrent index build' THEN
        'A CONCURRENTLY command has to outwait older transactions, which need not have touched the table. Reads and '
        'writes go on meanwhile, so let it wait. Stopping it leaves an invalid index to drop.'
    WHEN 'concurrent detach' THEN
        'DETACH PARTITION CONCURRENTLY has to outwait the transactions that use the table. Reads and writes go on '
        'meanwhile, so let it wait. If it is stopped, it must be completed with FINALIZE.'
    WHEN 'deferrable reader' THEN
        'The reader starts when the serializable writers that were open have ended. Keep those short, or read at '
        'REPEATABLE READ, which does not wait but may see a state that no serial order gives.'
    WHEN 'buffer pin' THEN
        'VACUUM needs a page that another session keeps pinned, as an open cursor or a stalled scan does. '
        'PostgreSQL does not show which: look in pg_stat_activity for old transactions that use the table.'

    WHEN 'replay blocked' THEN concat(
        'Replay waits for this standby''s readers, so the standby falls behind until they end or '
        'max_standby_streaming_delay cancels them. Shorten those transactions, or lower that setting.',
        CASE WHEN e.subject = 'IPC:RecoveryConflictSnapshot'
             THEN ' If the reader is waiting for a lock that replay holds, neither can go on: cancel it.'
                  ' hot_standby_feedback = on avoids the conflict, at the cost of bloat on the primary.'
             WHEN starts_with(e.subject, 'Lock:')
             THEN ' The lock comes from DDL on the primary, or from VACUUM truncating the table.' END)
    WHEN 'replay lock' THEN
        'A transaction on the primary holds an exclusive lock on the table, and replay holds it here until that '
        'transaction ends. Finish that transaction, and keep DDL short. If there is also a finding "replay blocked", '
        'deal with that first, because replay may not have reached the transaction''s end.'
    WHEN 'recovery conflict' THEN concat(
        'Retry the statement, or raise max_standby_streaming_delay, which lets the standby fall further behind.',
        CASE WHEN e.subject ~ 'row versions'
             THEN ' hot_standby_feedback = on avoids the conflict, at the cost of bloat on the primary.' END)

    WHEN 'deadlock' THEN concat(
        CASE WHEN e.subject = 'FOR KEY SHARE'
             THEN 'If the other side locks the parent row FOR UPDATE, use FOR NO KEY UPDATE there. Otherwise make'
             ELSE 'Make' END,
        ' the transactions take their locks in one order, and retry the victim. The view deadlocks has each cycle.')
    WHEN 'lock table full' THEN concat(
        'Touch fewer tables and partitions in one transaction, or raise ', e.subject,
        ', which needs a restart, on standbys first.')
    WHEN 'lock table overcommitted' THEN
        'A strong lock on one of those tables, even CREATE INDEX''s, would move them to the main table, and '
        'statements could fail with "out of shared memory". Before such DDL, raise max_locks_per_transaction, which '
        'needs a restart, on standbys first. Or lock fewer partitions in each transaction.'

    WHEN 'WAL flush' THEN
        'Commits wait for the WAL to reach the disk. Check that disk''s latency, and commit several rows at a time. '
        'synchronous_commit = off ends the wait, but a crash then loses the last moments'' commits.'
    WHEN 'WAL insertion' THEN
        'Sessions write WAL faster than its buffers take it. Raise wal_buffers, and write less: fewer indexes, '
        'wal_compression, or checkpoints further apart.'
    WHEN 'subtransactions' THEN concat(
        'Readers have to look up subtransactions, because some transaction has had more than 64 while an old one '
        'was open', CASE WHEN pg_is_in_recovery() THEN ', both on the primary' END,
        '. Let the old transaction end, and use fewer savepoints and EXCEPTION blocks.',
        CASE WHEN current_setting('subtransaction_buffers', true) IS NOT NULL
             THEN ' Raising subtransaction_buffers helps too, and needs a restart.' END)
    WHEN 'MultiXacts' THEN concat(
        'Many transactions share locks on the same rows, through foreign keys or FOR SHARE, and each combination '
        'is a MultiXact. Keep those transactions short, and vacuum the tables.',
        CASE WHEN current_setting('multixact_member_buffers', true) IS NOT NULL
             THEN ' Raising multixact_offset_buffers and multixact_member_buffers helps too, and needs a restart.' END)
    WHEN 'SKIP LOCKED queue' THEN
        'Workers step over each other''s rows at the head of the queue, and each added worker lengthens every scan. '
        'Run fewer workers, let each take a batch of jobs, or split the queue. Vacuum it often.'
    WHEN 'hot page' THEN CASE WHEN e.query ~* '^\s*(create|drop|alter)\s'
        THEN 'Many sessions run DDL at once, and meet on the catalogs'' pages. Do less of it: reuse temporary tables.'
        ELSE 'Many sessions use one page while it is being changed, such as a small busy table''s or the end of a growing '
            'index. Spread the rows with a lower fillfactor or hash partitions, or run fewer sessions at once.' END
    WHEN 'buffer mapping' THEN
        'Sessions look pages up while others replace them. Read fewer pages, or raise shared_buffers.'
    WHEN 'fast-path overflow' THEN CASE WHEN patched
        THEN 'Raise max_fast_path_locks, or lock fewer relations: let the planner prune partitions, and drop unused '
            'indexes.'
        ELSE 'Lock fewer relations: let the planner prune partitions, and drop unused indexes. From PostgreSQL 18 '
            'on, raising max_locks_per_transaction helps too. The pg_contention patch series removes it.' END
    WHEN 'lock manager' THEN
        'Sessions take turns at the main lock table. Look for what takes many locks that no fast path serves: DDL, '
        'TRUNCATE or LOCK TABLE, or the application''s own locks. Do that in smaller steps, or at a quiet time.'
    WHEN 'cache resets' THEN CASE WHEN e.cause = 'cache resets'
        THEN 'Have the sender reuse its temporary tables or do less DDL, move it to another database, or raise '
            'sinval_queue_size.'
        ELSE concat('Reuse temporary tables, do less DDL, and close idle connections.',
                    CASE WHEN NOT patched THEN ' The pg_contention patch series removes it.' END) END
    WHEN 'cache invalidation' THEN
        'Each DDL statement sends messages that every session has to read. Do less DDL, or do it in smaller steps.'
    WHEN 'hot LWLock partition' THEN CASE split_part(e.subject, ' ', 1)
        WHEN 'LockManager' THEN 'Many sessions lock one object outside the fast path: look for a shared advisory '
            'lock, or repeated DDL on a busy table.'
        WHEN 'BufferMapping' THEN 'Many sessions look up one page while pages are being replaced: raise '
            'shared_buffers, or read less.'
        ELSE 'Find the statements with the most lwlock_wait_time in statement_stats.' END
    WHEN 'sleeping spinlock' THEN
        'Holders are losing their CPU: run fewer sessions at once, through a pooler, or add CPUs.'
    WHEN 'assorted waits' THEN
        'No one cause stands out. object_stats, lwlock_stats and statement_stats have the details.'

    ELSE CASE
        WHEN e.subject = 'LWLock:ProcArray' THEN
            'Snapshots, commits and new connections all take this lock. Use a pooler, to run fewer sessions and keep them.'
        WHEN e.subject = 'LWLock:LockFastPath' THEN
            'Each strong lock, as from TRUNCATE, and each read of pg_locks visits every session. Do fewer of those.'
        WHEN e.subject ~ '^LWLock:(Serial|Predicate|PerXactPredicate)' THEN
            'This lock serves SERIALIZABLE transactions. Keep them short, declare readers READ ONLY, and run fewer at once.'
        WHEN starts_with(e.subject, 'LWLock:') THEN
            'The cause is not known. Running fewer sessions at once, through a pooler, eases any LWLock. '
            'statement_stats has the statements that wait.'
        WHEN starts_with(e.subject, 'IO:') THEN
            'Sessions wait for storage. Check its latency, and whether the statement has to read or write so much.'
        WHEN starts_with(e.subject, 'Client:') THEN
            'The server waits for its clients in the middle of a statement. Look at the application and the network.'
        ELSE 'The cause is not known. PostgreSQL''s manual says what this wait event is, under "Wait Events".' END
END;

COMMENT ON FUNCTION contention.finding_advice(text, contention.evidence, boolean) IS
    'Internal. Use diagnosis or diagnose instead.';
