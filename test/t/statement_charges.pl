# Waits are charged to the right statement of the real pg_stat_statements,
# however it is sent and whichever library is preloaded first.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;

my $db = StatsNode->new('charges', 'pg_stat_statements.track = all');
my ($holder, $waiter);

$db->query(
	q{CREATE TABLE t (id int PRIMARY KEY, n int);
	  INSERT INTO t VALUES (1, 0);
	  CREATE VIEW v AS SELECT n FROM t;
	  CREATE TABLE child (id int REFERENCES t DEFERRABLE INITIALLY DEFERRED);
	  CREATE FUNCTION bump() RETURNS void LANGUAGE plpgsql AS
	    'BEGIN UPDATE t SET n = n + 1; END';
	  CREATE FUNCTION lock_it() RETURNS void LANGUAGE plpgsql AS
	    'BEGIN LOCK t IN SHARE MODE; END';
	  CREATE FUNCTION recover() RETURNS void LANGUAGE plpgsql AS
	    'BEGIN
	       BEGIN PERFORM 1 / (n - n) FROM t; EXCEPTION WHEN division_by_zero THEN END;
	       UPDATE t SET n = n - 1;
	     END'});

my $table = 'LOCK t';
my $row = 'SELECT FROM t FOR UPDATE';

# Check every charge since the last reset: "toplevel|waits|query" a line.
sub charged
{
	my ($name, @expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$db->expect(
		q{SELECT toplevel, lock_waits, CASE WHEN queryid IS NULL THEN 'no id' ELSE left(query, 28) END
		  FROM statement_stats WHERE lock_waits > 0 ORDER BY toplevel DESC, query},
		join("\n", @expected), $name);
	$db->query('SELECT contention.reset()');
	return;
}

sub stage
{
	my ($lock, $sql) = @_;

	$db->stage($holder, $lock, $waiter, $sql) eq 'ok' or die $waiter->output;
	return;
}

# Let pgbench, which can use the extended protocol, be the waiter.  Its second
# run of the script waits, when prepared statements have their cached plans.
sub stage_pgbench
{
	my ($protocol, $script) = @_;
	my $file = $db->node->basedir . "/$protocol.sql";

	unlink $file;
	append_to_file($file,
		"$script\nSELECT pg_advisory_xact_lock_shared(7);\n");
	$waiter->query('SELECT pg_advisory_lock(7)');
	my $pgbench = IPC::Run::start(
		[ 'pgbench', '-n', '-t2', '-M', $protocol, '-f', $file, $db->node->connstr('postgres') ],
		'>', \my $output);
	my $find = "FROM pg_locks WHERE locktype = 'advisory' AND NOT granted";
	$db->settle("SELECT count(*) $find", 1);
	my $pid = $db->query("SELECT pid $find");

	$holder->query("BEGIN; $table");
	$waiter->query('SELECT pg_advisory_unlock(7)');
	$db->settle("SELECT locktype FROM pg_locks WHERE pid = $pid AND NOT granted", 'relation');
	$db->await_wait($pid, 20);
	$holder->query('ROLLBACK');
	$pgbench->finish or die 'pgbench failed';
	return;
}

sub check_all_paths
{
	stage($table, 'SELECT n FROM t');
	$db->expect(
		q{SELECT query FROM pg_stat_statements
		  WHERE queryid = (SELECT queryid FROM lock_wait_history ORDER BY seq DESC LIMIT 1)},
		'SELECT n FROM t',
		'the history gets the id of a statement that was still being parsed') if $db->exact;
	charged('while parsing', 't|1|SELECT n FROM t');

	stage($table, 'SELECT n FROM v');
	charged('while rewriting', 't|1|SELECT n FROM v');

	stage($row, 'UPDATE t SET n = n');
	charged('while executing', 't|1|UPDATE t SET n = n');

	stage($table, 'SELECT now() \; SELECT id FROM t \; SELECT version()');
	charged('in the middle of a query string', 't|1|SELECT id FROM t');

	stage($table, 'ANALYZE t');
	charged('a utility statement', 't|1|ANALYZE t');

	stage($table, 'PREPARE p AS SELECT id, n FROM t');
	$waiter->query('EXECUTE p');
	stage($table, 'EXECUTE p');
	charged('PREPARE and EXECUTE', 't|2|PREPARE p AS SELECT id, n FR');

	for my $case (
		[ 'extended', 'SELECT n, n FROM t' ],
		[ 'prepared', 'SELECT n, id FROM t' ],
		[ 'prepared', 'ANALYZE t (n)' ])
	{
		stage_pgbench($case->[0], "$case->[1];");
		$db->expect(
			"SELECT lock_waits FROM statement_stats WHERE query = '$case->[1]'",
			1, "protocol $case->[0]: $case->[1]");
		$db->clear;
	}

	my @fk_check = ('f|1|SELECT $2 FROM ONLY "public"');
	stage($row, 'INSERT INTO child VALUES (1)');
	charged('an implicit commit', 't|1|INSERT INTO child VALUES ($1', @fk_check);
	stage($row, 'BEGIN; INSERT INTO child VALUES (1); COMMIT');
	charged('an explicit commit', 't|1|COMMIT', @fk_check);

	my $inner = 'f|1|UPDATE t SET n = n + $1';
	for my $name ('a nested statement being parsed', 'and with a cached plan')
	{
		stage($table, 'SELECT bump()');
		charged($name, 't|1|SELECT bump()', $db->exact ? $inner : ());
	}
	stage($row, 'SELECT bump()');
	charged('a nested statement being executed', 't|1|SELECT bump()', $inner);
	stage($table, 'BEGIN; SELECT lock_it(); COMMIT');
	charged('a nested utility statement', 't|1|SELECT lock_it()', 'f|1|LOCK t IN SHARE MODE');
	stage($row, 'SELECT recover()');
	charged('after a caught error', 't|1|SELECT recover()', 'f|1|UPDATE t SET n = n - $1');

	for my $case (
		[ $row, 'SELECT bump()', 'a failed statement', 't|1|SELECT bump()', $inner ],
		[ $table, 'SELECT n FROM t', 'one that failed before it had an id', 't|1|no id' ],
		[
			$table, 'BEGIN; SAVEPOINT s; SELECT n FROM t; ROLLBACK TO s; SELECT now(); COMMIT',
			'and after a savepoint', 't|1|no id'
		])
	{
		my ($lock, $sql, @expected) = @$case;

		$holder->query("BEGIN; $lock");
		$db->block($waiter, $sql);
		$db->query('SELECT pg_cancel_backend(' . $waiter->pid . ')');
		$waiter->finish;
		$holder->query('ROLLBACK');
		charged(@expected);
	}
	return;
}

for my $order ('pg_stat_statements, pg_contention', 'pg_contention, pg_stat_statements')
{
	$db->node->append_conf('postgresql.conf', "shared_preload_libraries = '$order'");
	$db->node->restart;
	$db->reconnect;
	($holder, $waiter) = map { $db->session } 1 .. 2;
	$db->query('SELECT pg_stat_statements_reset()');
	subtest $order => \&check_all_paths;
}

subtest 'a function that sets the role' => sub {
	$db->query(
		q{CREATE ROLE caller; CREATE ROLE callee; GRANT callee TO caller; GRANT ALL ON t TO callee;
		  CREATE FUNCTION as_callee() RETURNS void SET role = callee LANGUAGE plpgsql AS
		    'BEGIN UPDATE t SET n = n * 1; END'});
	$db->clear;
	stage($row, 'SET ROLE caller \; SELECT as_callee() \; RESET ROLE');
	$db->expect(
		q{SELECT userid::regrole, toplevel, calls FROM statement_stats WHERE lock_waits > 0 ORDER BY 2},
		"callee|f|1\ncaller|t|1", 'each statement is charged to the role that started it');
};

subtest 'parallel workers' => sub {
	$db->query(
		q{CREATE TABLE big WITH (parallel_workers = 2) AS SELECT 1 AS k;
		  CREATE FUNCTION gate(k int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS
		    'BEGIN RETURN k + pg_relation_size(''public.t''); END';
		  CREATE FUNCTION report() RETURNS SETOF bigint LANGUAGE plpgsql AS
		    'BEGIN RETURN QUERY SELECT sum(gate(k)) FROM big; END';
		  CREATE FUNCTION outer_report() RETURNS void SET role = callee LANGUAGE plpgsql AS
		    'BEGIN PERFORM report(); END';
		  GRANT ALL ON big TO callee});
	$waiter->query(
		q{SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET parallel_leader_participation = off;
		  SET cpu_operator_cost = 1; PREPARE total AS SELECT max(gate(k)) FROM big; EXECUTE total});

	my $me = $db->query('SELECT current_user');
	my @nested = ('f|callee|SELECT report()', 'f|callee|SELECT sum(gate(k)) FROM big');
	for my $case (
		[ 'SELECT outer_report()', 'finishes', "t|$me|SELECT outer_report()", @nested ],
		[ 'SELECT outer_report()', 'is cancelled', "t|$me|SELECT outer_report()", @nested ],
		[ 'EXECUTE total', 'finishes', "t|$me|PREPARE total AS SELECT max(" ])
	{
		my ($sql, $end, @expected) = @$case;
		my $worker = "FROM pg_locks WHERE NOT granted AND pid <> " . $waiter->pid;

		$db->clear;
		$holder->query("BEGIN; $table");
		$waiter->submit($sql);
		$db->settle("SELECT count(*) $worker", 1);
		$db->await_wait($db->query("SELECT pid $worker"), 20);
		if ($end eq 'is cancelled')
		{
			$db->query('SELECT pg_cancel_backend(' . $waiter->pid . ')');
			$db->settle("SELECT count(*) $worker", 0);
		}
		$holder->query('ROLLBACK');
		$waiter->finish;
		$db->expect(
			q{SELECT toplevel, userid::regrole, left(query, 28) FROM statement_stats
			  WHERE lock_waits > 0 AND query !~ 'pg_relation_size' ORDER BY toplevel DESC, query},
			join("\n", @expected), "a worker's wait when $sql $end");
	}
	$waiter->query('RESET ALL');
};

subtest 'with no query id to go by, the next statement is not blamed' => sub {
	$db->clear;
	stage($row,
		'SET track_activities = off; BEGIN; UPDATE t SET n = n \; SELECT now(); COMMIT; RESET ALL');
	charged('without track_activities', 't|1|no id');
};

subtest 'waits agree with log_lock_waits' => sub {
	$db->clear;
	$waiter->query('SET log_lock_waits = on; SET deadlock_timeout = 10');
	my $offset = -s $db->node->logfile;
	$db->stage($holder, $table, $waiter, 'SELECT n FROM t', $_) for 100, 250;

	my @logged = slurp_file($db->node->logfile, $offset) =~
	  /acquired AccessShareLock on relation .* after ([\d.]+) ms/g;
	is(scalar @logged, 2, 'the server logged both');
	my $total = $logged[0] + $logged[1];

	# Either side can lose the CPU between the end of a wait and its clock reading.
	for my $source (
		'lock_wait_history', "lock_stats WHERE locktype = 'relation'",
		"object_stats WHERE object = 'public.t'",
		"(SELECT lock_wait_time FROM statement_stats WHERE query = 'SELECT n FROM t') s (wait_time)",
		'(SELECT lock_wait_time FROM backend_stats WHERE pid = ' . $waiter->pid . ') b (wait_time)')
	{
		$db->expect("SELECT sum(wait_time) / $total BETWEEN 0.75 AND 1.25 FROM $source",
			't', "$total ms in $source");
	}
};

subtest 'reading statement_stats keeps no memory' => sub {
	my $used = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
	my $reads = "DO 'BEGIN FOR i IN 1..200 LOOP PERFORM count(*) FROM contention.statement_stats; END LOOP; END'";
	my $before = $waiter->query("BEGIN; $reads; $used");

	cmp_ok($waiter->query("$reads; $used; COMMIT") - $before, '<', 200 * 1024, 'under 1 kB a read');
};

subtest 'pg_stat_statements is looked up at run time' => sub {
	my $sql = 'SELECT query FROM contention.statement_stats WHERE lock_waits = 2';

	$db->query(q{CREATE SCHEMA "Odd ""one"""; ALTER EXTENSION pg_stat_statements SET SCHEMA "Odd ""one"""});
	$db->expect($sql, 'SELECT n FROM t', 'in any schema');
	is($waiter->attempt("CREATE ROLE plain; SET ROLE plain; $sql; RESET ROLE"),
		'ok', 'even one that the caller may not use');
	$db->query('DROP EXTENSION pg_stat_statements');
	$db->query("CREATE VIEW pg_stat_statements AS SELECT 1 / 0 AS toplevel");
	$db->expect("SELECT query IS NULL FROM ($sql) s", 't', 'and not through search_path');
};

done_testing();
