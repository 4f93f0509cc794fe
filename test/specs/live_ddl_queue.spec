# ALTER TABLE queues behind idle transactions, and readers queue behind it.

setup
{
  CREATE EXTENSION pg_contention;
  CREATE TABLE orders (id int);
  CREATE VIEW waits AS
    SELECT split_part(application_name, $$/$$, 3) AS waiter,
           split_part(blocker_application_name, $$/$$, 3) AS blocker, *
    FROM contention.lock_waits;
}
teardown { DROP VIEW waits; DROP TABLE orders; DROP EXTENSION pg_contention; }

session idle
step idle_read   { BEGIN; LOCK orders IN ACCESS SHARE MODE; }
step idle_commit { COMMIT; }

session writer
step writer_write  { BEGIN; INSERT INTO orders VALUES (1); }
step writer_commit { COMMIT; }

session ddl
step alter { ALTER TABLE orders ADD note text; }

session reader1
step read1 { SELECT id FROM orders; }

session reader2
step read2 { SELECT count(*) FROM orders; }

session monitor
step waits
{
  SELECT waiter, locktype, mode, object, blocker, blocker_mode, blocker_reason, blocker_state
  FROM waits ORDER BY waiter, blocker;
}
step details
{
  SELECT w.waiter, w.query = a.query AS query, w.usename = a.usename AS usename,
         w.datname = a.datname AS datname, w.relid = 'orders'::regclass AS relid,
         w.wait_start = l.waitstart AS wait_start,
         w.wait_time BETWEEN 0 AND 1000 * extract(epoch FROM clock_timestamp() - l.waitstart) AS wait_time,
         w.blocker_kind, w.blocker_query = b.query AS blocker_query,
         w.blocker_xact_start = b.xact_start AS xact_start, split_part(r.application_name, '/', 3) AS root
  FROM waits w
  JOIN pg_stat_activity a USING (pid)
  JOIN pg_stat_activity b ON b.pid = w.blocker_pid
  JOIN pg_stat_activity r ON r.pid = w.root_pid
  JOIN pg_locks l ON l.pid = w.pid AND NOT l.granted
  ORDER BY waiter;
}
step tree { SELECT depth, left(tree, 30) AS tree, state, waiters, wait_time >= 0 AS timed FROM contention.lock_tree; }
step counts { SELECT depth, state, waiters FROM contention.lock_tree; }
step freeze { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) > 0 AS frozen FROM pg_stat_activity; }
step queries { SELECT waiter, query, blocker_query FROM waits; }
step thaw { COMMIT; }

permutation idle_read tree alter read1 read2(read1) waits details tree idle_commit tree

# Every holder is a blocker, and has all three behind it.
permutation idle_read writer_write alter read1 read2(read1) waits counts idle_commit writer_commit

# The rows are fresh in a transaction whose pg_stat_activity is not.
permutation freeze idle_read alter queries idle_commit queries thaw
