# The statement that took the lock in the way, and the log that it comes from.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use StatsNode;
use Test::More;

my $db = StatsNode->new('lock_query', 'deadlock_timeout = 1h');
$db->query(
	q{CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a VALUES (1, 0), (2, 0);
	  CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a;
	  CREATE TABLE child (id int REFERENCES a);
	  CREATE TABLE parts (id int) PARTITION BY LIST (id);
	  CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1);
	  CREATE SEQUENCE numbers;
	  CREATE FUNCTION bump() RETURNS void LANGUAGE plpgsql AS 'BEGIN UPDATE a SET n = 5; END';
	  CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; GRANT ALL ON a TO PUBLIC});
my ($holder, $waiter) = ($db->session, $db->session);
my ($h, $w) = ($holder->pid, $waiter->pid);

my $ROW = 'UPDATE a SET n = 9 WHERE id = 1';
my $TABLE = 'LOCK a';
my $KEY = 'SELECT pg_advisory_xact_lock(7)';

# The lock query that a wait in $wanted is blamed on, in both live views.
sub lock_query
{
	my ($wanted) = @_;

	$waiter->query('BEGIN');
	$waiter->block($db, $wanted);
	my $seen = $db->query(
		qq{SELECT coalesce(lock_query, 'NULL') FROM blockers b, lock_waits w
		   WHERE w.pid = $w AND (blocker_lock_query, root_lock_query) IS NOT DISTINCT FROM (lock_query, lock_query)}
	);
	$db->query("SELECT pg_cancel_backend($w)");
	$waiter->finish;
	$waiter->query('ROLLBACK');
	return $seen;
}

