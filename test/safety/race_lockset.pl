# Stop a process inside each window of the lock sets' protocol, and check what
# others see of the locks in a set.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SafetyNodes qw(new_node install_probe log_is_clean);
use Test::More;

# The pool has room for one plan over a wide table, and for the small ones.
my $node = new_node('lockset');
$node->append_conf(
	'postgresql.conf', q{
autovacuum = off
fast_path_set_threshold = 1
fast_path_set_memory = 2kB
max_standby_streaming_delay = 0
});
$node->start;
install_probe($node, 'postgres');

my $admin = LockSession->new($node);
$admin->query(
	q{CREATE EXTENSION injection_points; CREATE TABLE parent (i int);
	  CREATE TABLE opened (i int DEFAULT 1); CREATE TABLE other ();
	  CREATE TABLE wide1 (); CREATE TABLE wide2 ();
	  DO $$ BEGIN FOR i IN 0 .. 199 LOOP
		EXECUTE format('CREATE TABLE child_%s () INHERITS (wide%s)', i, i % 2 + 1);
	  END LOOP; END $$});
my ($before, $t, $after) = map {
	$admin->query("CREATE TABLE $_ () INHERITS (parent); SELECT '$_'::regclass::oid")
} qw(before t after);

# A plan uses a set from its second execution on.
my $WARM = 'EXECUTE reads; EXECUTE reads; EXECUTE writes; EXECUTE writes';

