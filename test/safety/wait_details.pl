# Two things that PostgreSQL 18.6 reports wrongly about a wait, and we must not.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new('details', 'pg_contention.history_min_duration = 0');

$db->query(
	q{CREATE EXTENSION stats_probe;
	  CREATE TABLE t WITH (parallel_workers = 1) AS SELECT generate_series(1, 2000) AS id});

subtest 'a wait does not begin with the time of one that failed' => sub {
	plan skip_all => 'needs the patched server' unless $db->exact;
	my ($holder, $waiter, $head) = map { $db->session } 1 .. 3;
	my $update = 'UPDATE t SET id = 1 WHERE id = 1';

	my $fail_twice = sub {
		my ($kind, $sql) = @_;
		my $before = $waiter->query('SELECT probe_stale_wait_starts()');

		is($waiter->attempt($sql), '55P03', "$kind times out") for 1 .. 2;
		is($waiter->query('SELECT probe_stale_wait_starts()'), $before, 'and leaves no time behind');
	};

	$waiter->query("SET lock_timeout = '20ms'");
	$holder->query("BEGIN; $update");
	$fail_twice->('a wait for a table', 'TRUNCATE t');
	$waiter->query("SET lock_yield_timeout = '1ms'");
	$fail_twice->('a wait that yields', 'TRUNCATE t');
	$db->block($head, $update, 1);
	$fail_twice->('a wait behind another for a row', $update);
	$holder->query('ROLLBACK');
	$head->finish;
};

subtest "a parallel query's processes block each other when they extend a table" => sub {
	my $query = $db->session;
	my $leader = $query->pid;
	my $waiter = "SELECT pid FROM pg_locks WHERE locktype = 'extend' AND NOT granted";

	$query->query('SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0');
	$query->submit("SELECT FROM t WHERE probe_extend_forever('t')");
	$db->expect("SELECT count(*) FROM ($waiter) w", 1, 'one of the two waits');
	is($db->query('SELECT locktype, blocker_pid, blocker_mode FROM lock_waits'),
		"extend|$leader|ExclusiveLock", 'lock_waits names their leader');

	$db->await_wait($db->query($waiter), 20);
	$db->query("SELECT pg_cancel_backend($leader)");
	is($query->finish, '57014', 'the query is cancelled');
	$db->expect("SELECT blocker_pid, root_pid FROM lock_wait_history WHERE locktype = 'extend'",
		"$leader|$leader", 'the history names the leader too');
};

done_testing();
