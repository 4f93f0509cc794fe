# Waits for rows and transactions, as far as every server can explain them.

setup
{
  CREATE EXTENSION pg_contention;
  CREATE TABLE parent (id int PRIMARY KEY, n int);
  CREATE TABLE child (id int REFERENCES parent);
  CREATE TABLE other (id int);
  INSERT INTO parent VALUES (1, 0), (2, 0);
  CREATE VIEW waits AS
    SELECT split_part(application_name, $$/$$, 3) AS waiter,
           split_part(blocker_application_name, $$/$$, 3) AS blocker, *
    FROM contention.lock_waits;
}
teardown { DROP VIEW waits; DROP TABLE child, parent, other; DROP EXTENSION pg_contention; }

session a
step a_update   { BEGIN; UPDATE parent SET n = 1 WHERE id = 2; }
step a_insert   { BEGIN; SAVEPOINT s; INSERT INTO parent VALUES (3, 0); }
step a_refer    { BEGIN; INSERT INTO child VALUES (1); }
step a_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM other; }
step a_end      { ROLLBACK; }

session b
step b_update { UPDATE parent SET n = 2 WHERE id = 2; }
step b_refer  { BEGIN; INSERT INTO child VALUES (1); }
step b_end    { ROLLBACK; }

session c
step c_update { UPDATE parent SET n = 3 WHERE id = 2; }
step c_insert { INSERT INTO parent VALUES (3, 0); }
step c_rekey  { UPDATE parent SET id = 10 WHERE id = 1; }
step c_index  { CREATE INDEX CONCURRENTLY ON parent (n); }

session monitor
step waits { SELECT waiter, locktype, mode, object, ctid, blocker, blocker_reason FROM waits ORDER BY waiter; }
step blockers { SELECT waiter, locktype, mode, blocker, blocker_reason FROM waits ORDER BY waiter; }
step tree { SELECT depth, left(tree, 30) AS tree, waiters FROM contention.lock_tree; }

# A hot row: the first waiter holds the tuple lock that the second wants.
permutation a_update b_update c_update(b_update) waits tree a_end

# A duplicate key, inserted by a subtransaction.
permutation a_insert c_insert blockers a_end

# A key update waits for each foreign-key check in turn.
permutation a_refer b_refer c_rekey waits a_end waits b_end

# A concurrent index build waits for an old snapshot on another table.
permutation a_snapshot c_index waits a_end
