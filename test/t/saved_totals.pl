# Totals outlast a clean restart of the same server, and nothing else.
use strict;
use warnings FATAL => 'all';

use File::Copy;
use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;

my $db = StatsNode->new('saved', '', allows_streaming => 1);
my $node = $db->node;
my $file = $node->data_dir . '/pg_stat/pg_contention.stat';
my $waits = 'SELECT coalesce(sum(waits), 0) FROM contention.lock_stats';

sub stage_waits
{
	my ($server, @keys) = @_;
	my ($holder, $waiter) = map { $server->session } 1 .. 2;
	my $before = $server->query($waits);

	$server->stage($holder, $_, $waiter, $_) for map { "SELECT pg_advisory_xact_lock($_)" } @keys;
	$server->settle($waits, $before + @keys);
	return;
}

# Start the stopped server.  Returns what it logged meanwhile.
sub start
{
	my $offset = -s $node->logfile;

	$node->start;
	$db->reconnect;
	return slurp_file($node->logfile, $offset);
}

subtest 'a clean restart' => sub {
	my @totals = (
		'TABLE lock_stats ORDER BY 1, 2',
		'TABLE object_stats ORDER BY object',
		'SELECT queryid, lock_waits, lock_wait_time, stats_since FROM statement_stats WHERE lock_waits > 0',
		"SELECT * FROM wait_histogram WHERE wait_type = 'Lock' ORDER BY 2, 3",
		'SELECT sum(lock_waits) FROM backend_stats',
		'SELECT stats_reset FROM info');
	my $lwlocks = "SELECT sum(shared_acquires) FROM lwlock_stats WHERE name = 'BufferMapping'";

	$db->query('CREATE TABLE t ()');
	$db->stage($db->session, 'LOCK t', $db->session, 'TABLE t');
	$db->settle($waits, 1);
	stage_waits($db, 1 .. 14);
	my @before = map { $db->query($_) } @totals;
	my $acquires = $db->query($lwlocks);

	for my $round (1, 2)
	{
		$node->stop;
		start();
		is($db->query($totals[$_]), $before[$_], "restart $round: $totals[$_]") for keys @totals;
	}
	ok(!-e $file, 'no file is there for a base backup to copy');
	is($db->query('SELECT history_overwritten, (SELECT count(*) FROM lock_wait_history) FROM info'),
		'15|0', 'the waits that left the history are counted');
	is($db->query('SELECT count(*) = count(DISTINCT (name, instance)) FROM lwlock_stats'),
		't', 'each LWLock has one row');
	cmp_ok($db->query($lwlocks), '>', $acquires, "the server's own counters go on") if $db->exact;

	stage_waits($db, 1);
	$db->expect("SELECT waits FROM object_stats WHERE object = 'advisory 1'", 2, 'new waits are added');
};

subtest 'a lower pg_contention.max' => sub {
	$node->append_conf('postgresql.conf', 'pg_contention.max = 10');
	$node->stop;
	start();
	is($db->query('SELECT count(*), (SELECT object_dealloc FROM info) FROM object_stats'),
		'10|5', 'what does not fit is counted');
};

subtest 'reset()' => sub {
	$db->query('SELECT reset()');
	$node->stop;
	start();
	is($db->query("SELECT ($waits), sum(lock_waits), (SELECT history_overwritten FROM info) FROM backend_stats"),
		'0|0|0', 'also zeroes what came from before a restart');
};

subtest 'a copy of the stopped server' => sub {
	my $copy = PostgreSQL::Test::Cluster->new('copy');

	stage_waits($db, 1);
	$node->stop;
	$node->backup_fs_cold('cold');
	$copy->init_from_backup($node, 'cold');
	$copy->set_standby_mode;
	$copy->start;

	my $standby = StatsNode->attach($copy);
	is($standby->query($waits), 0, 'does not show the totals of its source');
	stage_waits($standby, 1, 2);
	$copy->restart;
	is($copy->safe_psql('postgres', $waits), 2, 'and keeps its own, as a standby');
	$copy->stop('immediate');
	ok(!-e $copy->data_dir . '/pg_stat/pg_contention.stat', 'but not over an immediate shutdown');
};

subtest 'files that cannot be trusted' => sub {
	my $stale = $node->basedir . '/stale';
	my $flip = sub {
		open my $handle, '+<:raw', $file or die "could not open $file: $!";
		seek $handle, $_[0], 0 or die "could not seek in $file: $!";
		print $handle "\xa5\x5a";
		close $handle;
	};

	copy($file, $stale) or die "could not copy $file: $!";
	start();
	for my $case (
		[ 'from an earlier shutdown', sub { copy($stale, $file) }, 'not written at the last shutdown' ],
		[ 'cut short', sub { truncate $file, (-s $file) - 1 }, 'damaged' ],
		[ 'with a changed byte', sub { $flip->(100) }, 'damaged' ],
		[ 'of another version', sub { $flip->(4) }, 'another version' ])
	{
		my ($name, $spoil, $reason) = @$case;

		stage_waits($db, 1);
		$node->stop;
		$spoil->();
		like(start(), qr/ignores the totals.*\n.*$reason/, "a file $name is reported");
		is($db->query($waits), 0, 'and not used');
	}
};

done_testing();