sub session
{
	my $session = LockSession->new($_[0] // $node);

	$session->query(
		q{SELECT injection_points_set_local(); PREPARE reads AS SELECT FROM parent;
		  PREPARE writes AS UPDATE parent SET i = i + 1;
		  PREPARE wide1 AS TABLE wide1; PREPARE wide2 AS TABLE wide2});
	return $session;
}

# pg_locks would wait for a process that is stopped inside a gate.
sub await_event
{
	my ($session, $event) = @_;
	my $sql = 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session->pid;

	LockSession::wait_until($event,
		sub { $admin->query($sql) eq $event || $session->poll(0.002) });
	return is($admin->output, $event, "waits at $event");
}

sub start_waiting
{
	my ($session, $sql, $event) = @_;

	$session->submit($sql);
	return await_event($session, $event);
}

sub stop_at
{
	my ($session, $point, $sql) = @_;

	$session->query("SELECT injection_points_attach('$point', 'wait')");
	start_waiting($session, $sql, $point);
	$admin->query("SELECT injection_points_detach('$point')");
	return;
}

sub wake { return $admin->query("SELECT injection_points_wakeup('$_[0]')"); }

# Where a session's locks on the three children are, in the plan's order.
sub locks
{
	return $admin->query(
		sprintf q{SELECT string_agg(relation::regclass || CASE WHEN fastpath THEN ' fast'
		            WHEN granted THEN ' main' ELSE ' waiting' END, ', ' ORDER BY relation)
		          FROM pg_locks WHERE pid = %d AND relation IN (%d, %d, %d)},
		$_[0]->pid, $before, $t, $after);
}

# How many holds on sets do the statements begin?
sub holds_begun
{
	my ($session, $sql) = @_;

	$session->query("SELECT injection_points_attach('lockset-announced', 'notice')");
	my $count = () = $session->query($sql) =~ /notice triggered/g;
	$session->query("SELECT injection_points_detach('lockset-announced')");
	return $count;
}

my ($weak, $strong, $third) = map { session() } 1 .. 3;
my $WEAK = 'BEGIN; EXECUTE writes';
my $STRONG = 'BEGIN; LOCK t IN SHARE MODE';

# Run a scenario, end its transactions, and check that it left nothing behind.
sub race
{
	my ($name, $scenario) = @_;

	return subtest $name => sub {
		$_->query($WARM) for $weak, $third;
		$scenario->();
		$_->query('ROLLBACK') for $weak, $strong, $third;
		is( $admin->query(
				qq{SELECT probe_strong_total(), count(*) FROM pg_locks
				   WHERE relation = $t OR NOT fastpath}),
			'0|0',
			'no strong count and no lock is left');
	};
}

race 'which plans use a set' => sub {
	is(holds_begun($weak, 'EXECUTE reads'), 1, 'one that is large enough');
	is(holds_begun($weak, 'BEGIN; EXECUTE reads; EXECUTE reads; COMMIT'), 1, 'once in a transaction');
	for my $setting ('fast_path_sets = off', 'fast_path_set_threshold = 6')
	{
		is(holds_begun($weak, "BEGIN; SET LOCAL $setting; EXECUTE reads; COMMIT"), 0, "none with $setting");
	}
	$weak->query('PREPARE shared AS SELECT FROM parent, pg_database; EXECUTE shared');
	is(holds_begun($weak, 'EXECUTE shared'), 0, 'none that locks a shared catalog');
};

race 'a strong lock comes between the announcement and the gate' => sub {
	stop_at($weak, 'lockset-announced', $WEAK);
	$_->query($STRONG) for $strong, $third;
	is(locks($weak), '', 'an announcement is not a lock for anyone to move');
	wake('lockset-announced');
	await_event($weak, 'relation');
	is(locks($weak), 'before fast, t waiting', 'it holds what comes before, and nothing after');
	$_->query('COMMIT') for $strong, $third;
	is($weak->finish, 'ok', 'it goes on');
	is(locks($weak), 'before fast, t main, after fast', 'with the rest of the set');
	is($strong->attempt("$STRONG NOWAIT"), '55P03', 'and keeps the lock that it waited for');
};

race 'a strong lock comes after the counters were checked' => sub {
	stop_at($weak, 'lockset-granting', $WEAK);
	start_waiting($strong, $STRONG, 'LockFastPath');
	wake('lockset-granting');
	$weak->finish;
	await_event($strong, 'relation');
	is(locks($weak), 'before fast, t main, after fast', 'the late grant was moved');
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the strong locker goes next');
};

race 'a search for lockers comes after the counters were checked' => sub {
	stop_at($weak, 'lockset-granting', $WEAK);
	start_waiting($strong, "SELECT probe_wait_for_lockers($t, 5)", 'LockFastPath');
	wake('lockset-granting');
	$weak->finish;
	await_event($strong, 'virtualxid');
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the search ends with the holder');
};

race 'an index is built between the announcement and the gate' => sub {
	$weak->query("INSERT INTO t VALUES (0); $WARM; BEGIN");
	stop_at($weak, 'lockset-announced', 'EXECUTE writes');

	# The build has scanned the table when it waits for our older snapshot.
	start_waiting($strong, 'CREATE INDEX CONCURRENTLY t_i ON t (i)', 'virtualxid');
	wake('lockset-announced');
	$weak->finish;
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the build ends');
	is($strong->query('BEGIN; SET LOCAL enable_seqscan = off; SELECT count(*) FROM t WHERE i = 3; COMMIT'),
		1, 'the index has the updated row');
	$strong->query('DROP INDEX t_i');
};

race 'a set meets a message whose catalog is locked' => sub {
	$weak->query('BEGIN; DECLARE c CURSOR FOR SELECT FROM opened');
	stop_at($weak, 'lockset-announced', 'EXECUTE reads');

	# Rebuilding the open table's cache entry reads its default.
	$admin->query('GRANT SELECT ON opened TO PUBLIC');
	$strong->query('BEGIN; LOCK pg_attrdef');
	wake('lockset-announced');
	await_event($weak, 'relation');
	is(locks($weak), '', 'it waits for the catalog without the later locks');
	is($strong->attempt('LOCK after'), 'ok', 'so they cause no deadlock');
	$strong->query('COMMIT');
	is($weak->finish, 'ok', 'it goes on');
	is(locks($weak), 'before fast, t fast, after fast', 'with the whole set');
};

race 'a lock passes from a slot to a hold while a strong locker is on its way' => sub {
	$weak->query('BEGIN; LOCK t IN ROW EXCLUSIVE MODE');
	stop_at($strong, 'fastlock-before-seize', $STRONG);
	$weak->query("EXECUTE writes; SELECT probe_unlock($t, 3, false)");
	is(locks($weak), 'before fast, t main, after fast', 'it goes to the main table');
	wake('fastlock-before-seize');
	await_event($strong, 'relation');
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the strong locker goes next');
};

for my $release ('COMMIT', 'ROLLBACK TO s')
{
	my $take = 'BEGIN; SAVEPOINT s; EXECUTE writes';

	race "$release beats the transfer" => sub {
		$weak->query($take);
		stop_at($weak, 'lockset-releasing', $release);
		start_waiting($strong, $STRONG, 'LockFastPath');
		wake('lockset-releasing');
		is($_->finish, 'ok', 'both go on') for $weak, $strong;
		is(locks($weak), '', 'the released lock was not moved');
	};

	race "the transfer beats $release" => sub {
		$weak->query($take);
		stop_at($strong, 'fastlock-seized', $STRONG);
		start_waiting($weak, $release, 'LockFastPath');
		wake('fastlock-seized');
		is($_->finish, 'ok', 'both go on') for $weak, $strong;
		is(locks($weak), '', 'the moved lock was released');
	};
}

race 'the transfer beats PREPARE' => sub {
	$weak->query($WEAK);
	stop_at($strong, 'fastlock-seized', $STRONG);
	start_waiting($weak, "PREPARE TRANSACTION 'p'", 'LockFastPath');
	wake('fastlock-seized');
	is($weak->finish, 'ok', 'PREPARE finds a lock moved');
	await_event($strong, 'relation');
	is($third->attempt('BEGIN; LOCK after NOWAIT'), '55P03', 'the others were passed on too');
	$admin->query("COMMIT PREPARED 'p'");
	is($strong->finish, 'ok', 'the prepared transaction had the lock');
};

race 'a holder keeps a strong locker waiting' => sub {
	$weak->query('BEGIN; EXECUTE reads');
	is($weak->query("SELECT probe_has_waiters($t, 1)"), 'f', 'no waiter yet');
	$strong->query("BEGIN; LOCK other; SET LOCAL deadlock_timeout = '1h'");
	start_waiting($strong, 'LOCK t', 'relation');
	is($weak->query("SELECT probe_has_waiters($t, 1)"), 't', 'the holder can tell');
	is($admin->query('SELECT unnest(pg_blocking_pids(' . $strong->pid . '))'),
		$weak->pid, 'and so can others');
	is($weak->attempt('LOCK t IN ACCESS SHARE MODE NOWAIT'), 'ok', 'it can take the lock again');
	is($weak->attempt('SET LOCAL debug_parallel_query = on; SELECT FROM after, t'),
		'ok', 'and so can its worker');
	is($weak->attempt('SET LOCAL deadlock_timeout = 1; TABLE other'), '40P01', 'a deadlock is found');
	is($strong->finish, 'ok', 'the strong locker goes on');
};

race 'a process with a hold and no slot is not taken for idle' => sub {
	$weak->query("$WEAK; SELECT probe_unlock('parent'::regclass, 3, false)");
	$strong->query(
		q{SELECT probe_lock('other'::regclass, 5, true, false), probe_unlock('other'::regclass, 5, true)
		  FROM generate_series(1, 300)});
	is($strong->attempt("$STRONG NOWAIT"), '55P03', 'its lock is found');
};

race 'a holder is terminated' => sub {
	my $holder = session();

	$holder->query("$WARM; $WEAK");
	start_waiting($strong, $STRONG, 'relation');
	$admin->query('SELECT pg_terminate_backend(' . $holder->pid . ', 180000)');
	is($strong->finish, 'ok', 'the strong locker goes on');
};

# Plan again, so as to publish at once, until the pool has made room.
sub await_set
{
	my ($session, $plan) = @_;

	return LockSession::wait_until("a set for $plan",
		sub { holds_begun($session, "DISCARD PLANS; EXECUTE $plan; EXECUTE $plan; SELECT pg_sleep(0.2)") });
}

race 'idle sets are evicted' => sub {
	await_set($weak, 'wide1');
	is(holds_begun($third, 'EXECUTE wide1; EXECUTE wide1'), 1, 'sessions share a set');

	$third->query("$WARM; $WEAK");
	$weak->query('EXECUTE reads; BEGIN');
	stop_at($weak, 'lockset-before-hold', 'EXECUTE reads');
	is(holds_begun($strong, 'EXECUTE wide2; EXECUTE wide2'), 0, 'the pool is full');
	await_set($strong, 'wide2');

	# Before anything publishes these tables again, which would repair the filter.
	is(locks($third), 'before fast, t fast, after fast', 'a set that is held stays');
	is($strong->attempt("$STRONG NOWAIT"), '55P03', 'and is found');

	wake('lockset-before-hold');
	$weak->finish;
	is(locks($weak), 'before fast, t fast, after fast', 'a plan whose set has just gone takes its locks');
	is(holds_begun($weak, 'EXECUTE reads'), 1, 'and publishes it again');
};

subtest 'replay finds the locks in a set' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$node->backup('backup');
	$standby->init_from_backup($node, 'backup', has_streaming => 1);
	$standby->start;

	my $reader = session($standby);
	is(holds_begun($reader, 'EXECUTE reads; BEGIN; EXECUTE reads'), 1, 'a standby uses sets');
	$admin->query('TRUNCATE t');
	$node->wait_for_replay_catchup($standby);
	$reader->attempt('SELECT');
	ok($standby->log_contains('User was holding a relation lock for too long'), 'the holder is ended');
	$reader->quit;
	$standby->stop;
	log_is_clean($standby);
};

$_->quit for $admin, $weak, $strong, $third;
$node->stop;
log_is_clean($node);
done_testing();
