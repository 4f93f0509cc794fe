# Stop a process inside each window of the fast-path and vxid protocols.
use strict;
use warnings FATAL => 'all';

use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SafetyNodes qw(new_node install_probe log_is_clean);
use Test::More;

my $node = new_node('fastlock');
$node->append_conf('postgresql.conf', 'autovacuum = off');
$node->start;
install_probe($node, 'postgres');

my $admin = LockSession->new($node);
$admin->query('CREATE EXTENSION injection_points');
my ($before, $t, $after) = map {
	$admin->query("CREATE TABLE $_ (); SELECT '$_'::regclass::oid")
} qw(before t after);

sub session
{
	my $session = LockSession->new($node);

	$session->query('SELECT injection_points_set_local()');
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

# A session's locks on one table, and where they are.
sub locks
{
	my ($session, $table) = @_;

	return $admin->query(
		sprintf q{SELECT string_agg(mode || CASE WHEN fastpath THEN ' fast'
		            WHEN granted THEN ' main' ELSE ' waiting' END, ', ' ORDER BY mode)
		          FROM pg_locks WHERE pid = %d AND relation = %d},
		$session->pid, $table // $t);
}

sub vxid_of
{
	return $_[0]->query(
		q{SELECT replace(virtualxid, '/', ', ') FROM pg_locks
		  WHERE pid = pg_backend_pid() AND locktype = 'virtualxid'});
}

# Do the statements pass an injection point?
sub passes
{
	my ($session, $point, $sql) = @_;

	$session->query("SELECT injection_points_attach('$point', 'notice')");
	my $output = $session->query($sql);
	$admin->query("SELECT injection_points_detach('$point')");
	return $output =~ /notice triggered/ ? 1 : 0;
}

# Does a session use fpInfoLock to enter its own gate?
sub takes_lwlock
{
	return passes($_[0], 'fastlock-owner-locks', "SELECT probe_lock($after, 1, false, false)");
}

my ($weak, $strong, $third) = map { session() } 1 .. 3;
my $WEAK = 'BEGIN; LOCK t IN ROW EXCLUSIVE MODE';
my $STRONG = 'BEGIN; LOCK t IN SHARE MODE';

# Run a scenario, end its transactions, and check that it left nothing behind.
sub race
{
	my ($name, $scenario) = @_;

	return subtest $name => sub {
		$scenario->();
		$_->query('ROLLBACK') for $weak, $strong, $third;
		is( $admin->query(
				qq{SELECT probe_strong_total(), count(*) FROM pg_locks
				   WHERE relation = $t OR NOT fastpath}),
			'0|0',
			'no strong count and no lock is left');
		ok(!takes_lwlock($weak), 'no visitor is left');
	};
}

race 'a strong lock comes between the announcement and the gate' => sub {
	stop_at($weak, 'fastlock-announced', $WEAK);
	$strong->query($STRONG);
	$third->query($STRONG);
	is(locks($weak), '', 'an announcement is not a lock for anyone to move');
	wake('fastlock-announced');
	await_event($weak, 'relation');
	$_->query('COMMIT') for $strong, $third;
	is($weak->finish, 'ok', 'the weak locker goes next');
};

race 'a strong lock comes after the counter was checked' => sub {
	stop_at($weak, 'fastlock-granting', $WEAK);
	start_waiting($strong, $STRONG, 'LockFastPath');
	wake('fastlock-granting');
	$weak->finish;
	await_event($strong, 'relation');
	is(locks($weak), 'RowExclusiveLock main', 'the late grant was moved');
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the strong locker goes next');
};

race 'a search for lockers comes after the counter was checked' => sub {
	stop_at($weak, 'fastlock-granting', $WEAK);
	start_waiting($strong, "SELECT probe_wait_for_lockers($t, 5)", 'LockFastPath');
	wake('fastlock-granting');
	$weak->finish;
	await_event($strong, 'virtualxid');
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the search ends with the holder');
};

race 'a strong lock comes in the middle of a plan' => sub {
	$admin->query(
		q{CREATE TABLE parent (); ALTER TABLE before INHERIT parent;
		  ALTER TABLE t INHERIT parent; ALTER TABLE after INHERIT parent});
	$weak->query('PREPARE p AS SELECT FROM parent, parent again; EXECUTE p; BEGIN');
	stop_at($weak, 'fastlock-batch-announced', 'EXECUTE p');
	$strong->query('BEGIN; LOCK t');
	wake('fastlock-batch-announced');
	await_event($weak, 'relation');
	is( join('; ', map { locks($weak, $_) } $before, $t, $after),
		'AccessShareLock fast; AccessShareLock waiting; ',
		'it holds what comes before, and nothing after');
	$strong->query('COMMIT');
	is($weak->finish, 'ok', 'it goes on');
	is(locks($weak, $after), 'AccessShareLock fast', 'on the fast path again');
};

race 'batches can be turned off' => sub {
	$weak->query('EXECUTE p');
	ok(passes($weak, 'fastlock-batch-announced', 'EXECUTE p'), 'they are on by default');
	$weak->query('BEGIN; SET LOCAL fast_path_batches = off');
	ok(!passes($weak, 'fastlock-batch-announced', 'EXECUTE p'), 'and off when set so');
	is(locks($weak, $after), 'AccessShareLock fast', 'the locks are still taken');
};

race 'a batch meets a message whose catalog is locked' => sub {
	$admin->query('CREATE TABLE opened (i int DEFAULT 1)');
	$weak->query('EXECUTE p; BEGIN; DECLARE c CURSOR FOR SELECT FROM opened');
	stop_at($weak, 'fastlock-batch-announced', 'EXECUTE p');

	# Rebuilding the open table's cache entry reads its default.
	$admin->query('GRANT SELECT ON opened TO PUBLIC');
	$strong->query('BEGIN; LOCK pg_attrdef');
	wake('fastlock-batch-announced');
	await_event($weak, 'relation');
	is( join('; ', map { locks($weak, $_) } $before, $t, $after),
		'AccessShareLock fast; ; ',
		'it waits for the catalog holding only its first lock');
	is($strong->attempt('LOCK after'), 'ok', 'so a later table causes no deadlock');
	$strong->query('COMMIT');
	is($weak->finish, 'ok', 'it goes on');
};

race 'an owner cannot starve a visitor, nor wait for one that sleeps' => sub {
	stop_at($weak, 'fastlock-granting', $WEAK);
	start_waiting($strong, $STRONG, 'LockFastPath');
	kill 'STOP', $strong->pid;
	wake('fastlock-granting');
	is($weak->finish, 'ok', 'the owner leaves its gate');
	ok(takes_lwlock($weak), 'it enters again while the visitor sleeps, but with the LWLock');
	kill 'CONT', $strong->pid;
	await_event($strong, 'relation');
	$weak->query('COMMIT');
	is($strong->finish, 'ok', 'the visitor goes next');
};

race 'a visitor is cancelled while the owner is stuck in its gate' => sub {
	$weak->query('BEGIN');
	my $vxid = vxid_of($weak);

	stop_at($weak, 'fastlock-granting', 'LOCK t IN ROW EXCLUSIVE MODE');
	start_waiting($third, 'SELECT count(*) FROM pg_locks', 'LockFastPath');
	for my $visit (
		$STRONG,
		'SELECT count(*) FROM pg_locks',
		"SELECT probe_conflicts($t, 5)",
		"SELECT probe_vxid($vxid, true)")
	{
		start_waiting($strong, $visit, 'LockFastPath');
		$admin->query('SELECT pg_cancel_backend(' . $strong->pid . ')');
		is($strong->finish, '57014', "cancelled behind another visitor: $visit");
		$strong->query('ROLLBACK');
	}
	wake('fastlock-granting');
	is($_->finish, 'ok', 'the others go on') for $weak, $third;
};

for my $release ('COMMIT', 'ROLLBACK TO s')
{
	my $take = 'BEGIN; SAVEPOINT s; LOCK t IN ROW EXCLUSIVE MODE';

	race "$release beats the transfer" => sub {
		$weak->query($take);
		stop_at($weak, 'fastlock-freeing', $release);
		start_waiting($strong, $STRONG, 'LockFastPath');
		wake('fastlock-freeing');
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
	is($weak->finish, 'ok', 'PREPARE finds its lock moved');
	await_event($strong, 'relation');
	$admin->query("COMMIT PREPARED 'p'");
	is($strong->finish, 'ok', 'the prepared transaction had the lock');
};

race 'PREPARE leaves a session lock on the fast path' => sub {
	$weak->query("BEGIN; SELECT probe_lock($t, 3, true, false); PREPARE TRANSACTION 'p'");
	$admin->query("COMMIT PREPARED 'p'");
	is(locks($weak), 'RowExclusiveLock fast', 'the session still has it');
	is($weak->query("SELECT probe_unlock($t, 3, true)"), 't', 'and can release it');
};

race 'a strong locker fails with an area seized' => sub {
	$weak->query($WEAK);
	$strong->query("SELECT injection_points_attach('fastlock-seized', 'error')");
	is($strong->attempt($STRONG), 'XX000', 'it fails');
	$admin->query("SELECT injection_points_detach('fastlock-seized')");
	$weak->query('LOCK t IN ROW SHARE MODE');
	is(locks($weak), 'RowExclusiveLock fast, RowShareLock fast', 'the fast path is open');
};

race 'a strong locker is cancelled in the middle of its transfer' => sub {
	$weak->query($WEAK);
	stop_at($strong, 'fastlock-seized', $STRONG);
	$admin->query('SELECT pg_cancel_backend(' . $strong->pid . ')');
	wake('fastlock-seized');
	is($strong->finish, '57014', 'it is cancelled');
	$third->query($WEAK);
	is(locks($weak) . '; ' . locks($third),
		'RowExclusiveLock main; RowExclusiveLock fast',
		'the old lock is kept and the fast path is open');
};

race 'a process takes a lock while it is being found idle' => sub {
	my $sweeps = "SELECT probe_lock($before, 5, true, false), probe_unlock($before, 5, true)
	              FROM generate_series(1, 300)";

	$strong->query($sweeps);    # unlists everyone who is idle
	$weak->query("SELECT probe_lock($t, 1, false, false)");
	stop_at($strong, 'fastlock-before-unlist', $sweeps);
	$weak->query($WEAK);
	wake('fastlock-before-unlist');
	$strong->finish;
	is($strong->attempt("$STRONG NOWAIT"), '55P03', 'its lock is found');
};

# Connect until a session gets the given PGPROC; they are reused in turn.
sub successor_of
{
	my ($number) = @_;
	my $session;

	LockSession::wait_until(
		'the reuse of a PGPROC',
		sub {
			$session = session();
			vxid_of($session) =~ /^$number,/;
		});
	return $session;
}

sub disconnect
{
	my ($session) = @_;
	my $pid = $session->pid;

	$session->quit;
	return $admin->settle("SELECT count(*) FROM pg_stat_activity WHERE pid = $pid", 0);
}

race 'the holder exits and its PGPROC is reused' => sub {
	my $holder = session();

	$holder->query($WEAK);
	my $vxid = vxid_of($holder);
	stop_at($strong, 'fastlock-before-seize', $STRONG);
	stop_at($third, 'vxid-before-seize', "SELECT probe_vxid($vxid, true)");
	disconnect($holder);

	my $successor = successor_of($vxid =~ /^(\d+)/);
	$successor->query('BEGIN; LOCK after IN ROW EXCLUSIVE MODE');
	wake($_) for 'fastlock-before-seize', 'vxid-before-seize';
	is($_->finish, 'ok', 'nobody waits for the successor') for $strong, $third;
	is(locks($successor, $after), 'RowExclusiveLock fast', 'its lock is left alone');
	$successor->query('COMMIT');
};

race 'a transaction ends, and another begins, before its vxid is moved' => sub {
	$weak->query('BEGIN');
	stop_at($strong, 'vxid-before-seize', 'SELECT probe_vxid(' . vxid_of($weak) . ', true)');
	$weak->query('COMMIT; BEGIN');
	wake('vxid-before-seize');
	is($strong->finish, 'ok', 'the waiter does not wait for the new one');
};

race 'a vxid is moved as its transaction ends' => sub {
	$weak->query('BEGIN');
	stop_at($strong, 'vxid-seized', 'SELECT probe_vxid(' . vxid_of($weak) . ', true)');
	start_waiting($weak, 'COMMIT', 'LockFastPath');
	wake('vxid-seized');
	is($_->finish, 'ok', 'both go on') for $weak, $strong;
};

race 'a transaction is prepared before its vxid is moved' => sub {
	$weak->query('BEGIN');
	stop_at($strong, 'vxid-before-seize', 'SELECT probe_vxid(' . vxid_of($weak) . ', true)');
	$weak->query("PREPARE TRANSACTION 'p'");
	wake('vxid-before-seize');
	await_event($strong, 'transactionid');
	$admin->query("COMMIT PREPARED 'p'");
	is($strong->finish, 'ok', 'the wait ends with the prepared transaction');
};

# Fill the main table with session locks: first its LOCKs, then its PROCLOCKs.
sub fill_lock_table
{
	my @hogs;

	LockSession::wait_until(
		'a full lock table',
		sub {
			push @hogs, session();
			$hogs[-1]->attempt('SELECT count(pg_advisory_lock_shared(i)) FROM generate_series(1, 1000000) i');
			$admin->attempt('SELECT pg_advisory_xact_lock_shared(1)') eq '53200';
		});
	return @hogs;
}

race 'shared memory runs out half way through a transfer' => sub {
	my $keeper = session();

	$keeper->query('BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE');    # makes t's LOCK
	$_->query($WEAK) for $weak, $third;
	my @hogs = fill_lock_table();

	$hogs[0]->query('SELECT pg_advisory_unlock_shared(1)');
	is($strong->attempt($STRONG), '53200', 'the strong locker fails');
	is( join('; ', sort(locks($weak), locks($third))),
		'RowExclusiveLock fast; RowExclusiveLock main',
		'one lock was moved and one was not');
	is($admin->query('SELECT probe_strong_total()'), 0, 'its count is taken back');
	$_->query('SELECT pg_advisory_unlock_all()') for @hogs;
	$keeper->query('COMMIT');

	start_waiting($strong, "ROLLBACK; $STRONG", 'relation');
	is($admin->query('SELECT cardinality(pg_blocking_pids(' . $strong->pid . '))'),
		2, 'both still block it');
	$_->query('COMMIT') for $weak, $third;
	$strong->finish;
};

race 'shared memory runs out half way through PREPARE' => sub {
	$weak->query(
		'BEGIN; SELECT pg_current_xact_id(); LOCK before IN SHARE MODE;
		 LOCK t IN ROW EXCLUSIVE MODE; LOCK after IN SHARE MODE');
	$third->query('BEGIN');
	my $vxid = vxid_of($third);
	my @hogs = fill_lock_table();

	is($strong->attempt("SELECT probe_vxid($vxid, true)"), '53200', 'a vxid cannot be moved');
	is($weak->attempt("PREPARE TRANSACTION 'p'"), '53200', 'PREPARE fails');
	$_->query('SELECT pg_advisory_unlock_all()') for @hogs;
};

$_->quit for $admin, $weak, $strong, $third;
$node->stop;
log_is_clean($node);
done_testing();