# Each case: what the transaction runs, with the lock query in brackets if it
# can be known, and what then waits for it.
my @cases = (
	[ 'a weak table lock', 'TABLE b; [TABLE a;] SELECT count(*) FROM a', $TABLE ],
	[ 'in a subquery', 'TABLE b; [SELECT (SELECT max(n) FROM a);]', $TABLE ],
	[ 'the mode that conflicts', 'TABLE a; [DELETE FROM a WHERE false;]', 'LOCK a IN SHARE MODE' ],
	[ 'a weak LOCK', 'TABLE b; [LOCK a IN ACCESS SHARE MODE;] TABLE a', $TABLE ],
	[ 'COPY', 'TABLE b; [COPY a TO STDOUT;] TABLE a', $TABLE ],
	[ 'one of several DDL', 'ALTER TABLE b ADD x int; [ALTER TABLE a ADD x int;] ALTER TABLE a ADD y int', 'TABLE a' ],
	[ 'a table that DDL does not name', 'LOCK b; [DROP TABLE parts;] LOCK a', 'TABLE part1' ],
	[ 'a partition that a row was routed to', 'UPDATE b SET n = 1; [INSERT INTO parts VALUES (1);]', 'LOCK part1' ],
	[ 'a sequence', "[SELECT nextval('numbers');]", 'DROP SEQUENCE numbers' ],
	[ 'a sequence, after other work', "UPDATE b SET n = 1; SELECT nextval('numbers')", 'DROP SEQUENCE numbers' ],
	[ 'a row', 'UPDATE b SET n = 1; TABLE a; [UPDATE a SET n = 1;] INSERT INTO a VALUES (3)', $ROW ],
	[ 'a row that two could have locked', 'UPDATE a SET n = 1 WHERE id = 2; UPDATE a SET n = 1 WHERE id = 1', $ROW ],
	[ 'one text run twice', '[UPDATE a SET n = n + 1;] UPDATE a SET n = n + 1', $ROW ],
	[ 'FOR UPDATE', 'TABLE a; [SELECT FROM a FOR UPDATE;]', $ROW ],
	[ 'a foreign key check', 'UPDATE b SET n = 1; [INSERT INTO child VALUES (1);]', 'DELETE FROM a' ],
	[ 'a duplicate key', 'TABLE a; [INSERT INTO a VALUES (3);]', 'INSERT INTO a VALUES (3)' ],
	[ 'a function', 'UPDATE b SET n = 1; [SELECT bump();]', $ROW ],
	[ 'a prepared statement', 'PREPARE p AS UPDATE a SET n = 1; [EXECUTE p;]', $ROW ],
	[ 'a rolled-back savepoint', 'SAVEPOINT s; UPDATE a SET n = 1; ROLLBACK TO s; [UPDATE a SET n = 2;]', $ROW ],
	[ 'a released one', 'SAVEPOINT s; [UPDATE a SET n = 1;] RELEASE s; SAVEPOINT t; ROLLBACK TO t', $ROW ],
	[ 'a table lock taken again', 'SAVEPOINT s; LOCK a; ROLLBACK TO s; [TRUNCATE a, child;]', 'TABLE a' ],
	[ 'one of several advisory locks', 'SELECT pg_advisory_xact_lock(6); [SELECT pg_advisory_xact_lock(3 + 4);] SELECT pg_advisory_xact_lock(8)', $KEY ],
	[ 'part of one message', 'TABLE b \; [UPDATE a SET n = 1;]', $ROW ],
	[ 'early in a long transaction', '[UPDATE a SET n = 1;]' . 'TABLE b;' x 200, $ROW ],
	[ 'late in a long transaction', 'TABLE b;' x 200 . '[UPDATE a SET n = 1;]' . 'TABLE b;' x 200, $ROW ],
	[ 'beyond the bound on advisory locks', 'SELECT count(pg_advisory_xact_lock(g)) FROM generate_series(1, 99) g', $KEY ],
);
for my $case (@cases)
{
	my ($name, $script, $wanted) = @$case;
	my ($expected) = $script =~ /\[(.*)\]/;

	$holder->query('BEGIN; ' . $script =~ tr/[]//dr . '; SELECT 1');
	is(lock_query($wanted), $expected // 'NULL', $name);
	$holder->query('ROLLBACK');
}

subtest 'more tables than the log has room for' => sub {
	$db->query(
		q{SELECT format('CREATE TABLE t%s ()', g) FROM generate_series(1, 120) g \gexec
		  SELECT});
	$holder->query(join '', 'BEGIN;', map({ "TABLE t$_;" } 1 .. 120), 'SELECT FROM t1, t120');
	is(lock_query('LOCK t1'), 'TABLE t1;', 'the first are still known');
	is(lock_query('LOCK t120'), 'NULL', 'and the last is not put down to a later statement');
	$holder->query('ROLLBACK');
};

subtest 'a session-level advisory lock' => sub {
	$holder->query('SELECT pg_advisory_lock(7); BEGIN; TABLE a; COMMIT; SELECT 1');
	is(lock_query($KEY), 'SELECT pg_advisory_lock(7);', 'from an earlier transaction');
	$holder->query('SELECT pg_advisory_unlock(7); SELECT pg_advisory_lock(3 + 4)');
	is(lock_query($KEY), 'SELECT pg_advisory_lock(3 + 4);', 'taken again by the latest statement');
	$holder->query('SELECT pg_advisory_unlock(7)');
};

subtest 'the extended protocol' => sub {
	for my $mode (qw(extended prepared))
	{
		my $script = $db->node->basedir . "/$mode.sql";
		my $theirs = "FROM transaction_statements JOIN pg_stat_activity a USING (pid) WHERE a.pid <> $h";

		PostgreSQL::Test::Utils::append_to_file($script,
			"BEGIN;\nSELECT bump();\nTABLE b;\nSELECT pg_advisory_xact_lock(1);\nEND;\n");
		$holder->query('SELECT pg_advisory_lock(1)');
		my $bench = IPC::Run::start(
			[ 'pgbench', '-n', '-t1', "-M$mode", '-f', $script, $db->node->connstr('postgres') ],
			'>', \my $ignored);
		$db->expect(
			"SELECT string_agg(seq || ' ' || transaction_statements.query, ' ' ORDER BY seq) $theirs AND wait_event = 'advisory'",
			'1 BEGIN; 2 SELECT bump(); 3 TABLE b; 4 SELECT pg_advisory_xact_lock(1);',
			"$mode: each statement once");
		$waiter->block($db, $ROW);
		is($db->query("SELECT blocker_lock_query, root_lock_query FROM lock_waits WHERE pid = $w"),
			'SELECT bump();|SELECT pg_advisory_lock(1);', "$mode: the blocker's lock query and the root's");
		$holder->query('SELECT pg_advisory_unlock(1)');
		$waiter->finish;
		$bench->finish;
	}
};

subtest 'a pipeline' => sub {
	my $script = $db->node->basedir . '/pipeline.sql';

	PostgreSQL::Test::Utils::append_to_file($script,
		"\\startpipeline\nUPDATE a SET n = 1 WHERE id = 1;\nUPDATE a SET n = 1 WHERE id = 2;\n"
		  . "SELECT pg_advisory_xact_lock(1);\n\\endpipeline\n");
	$holder->query('SELECT pg_advisory_lock(1)');
	my $bench = IPC::Run::start(
		[ 'pgbench', '-n', '-t1', '-Mextended', '-f', $script, $db->node->connstr('postgres') ],
		'>', \my $ignored);
	$db->settle('SELECT count(*) FROM lock_waits', 1);
	$waiter->block($db, $ROW);
	is($db->query("SELECT blocker_lock_query IS NULL FROM lock_waits WHERE pid = $w"),
		't', 'its first statement is a candidate, though it began no block');
	$holder->query('SELECT pg_advisory_unlock(1)');
	$waiter->finish;
	$bench->finish;
};

subtest 'a prepared transaction' => sub {
	$holder->query("BEGIN; LOCK b; UPDATE a SET n = 1; PREPARE TRANSACTION 'g'; BEGIN; TABLE a; ROLLBACK");
	is(lock_query($ROW), 'UPDATE a SET n = 1;', 'keeps the statement for a row');
	is(lock_query('TABLE b'), 'LOCK b;', 'and for a table');
	is($db->query("SELECT count(*), count(pid) FROM transaction_statements WHERE gid = 'g'"), '4|0', 'and its log');
	$holder->query("ROLLBACK PREPARED 'g'");
	is($db->query('SELECT count(gid) FROM transaction_statements'), 0, 'until it is finished');
};

subtest 'the history' => sub {
	$db->clear;
	$holder->query("SET application_name = till; BEGIN; SELECT FROM a FOR UPDATE; SELECT 1");
	$db->block($waiter, 'INSERT INTO child VALUES (1)');
	$holder->query('UPDATE a SET n = 1');
	is($db->query('SELECT lock_query FROM blockers'),
		'SELECT FROM a FOR UPDATE;', 'a statement that came after the wait is no candidate');
	$holder->query('ROLLBACK');
	$waiter->finish;
	$db->expect(
		qq{SELECT blocker_query, blocker_lock_query, blocker_idle_time >= 0, row_lock_mode,
				  root_application_name, root_lock_query FROM lock_wait_history WHERE pid = $w},
		'SELECT 1;|SELECT FROM a FOR UPDATE;|t|FOR KEY SHARE|till|SELECT FROM a FOR UPDATE;',
		'the record has what the live views had');
};

subtest 'transaction_statements' => sub {
	my $log = "FROM transaction_statements WHERE pid = $h";

	$holder->query('BEGIN;' . join '', map { "SELECT $_;" } 2 .. 500);
	is( $db->query("SELECT count(*) BETWEEN 48 AND 64, max(seq), bool_and(query = format('SELECT %s;', seq)) $log"),
		't|500|t', 'a long transaction keeps its latest statements, with their numbers');
	$holder->query('SELECT 1 /* ' . 'x' x 2000 . ' */;' . ("SELECT '" . 'y' x 900 . "';") x 40);
	is($db->query("SELECT sum(length(query)) BETWEEN 10000 AND 16384, max(seq) $log"), 't|541', 'within 16 kB');
	$holder->query('COMMIT');
	is($db->query("SELECT count(*) $log"), 0, 'a finished one has none');

	$waiter->query('BEGIN; LOCK a');
	$holder->block($db, 'BEGIN; SELECT FROM b, a');
	is($db->query("SELECT seq, query $log"), "1|BEGIN;\n2|SELECT FROM b, a;", 'one that waits while it is parsed is shown');
	$waiter->query('COMMIT');
	$holder->finish;

	$holder->query("ALTER ROLE bob PASSWORD 'hunter2'; SELECT 'host=x password=hunter2'; SELECT 'pg://u:hunter2\@h'; SELECT 'plain'");
	$holder->query("SELECT 'pg://u:hunter2" . 'x' x 1100 . "\@h'");
	is( $db->query("SELECT query $log AND seq > 2"),
		"ALTER ROLE bob PASSWORD ...\nSELECT ...\nSELECT ...\nSELECT 'plain';\nSELECT ...",
		'passwords are hidden, also in a URL that is cut short');
	$holder->query('ROLLBACK');
};

subtest 'a statement that went unrecorded' => sub {
	$holder->query('BEGIN; SET track_activities = off; UPDATE a SET n = 1; SET track_activities = on; UPDATE a SET n = 2');
	is(lock_query($ROW), 'NULL', 'is a candidate too');
	$holder->query('ROLLBACK');
};

subtest 'privileges' => sub {
	my ($alice, $bob) = map { $db->session_as($_) } qw(alice bob);
	my $sql = qq{SELECT count(*) FROM contention.transaction_statements WHERE pid = ${\ $alice->pid};
				 SELECT num_nonnulls(blocker_lock_query, root_lock_query, blocker_idle_time) FROM contention.lock_waits;
				 SELECT usename, num_nonnulls(state, xact_start, lock_query, query, advice) FROM contention.blockers};

	$alice->query("BEGIN; $ROW");
	$waiter->block($db, $ROW);
	is($bob->query($sql), "0\n0\nalice|0", 'another role sees no statement');
	is($db->session_as('alice')->query($sql), "2\n3\nalice|5", 'the same role does');
	$alice->query('ROLLBACK');
	$waiter->finish;
};

$db->node->stop;
done_testing();
