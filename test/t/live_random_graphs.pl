# On random lock graphs, cycles and upgrades included, the live views agree
# with pg_blocking_pids() and pg_locks.  TORTURE_SEED picks other graphs.
use strict;
use warnings FATAL => 'all';

use List::Util qw(shuffle);
use LiveViews qw(start_node session);
use Test::More;

my $ROUNDS = 25;
my $seed = $ENV{TORTURE_SEED} || 1;
note "seed $seed";
srand $seed;

# The manual's table of conflicts: each mode's row, in this order.
my @modes = qw(AccessShare RowShare RowExclusive ShareUpdateExclusive
  Share ShareRowExclusive Exclusive AccessExclusive);
my @conflicts =
  qw(.......X ......XX ....XXXX ...XXXXX ..XX.XXX ..XXXXXX .XXXXXXX XXXXXXXX);
my $pairs = join ',', map {
	my $row = $_;
	map { "('$modes[$row]Lock', '$modes[$_]Lock')" }
	  grep { substr($conflicts[$row], $_, 1) eq 'X' } 0 .. $#modes
} 0 .. $#modes;

my $node = start_node('graphs', '');
my $monitor = session(
	$node, qq{
	CREATE TABLE t0 (); CREATE TABLE t1 (); CREATE TABLE t2 (); CREATE TABLE t3 ();
	CREATE VIEW conflict (wanted, held) AS VALUES $pairs;
	CREATE VIEW edge AS TABLE contention.lock_waits;
	CREATE VIEW tree AS SELECT * FROM contention.lock_tree() WITH ORDINALITY;
	CREATE VIEW core AS
		SELECT pid, unnest(pg_blocking_pids(pid)) AS blocker_pid FROM pg_locks WHERE NOT granted;
	CREATE VIEW hard AS
		SELECT DISTINCT w.pid, h.pid AS blocker_pid
		FROM pg_locks w JOIN pg_locks h USING (relation) JOIN conflict ON (wanted, held) = (w.mode, h.mode)
		WHERE NOT w.granted AND h.granted AND w.pid <> h.pid;
	CREATE VIEW soft AS TABLE core EXCEPT TABLE hard;
	CREATE RECURSIVE VIEW behind (pid, blocker_pid) AS
		SELECT pid, blocker_pid FROM edge
		UNION SELECT b.pid, e.blocker_pid FROM behind b JOIN edge e ON e.pid = b.blocker_pid;
	SET jit = off});

# Each of these returns the rows that are wrong.
my %faults = (
	'a blocker that core does not know' =>
	  'SELECT pid, blocker_pid FROM edge EXCEPT ALL SELECT DISTINCT * FROM core',
	'a missing waiter' => 'SELECT pid FROM core EXCEPT SELECT pid FROM edge',
	'a wrong set of holders' => q{
		SELECT * FROM hard
		FULL JOIN (SELECT pid, blocker_pid FROM edge WHERE blocker_reason = 'holds') e USING (pid, blocker_pid)
		WHERE hard.pid IS NULL OR e.pid IS NULL},
	'a mode that does not conflict' =>
	  'SELECT mode, blocker_mode FROM edge EXCEPT TABLE conflict',
	'not one waiter ahead' => q{
		SELECT pid FROM soft WHERE pid NOT IN (SELECT pid FROM hard WHERE blocker_pid IN (SELECT pid FROM core))
		EXCEPT SELECT pid FROM edge WHERE blocker_reason = 'queued_ahead' GROUP BY pid HAVING count(*) = 1},
	'a waiter ahead that is not the nearest' => q{
		WITH s AS MATERIALIZED (TABLE soft)
		SELECT e.pid FROM edge e JOIN s other USING (pid)
		JOIN s between_them ON (between_them.pid, between_them.blocker_pid) = (other.blocker_pid, e.blocker_pid)
		WHERE e.blocker_reason = 'queued_ahead'},
	'a session that is not in the tree once' => q{
		SELECT * FROM (SELECT pid FROM edge UNION SELECT blocker_pid FROM edge) e
		FULL JOIN (SELECT pid, count(*) FROM tree GROUP BY pid) t USING (pid)
		WHERE e.pid IS NULL OR count IS DISTINCT FROM 1},
	'a parent that is no blocker' => q{
		WITH t AS MATERIALIZED (TABLE tree)
		SELECT pid, (SELECT p.pid FROM t p WHERE p.ordinality < t.ordinality AND p.depth = t.depth - 1
					 AND p.root_pid = t.root_pid ORDER BY p.ordinality DESC LIMIT 1)
		FROM t WHERE depth > 0 EXCEPT TABLE core},
	'a wrong count of waiters' => q{
		SELECT pid, waiters FROM tree WHERE waiters > 0
		EXCEPT SELECT blocker_pid, count(*) FROM behind WHERE pid <> blocker_pid GROUP BY 1},
	'a root that differs between the views' => q{
		SELECT pid, root_pid FROM edge EXCEPT SELECT pid, root_pid FROM tree},
	'a root that blockers lacks' => q{
		SELECT root_pid FROM edge EXCEPT SELECT pid FROM contention.blockers},
	'a count of waiters left out' => q{
		SELECT blocker_pid FROM edge EXCEPT SELECT pid FROM tree WHERE waiters > 0}
);

my @sessions = map { session($node, 'SELECT') } 1 .. 10;
my (%found, %seen);

# Weak locks first, so that many sessions hold something when they block.
sub stage_graph
{
	my $tables = 1 + int rand 4;

	$_->query('BEGIN') for @sessions;
	for my $turn (0 .. 2)
	{
		for my $session (grep { !$_->busy } shuffle @sessions)
		{
			my $mode = $modes[ rand($turn == 0 ? 3 : @modes) ] =~ s/\B([A-Z])/ $1/gr;
			my $table = 't' . int rand $tables;

			$session->finish
			  if $session->block($monitor, "LOCK $table IN $mode MODE") eq 'no wait';
		}
	}
	return;
}

sub clear_graph
{
	$monitor->query(
		'SELECT pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted');
	$_->query('ROLLBACK') for grep { !$_->busy } @sessions;
	for my $session (grep { $_->busy } @sessions)
	{
		$session->finish;
		$session->query('ROLLBACK');
	}
	return;
}

for my $round (1 .. $ROUNDS)
{
	stage_graph();
	for my $fault (keys %faults)
	{
		my $rows = $monitor->query($faults{$fault});

		$found{$fault} .= "round $round: $rows\n" if $rows ne '';
	}
	$seen{$_}++
	  for split /\n/,
	  $monitor->query(
		'SELECT blocker_reason FROM edge UNION ALL SELECT left(advice, 5) FROM tree');
	clear_graph();
}

is($found{$_}, undef, "never $_") for sort keys %faults;
cmp_ok($seen{$_} // 0, '>', 0, "the graphs had \"$_\"")
  for 'holds', 'queued_ahead', 'cycle';

$node->stop;
done_testing();
