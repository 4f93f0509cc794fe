
-- The words of a finding's evidence.  concat() leaves out a phrase that is NULL,
-- and || makes a phrase NULL if what it quotes is unknown.

CREATE FUNCTION contention.session_text(pid integer, application_name text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 'pid ' || pid::text || coalesce(' (' || application_name || ')', '');

COMMENT ON FUNCTION contention.session_text(integer, text) IS 'Internal. Use diagnosis or diagnose instead.';

-- "aside" is the evidence that goes with this finding's, if there is any.
CREATE FUNCTION contention.finding_evidence(finding text, e contention.evidence, aside contention.evidence)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN concat(
    CASE finding
        WHEN 'deadlock' THEN concat(
            e.count, CASE e.count WHEN 1 THEN ' deadlock.' ELSE ' deadlocks.' END,
            ' The victim was ' || contention.session_text(e.pid, e.application_name) || '.',
            CASE WHEN e.subject = 'FOR KEY SHARE' THEN ' One side wanted a key-share lock, as a foreign key''s check does.' END)
        WHEN 'lock table full' THEN concat(
            'Statements that failed with "out of shared memory": ', e.count, '.',
            ' One was from ' || contention.session_text(e.pid, e.application_name) || '.')
        WHEN 'lock table overcommitted' THEN concat(
            'Sessions held up to ', e.most, ' locks in the fast path, and the main lock table is sized for ',
            e.total / greatest(e.samples, 1), '.',
            ' Most were held by ' || contention.session_text(e.pid, e.application_name) || '.')
        WHEN 'recovery conflict' THEN concat(
            'Statements that replay cancelled: ', e.count, '. ', e.subject,
            ' One was from ' || contention.session_text(e.pid, e.application_name) || '.')
        WHEN 'sleeping spinlock' THEN CASE WHEN e.count > 0 THEN concat(
            e.count, ' sleeps in ', e.total, CASE e.total WHEN 1 THEN ' collision.' ELSE ' collisions.' END) END
        WHEN 'hot LWLock partition' THEN concat(
            e.count, ' sleeps, and ', round(100000 * e.wait_time / greatest(e.total, 1)),
            '% of the wait time of all ', split_part(e.subject, ' ', 1), ' partitions.')
    END,
    CASE e.cause
        WHEN 'fast-path overflow' THEN concat(
            e.count, ' of ', e.total, ' weak locks found the fast path full.')
        WHEN 'cache resets' THEN concat(
            'Sessions lost all their caches ', e.count, ' times. Most messages came from ',
            coalesce(contention.session_text(e.pid, e.application_name), 'processes that have exited'), '.')
    END,

    -- The rest of the findings are made from sightings of sessions that wait.
    CASE WHEN e.count = 0 THEN concat(
        CASE e.most WHEN 1 THEN 'One session at a time' ELSE concat('Up to ', e.most, ' sessions') END,
        ' waited for ',
        CASE
            WHEN finding = 'synchronous standby' THEN 'a synchronous standby to confirm a commit, or behind such a commit'
            WHEN finding = 'NOTIFY' THEN 'the lock on "database 0", which a commit takes to queue what NOTIFY sends'
            WHEN finding = 'slot creation' THEN 'older transactions to end, to create a logical replication slot'
            WHEN finding = 'deferrable reader' THEN 'a safe snapshot, as SERIALIZABLE READ ONLY DEFERRABLE does'
            WHEN finding IN ('concurrent index build', 'concurrent detach') THEN 'older transactions to end'
            WHEN finding = 'foreign key' THEN concat(
                'a key-share lock, which a foreign key''s check takes, on a row', ' of ' || e.object)
            WHEN finding = 'duplicate key' THEN concat(
                'another transaction that had written the same key', ' in ' || e.object)
            WHEN finding = 'hot row' THEN concat('rows', ' of ' || e.object, ' that kept changing hands')
            WHEN finding = 'relation extension' THEN concat('a turn at adding pages', ' to ' || e.object)
            WHEN finding = 'prepared transaction' THEN coalesce(e.object, 'a lock') || ', held by a prepared transaction'
            ELSE coalesce(e.object, e.subject)
        END,
        ': ', round(e.wait_time::numeric / 1000, 1), ' s in all, ',
        round(100 * e.wait_time / greatest(e.session_time, 1)), '% of session time',
        CASE WHEN e.longest >= 500 THEN concat(', and up to ', round(e.longest::numeric / 1000, 1), ' s at a stretch') END,
        '.')
    END,

    CASE finding
        WHEN 'DDL queue' THEN concat(
            ' They were behind ' || e.blocker_mode || CASE WHEN e.blocker_holds THEN '' ELSE ', which was only queued' END,
            ', for: ' || e.blocker_query, CASE WHEN e.blocker_mode IS NOT NULL THEN '.' END)
        WHEN 'hot row' THEN ' The holder was often ' ||
            CASE WHEN starts_with(e.remark, 'idle') THEN e.remark ELSE 'waiting for ' || e.remark END || '.'
    END,

    CASE WHEN finding NOT IN ('hot row', 'NOTIFY', 'relation extension') THEN
        ' In the way: ' || contention.session_text(e.root_pid, e.root_application_name) || concat(
            ', ' || e.root_state,
            CASE WHEN NOT starts_with(e.root_state, 'idle') THEN ', waiting for ' || e.root_wait_event END,
            '; it took the lock with: ' || e.root_lock_query,
            CASE WHEN e.root_query IS DISTINCT FROM e.root_lock_query THEN '; its latest statement: ' || e.root_query END,
            '.')
    END,

    CASE aside.cause
        WHEN 'oldest transaction' THEN concat(
            ' The oldest transaction was up to ', aside.most, ' transaction IDs old',
            ': ' || contention.session_text(aside.pid, aside.application_name), ', last running: ' || aside.query, '.')
        WHEN 'skipped rows' THEN concat(' Workers skipped ', aside.count, ' locked rows', ' of ' || aside.object, '.')
        WHEN 'strong locks' THEN concat(
            ' Strong locks, as DDL takes, sent ', aside.count, ' weak locks to the main lock table.')
        WHEN 'fast path full' THEN concat(
            ' The waiter''s fast path was full in ', aside.count, ' of ', aside.total, ' sightings.')
    END,

    CASE
        WHEN e.cause = 'cache resets' THEN ' Its statement: '
        WHEN finding = 'deadlock' THEN ' Its statement: '
        WHEN e.count > 0 THEN ' For example: '
        ELSE ' A statement that waited: '
    END || e.query || '.',
    CASE WHEN finding = 'deadlock' THEN ' The other side''s: ' || e.blocker_query || '.' END);

COMMENT ON FUNCTION contention.finding_evidence(text, contention.evidence, contention.evidence) IS
    'Internal. Use diagnosis or diagnose instead.';
