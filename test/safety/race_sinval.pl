# Stop a process inside each window of the sinval protocol.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SinvalNode qw(start_node watched stall resume resets logged await_logged
  send_messages flood_tables flood_roles);
use Test::More;

my $node = start_node('sinval', allows_streaming => 1);
my $admin = LockSession->new($node);
$admin->query(
	q{CREATE FUNCTION f() RETURNS int IMMUTABLE RETURN 0;
	  CREATE EXTENSION injection_points;
	  CREATE ROLE regress_tenant LOGIN;
	  CREATE DATABASE neighbour OWNER regress_tenant STRATEGY file_copy});
my $tenant = LockSession->new($node, 'neighbour');
$tenant->query('SET ROLE regress_tenant');

sub await_point
{
	my ($point) = @_;

	$admin->settle(
		"SELECT count(*) FROM pg_stat_activity WHERE wait_event = '$point'",
		1) eq '1'
	  or BAIL_OUT("nobody stopped at $point");
	$admin->query("SELECT injection_points_detach('$point')");
	return;
}

sub wake { return $admin->query("SELECT injection_points_wakeup('$_[0]')"); }

# The lookup takes no lock, so the receive at the start of its transaction is
# its only chance: a later one cannot cover up for a message missed there.
sub lap_mid_copy
{
	my ($flooder, $resets) = @_;
	my $session = watched($node, 'postgres');
	my $lookup = q{SELECT to_regproc('doomed') IS NULL};

	$admin->query('CREATE FUNCTION doomed() RETURNS int RETURN 1');
	is($session->query($lookup), 'f', 'the function is cached');
	$session->query(
		q{SELECT injection_points_set_local();
		  SELECT injection_points_attach('sinval-mid-copy', 'wait')});

	# Too few messages for a catchup signal, and the first one is irrelevant.
	$admin->query('ALTER FUNCTION f COST 2; DROP FUNCTION doomed');
	$session->submit($lookup);
	await_point('sinval-mid-copy');
	flood_tables($flooder);
	wake('sinval-mid-copy');

	$session->finish;
	is($session->output, 't', 'the reader sees that it was dropped');
	is(resets($session), $resets, "resets: $resets");
	return;
}

subtest "the database's queue is lapped mid-copy" => \&lap_mid_copy,
  $admin, 1;
subtest 'the smgr and snapshot queues are lapped mid-copy' => \&lap_mid_copy,
  $tenant, 0;

