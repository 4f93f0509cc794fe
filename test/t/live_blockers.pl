# The live views, without preloading, on each kind of blocker and remedy.
use strict;
use warnings FATAL => 'all';

use LiveViews qw(start_node start_standby session waiter release);
use Test::More;

my $node = start_node('primary', 'max_standby_streaming_delay = -1');
my $monitor = session(
	$node, q{
	CREATE TABLE orders AS SELECT id FROM generate_series(1, 20000) id;
	CREATE TABLE gate (id int)});
my $tree = 'SELECT depth, pid, state, waiters, advice FROM contention.lock_tree';

sub lines { return join "\n", map { join '|', @$_ } @_; }

# Nothing is to be ended until it has been in the way for a second.
sub await_advice
{
	return $monitor->settle(
		"SELECT count(*) FROM contention.lock_tree WHERE advice IN ('wait', 'cycle: wait')", 0);
}

subtest 'following the advice clears a DDL queue' => sub {
	my $idle = session($node, 'BEGIN; LOCK orders IN ACCESS SHARE MODE');
	my $ddl = waiter($monitor, 'ALTER TABLE orders ADD note text');
	my $reader = waiter($monitor, 'SELECT count(*) FROM orders');
	my $advised = 'FROM contention.lock_tree WHERE advice =';

	await_advice();
	$monitor->query("SELECT pg_cancel_backend(pid) $advised 'cancel'");
	is($ddl->finish, '57014', 'the ALTER is the one to cancel');
	is($reader->finish, 'ok', 'that frees the reader');

	$ddl->block($monitor, 'ALTER TABLE orders ADD note text');
	await_advice();
	$monitor->query("SELECT pg_terminate_backend(pid) $advised 'terminate'");
	is($ddl->finish, 'ok', 'terminating the idle root frees the ALTER');
};

subtest 'a cycle' => sub {
	my $one = session($node, 'BEGIN; LOCK orders');
	my $two = session($node, 'BEGIN; LOCK gate');
	my $timed = 'SELECT count(wait_start) FROM contention.lock_waits';

	$one->block($monitor, 'LOCK gate');
	$monitor->settle($timed, 1);
	$two->block($monitor, 'LOCK orders');
	my $bystander = waiter($monitor, 'TABLE orders');
	await_advice();
	is( $monitor->query($tree),
		lines(
			[ 0, $one->pid, 'waiting', 2, 'cycle: cancel' ],
			[ 1, $two->pid, 'waiting', 2, '' ],
			[ 1, $bystander->pid, 'waiting', 0, '' ]),
		'each session once, under the longest waiter');
	is($monitor->query('SELECT DISTINCT root_pid FROM contention.lock_waits'),
		$one->pid, 'lock_waits has the same root');
	release($monitor, $one, $two, $bystander);
};

subtest 'a parallel query' => sub {
	$monitor->query(
		q{CREATE FUNCTION pass(int) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE
		  AS 'BEGIN PERFORM FROM gate; RETURN true; END'});
	my $keeper = session($node, 'BEGIN; LOCK gate');
	my $query = session(
		$node, q{
		SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off});
	my ($leader, $root) = ($query->pid, $keeper->pid);

	$query->submit('SELECT count(*) FROM orders WHERE pass(id)');
	is($monitor->settle('SELECT count(*) FROM pg_locks WHERE NOT granted', 2),
		2, 'two workers wait');
	my $ddl = waiter($monitor, 'BEGIN; LOCK orders');
	is( $monitor->query("SELECT cardinality(pg_blocking_pids(${\ $ddl->pid}))"),
		3, 'core lists the query three times');
	is( $monitor->query(
			q{SELECT leader_pid, object, blocker_pid, root_pid
			  FROM contention.lock_waits ORDER BY object}),
		lines(
			[ $leader, 'public.gate', $root, $root ],
			[ '', 'public.orders', $leader, $root ]),
		'it waits once and blocks once');
	await_advice();
	is( $monitor->query($tree),
		lines(
			[ 0, $root, 'idle in transaction', 2, 'terminate' ],
			[ 1, $leader, 'waiting', 1, '' ],
			[ 2, $ddl->pid, 'waiting', 0, '' ]),
		'the chain runs through its leader');
	release($monitor, $ddl, $query, $keeper);
};

