# The deadlocks view, and how waits ended, also where the error is never logged.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new('deadlocks', 'deadlock_timeout = 1h
log_min_messages = panic');
$db->query(
	q{CREATE TABLE t0 AS SELECT 1 AS n; CREATE TABLE t1 AS TABLE t0; CREATE TABLE t2 AS TABLE t0;
	  CREATE ROLE plain LOGIN;
	  CREATE FUNCTION quietly(statement text) RETURNS text LANGUAGE plpgsql AS
	  'BEGIN EXECUTE statement; RETURN ''ok'';
	   EXCEPTION WHEN query_canceled OR OTHERS THEN RETURN SQLSTATE; END'});
my @sessions = map { $db->session } 0 .. 2;
my @pids = map { $_->pid } @sessions;
$sessions[$_]->query("SET application_name = s$_") for 0 .. 2;

sub roll_back
{
	for my $session (@_)
	{
		$session->finish if $session->busy;
		$session->query('ROLLBACK');
	}
	return;
}

# A sampler must have seen the victim's wait before it ends.  On a slow machine
# it may not have, so try again with more time until the object is known.
sub deadlock
{
	my ($stage) = @_;

	for (my $timeout = 100; $timeout < 30000; $timeout *= 4)
	{
		$db->clear;
		$stage->("SET LOCAL deadlock_timeout = $timeout");
		last if $db->query('SELECT count(*) FROM deadlocks WHERE object IS NULL') == 0;
	}
	return;
}

subtest 'a cycle of three, caught in PL/pgSQL' => sub {
	deadlock(
		sub {
			$sessions[$_]->query("BEGIN; UPDATE t$_ SET n = 1; SELECT 1") for 0 .. 2;
			$db->block($sessions[$_], "DELETE FROM t${\ ($_ + 1)}", 1) for 0, 1;
			$sessions[2]->query("$_[0]; SELECT quietly('UPDATE t0 SET n = 2')");
			roll_back(reverse @sessions);
		});
	is( $db->query(
			q{SELECT pid, victim, datname, application_name, object, mode, row_lock_mode, query,
					 blocker_pid, blocker_lock_query FROM deadlocks}),
		join("\n",
			"$pids[2]|t|postgres|s2|public.t0|ShareLock|FOR NO KEY UPDATE|SELECT quietly('UPDATE t0 SET n = 2');|$pids[0]|UPDATE t0 SET n = 1;",
			"$pids[0]|f|postgres|s0|public.t1|ShareLock|FOR UPDATE|DELETE FROM t1;|$pids[1]|UPDATE t1 SET n = 1;",
			"$pids[1]|f|postgres|s1|public.t2|ShareLock|FOR UPDATE|DELETE FROM t2;|$pids[2]|UPDATE t2 SET n = 1;"),
		'has every member, with the statement that blocks it');
	$db->expect('SELECT pid, outcome FROM lock_wait_history ORDER BY wait_start',
		"$pids[0]|granted\n$pids[1]|granted\n$pids[2]|deadlock", 'and the history has the victim');
};

subtest 'a lock upgrade, which fails without sleeping' => sub {
	$sessions[$_]->query("BEGIN; SELECT $_ FROM t0") for 0, 1;
	$db->block($sessions[0], 'LOCK t0', 1);
	is($sessions[1]->attempt('TRUNCATE t0'), '40P01', 'is a deadlock');
	roll_back(@sessions[ 1, 0 ]);
	is( $db->query(
			q{SELECT victim, object, mode, query, blocker_lock_query FROM deadlocks
			  WHERE deadlock_id > (SELECT min(deadlock_id) FROM deadlocks)}),
		"t|public.t0|AccessExclusiveLock|TRUNCATE t0;|SELECT 0 FROM t0;\n"
		  . 'f|public.t0|AccessExclusiveLock|LOCK t0;|SELECT 1 FROM t0;',
		'with an id of its own');
};

subtest 'what is not shown' => sub {
	is($db->session_as('plain')->query('SELECT count(*) FROM contention.deadlocks'), 0, "others' deadlocks");
	$db->clear;
	$sessions[0]->attempt(
		qq{DO 'BEGIN RAISE deadlock_detected USING DETAIL = E''Process $pids[0]\\nProcess $pids[1]''; END'});
	is($db->query('SELECT count(*) FROM deadlocks'), 0, "those before a reset, and a user's own error");
};

subtest 'outcomes' => sub {
	my ($holder, $waiter) = @sessions;
	my $history = "SELECT string_agg(coalesce(outcome, 'NULL'), ' ' ORDER BY seq) FROM lock_wait_history";

	$db->clear;
	$holder->query('BEGIN; LOCK t0');
	for my $setting (qw(lock_timeout statement_timeout))
	{
		for (my $timeout = 100; $timeout < 30000; $timeout *= 4)
		{
			$db->clear;
			$waiter->attempt("SET $setting = $timeout; SELECT quietly('TABLE t0')");
			$waiter->attempt("RESET $setting");
			last if $db->query("SELECT lock_waits FROM backend_stats WHERE pid = $pids[1]");
		}
		$db->expect($history, $setting, "a $setting that was caught");
	}

	# The second error comes with no abort after it.
	$db->clear;
	$waiter->attempt('BEGIN; SELECT 1 / 0; SELECT; ROLLBACK');
	$db->block($waiter, 'TABLE t0');
	$db->query("SELECT pg_cancel_backend($pids[1])");
	$waiter->finish;
	$db->block($waiter, 'TABLE t0');
	$db->query("SELECT pg_terminate_backend($pids[1])");
	$db->expect($history, 'cancelled terminated', 'a cancel after other errors, and a termination');

	$db->clear;
	$db->block($sessions[2], "SELECT 1 / count(*) FROM t0 WHERE n < 0");
	$holder->query('COMMIT');
	is($sessions[2]->finish, '22012', 'an error after the lock was granted');
	$db->expect($history, 'granted', 'is not the outcome');
};

$db->node->stop;
done_testing();