# Connect, and run $changes while the backend has yet to join its database.
sub while_starting
{
	my ($changes, $sql) = @_;
	my $point = 'sinval-before-join-database';
	my $output = '';

	$admin->query("SELECT injection_points_attach('$point', 'wait')");
	my $psql = IPC::Run::start(
		[
			$node->installed_command('psql'), '-XAtq',
			'--dbname' => $node->connstr('postgres'),
			'--username' => 'regress_tenant',
			'--command' => $sql
		],
		'>&' => \$output,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	await_point($point);
	$changes->();
	wake($point);
	$psql->finish;
	chomp $output;
	return $output;
}

subtest 'a backend that has no database yet' => sub {
	is( while_starting(
			sub {
				$admin->query(
					'CREATE VIEW early AS SELECT 42; VACUUM FULL pg_class');
			},
			'SELECT to_regclass($$early$$)'),
		'early',
		'copes with a catalog rewrite whose messages it never gets');

	my $is_super = q{SELECT has_table_privilege('pg_authid', 'DELETE')};
	is( while_starting(
			sub { $admin->query('ALTER ROLE regress_tenant SUPERUSER') },
			$is_super),
		't',
		'receives messages about shared catalogs');
	is( while_starting(
			sub {
				$admin->query('ALTER ROLE regress_tenant NOSUPERUSER');
				flood_roles($admin);
			},
			$is_super),
		'f',
		'and is reset if it loses them');
};

subtest 'a name lookup that is reset while it waits for its lock' => sub {
	my $session = watched($node, 'postgres');

	$admin->query(
		q{CREATE TABLE live AS SELECT 'old'; CREATE TABLE staged AS SELECT 'new'}
	);
	$session->query('TABLE live');
	$admin->query(
		'BEGIN; ALTER TABLE live RENAME TO retired; ALTER TABLE staged RENAME TO live'
	);
	$session->block($tenant, 'TABLE live');
	flood_tables($admin);
	$admin->query('COMMIT');
	$session->finish;
	is($session->output, 'new', 'starts over and finds the new table');
	ok(resets($session), 'it was reset');
};

# The assertions forbid allocating memory in a critical section.
subtest 'inplace updates reuse pages and signal in a critical section' => sub {
	my $session = watched($node, 'postgres');

	$admin->query('CREATE TABLE growing (a int)');
	$session->query('TABLE growing');
	stall($session, $admin);
	$admin->query('INSERT INTO growing VALUES (1); VACUUM growing;' x 60);
	resume($session, $admin);
	like($session->query('EXPLAIN TABLE growing'),
		qr/rows=60 /, 'the reader sees the last row count');
	is(resets($session), 1, 'it was lapped');
};

subtest "another session's temporary table" => sub {
	my $session = watched($node, 'postgres');
	my $name = $admin->query(
		q{CREATE TEMP TABLE scratch ();
		  SELECT pg_my_temp_schema()::regnamespace || '.scratch'});
	my $exists = "SELECT to_regclass('$name') IS NOT NULL";

	is($session->query($exists), 't', 'can be cached');
	$admin->query('DROP TABLE scratch');
	is($session->query($exists), 'f', 'and its drop arrives');
};

subtest 'the pool of pages runs out' => sub {
	my $quiet = watched($node, 'postgres');
	my $define = 'CREATE OR REPLACE FUNCTION f() RETURNS int IMMUTABLE RETURN';
	my @busy;

	for my $n (1 .. 14)
	{
		$admin->query("CREATE DATABASE busy$n STRATEGY file_copy");
		my $writer = LockSession->new($node, "busy$n");
		$writer->query("$define 0");
		push @busy, [ watched($node, "busy$n"), $writer ];
	}
	for ([ $quiet, $admin ], @busy)
	{
		$_->[0]->query('SELECT f()');
		stall(@$_);
	}

	# Each of fourteen backlogs would fit its queue; the pool holds twelve.
	$admin->query("$define 1");
	$_->[1]->query("$define 1;" . 'ALTER FUNCTION f COST 2;' x 59) for @busy;
	resume(@$_) for [ $quiet, $admin ], @busy;

	is(scalar(grep { $_->[0]->query('SELECT f()') eq '1' } @busy),
		14, 'every busy database sees its DDL');
	my $reset = grep { resets($_->[0]) } @busy;
	ok($reset >= 1 && $reset <= 3, "only $reset of them had to give way");
	is($quiet->query('SELECT f()'), 1, 'the quiet database sees its DDL');
	is(resets($quiet), 0, 'and kept its messages');

	# Their queues go to other databases, and start in the middle of a page.
	@busy = ();
	$admin->query("DROP DATABASE busy$_") for 2 .. 14;
	my @pair = map { watched($node, 'busy1') } 1 .. 2;
	for my $version (2 .. 4)
	{
		$pair[0]->query("$define $version");
		is($pair[1]->query('SELECT f()'), $version, 'a reused queue works');
	}
	is(resets($pair[1]), 0, 'without a reset');
};

subtest 'a reused slot continues its local transaction IDs' => sub {
	my (%last, $reused);

	# The free list is a queue, so it takes a lap to get a slot again.
	for (1 .. 200)
	{
		my ($slot, $lxid) = split m{/},
		  $node->safe_psql('postgres',
			'SELECT virtualxid FROM pg_locks WHERE pid = pg_backend_pid() AND virtualxid IS NOT NULL'
		  );
		if (defined $last{$slot})
		{
			$reused = $lxid > $last{$slot};
			last;
		}
		$last{$slot} = $lxid;
	}
	ok($reused, 'no virtual transaction ID is repeated');
};

subtest 'the startup process sends to a standby' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	# Pruning on the primary would cancel the stalled session.
	my $no_pruning = LockSession->new($node);
	$no_pruning->query('BEGIN; SELECT pg_current_xact_id()');

	$admin->query('DROP DATABASE busy1');
	$node->backup('base');
	$standby->init_from_backup($node, 'base', has_streaming => 1);
	$standby->start;
	$node->wait_for_replay_catchup($standby);
	my $keeper = LockSession->new($standby);
	my $session = watched($standby, 'postgres');

	for ([ 'a database without sessions', $tenant, 0 ],
		[ 'its own database', $admin, 1 ])
	{
		my ($where, $flooder, $resets) = @$_;
		my $version = $session->query('SELECT f()') + 1;

		stall($session, $keeper);
		$admin->query(
			"CREATE OR REPLACE FUNCTION f() RETURNS int IMMUTABLE RETURN $version"
		);
		flood_tables($flooder);
		$node->wait_for_replay_catchup($standby);
		resume($session, $keeper);
		is($session->query('SELECT f()'),
			$version, "DDL arrives past a flood in $where");
		is(resets($session), $resets, "resets: $resets");
	}
};

# The injection point makes each catchup count as an hour of CPU time.  2,400
# messages wake a reader and leave it within the window, and the cost is judged
# over no less than half a second.
subtest 'waking that keeps up, at too high a cost' => sub {
	$node->append_conf('postgresql.conf',
		"sinval_queue_size = 32768\nsinval_catchup_timeout = 1ms");
	$node->restart;
	my $sender = LockSession->new($node);
	my $idle = watched($node, 'postgres');
	my $answer = sub {
		my $before = logged($idle, 'sinval catchup ');

		send_messages($sender, 2400);
		await_logged($idle, 'sinval catchup ', $before);
		return logged($idle, 'catchup declined') ? 'dozes' : 'reads';
	};

	$sender->query(q{SELECT injection_points_attach('sinval-costly-waking', 'notice')});
	is($answer->(), 'reads', 'the first wake-up only starts the count');

	$idle->query('SELECT pg_sleep(0.5)');
	is($answer->(), 'reads', 'a query starts it again');

	$sender->query('SELECT pg_sleep(0.5)');
	is($answer->(), 'dozes', 'a session that has stayed idle dozes');
};

done_testing();