subtest 'a prepared transaction after a restart' => sub {
	my $gid = 'g' x 199;

	$monitor->query("BEGIN; LOCK orders; PREPARE TRANSACTION '$gid'");
	$monitor->query("BEGIN; LOCK gate; PREPARE TRANSACTION ''");
	$node->stop('immediate');
	$node->start;
	$monitor = session($node, 'SELECT');

	my @readers = map { waiter($monitor, "SELECT count(*) FROM $_") }
	  qw(orders orders gate);
	is( $monitor->query(
			q{SELECT DISTINCT object, blocker_pid, blocker_kind, quote_nullable(blocker_gid)
			  FROM contention.lock_waits ORDER BY 1}),
		"public.gate||prepared|''\npublic.orders||prepared|'$gid'",
		'the shortest and the longest identifier');
	is( $monitor->query(
			q{SELECT count(*) FROM contention.lock_waits JOIN pg_prepared_xacts ON gid = blocker_gid
			  WHERE (blocker_xact_start, blocker_userid) = (prepared, owner::regrole) AND root_pid IS NULL}
		),
		3,
		'with its owner and age');
	$monitor->query(
		"SELECT 'COMMIT PREPARED ' || tree FROM contention.lock_tree WHERE depth = 0 \\gexec\nSELECT"
	);
	is($_->finish, 'ok', 'the root is fit for COMMIT PREPARED') for @readers;
};

subtest 'replay on a standby' => sub {
	my ($standby, $watcher, $startup) = start_standby($node);
	my $waits = q{SELECT pid, datname, object, blocker_pid, blocker_kind
				  FROM contention.lock_waits};
	my $reader = session($standby, 'BEGIN; LOCK orders IN ACCESS SHARE MODE');
	my $pid = $reader->pid;
	my $ddl = session($node, 'BEGIN; LOCK orders; SELECT pg_switch_wal()');

	my $expected = "$startup|postgres|public.orders|$pid|client";
	is($watcher->settle($waits, $expected), $expected, 'replay as the waiter');

	$reader->query('COMMIT');
	$reader->block($watcher, 'TABLE orders');
	is( $watcher->query($waits),
		"$pid|postgres|public.orders|$startup|startup",
		'replay as the blocker');
	is( $watcher->query(
			'SELECT tree, advice FROM contention.lock_tree WHERE depth = 0'),
		'(startup)|wait for replay',
		'which cannot be cancelled');
	release($monitor, $ddl);
	$standby->stop;
};

# Wait for a slow autovacuum of orders, and describe it as a blocker.
sub behind_autovacuum
{
	$monitor->settle(
		"SELECT count(*) FROM pg_stat_progress_vacuum WHERE relid = 'orders'::regclass",
		1);
	my $ddl = waiter($monitor, 'BEGIN; LOCK orders');
	my $answer = $monitor->query(
		q{SELECT blocker_kind, advice FROM contention.lock_waits w
		  JOIN contention.lock_tree t ON t.pid = w.blocker_pid});

	return ($ddl, $answer);
}

subtest 'autovacuum' => sub {
	$monitor->query(
		q{ALTER TABLE orders SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1,
								  autovacuum_freeze_max_age = 100000);
		  UPDATE orders SET note = repeat('x', 500);
		  SELECT pg_stat_force_next_flush();
		  ALTER SYSTEM SET autovacuum = on; ALTER SYSTEM SET autovacuum_naptime = 1;
		  SELECT pg_reload_conf()});
	my ($ddl, $answer) = behind_autovacuum();
	is($answer, 'autovacuum|wait: it yields', 'an ordinary one yields');

	# Age the table while the waiter has it, so that the next run is forced.
	$monitor->query(
		'SELECT pg_cancel_backend(blocker_pid) FROM contention.lock_waits');
	$ddl->finish;
	$monitor->query(
		q{SET synchronous_commit = off;
		  DO 'BEGIN FOR i IN 1..100100 LOOP PERFORM pg_current_xact_id(); ROLLBACK; END LOOP; END'}
	);
	$monitor->query(
		q{SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity
		  WHERE backend_type = 'autovacuum worker'});
	release($monitor, $ddl);
	($ddl, $answer) = behind_autovacuum();
	is( $answer,
		'autovacuum_wraparound|will not yield',
		'one against wraparound does not');
	release($monitor, $ddl);
};

$node->stop;
done_testing();
