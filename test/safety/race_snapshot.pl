# Stop a backend in each window of reusing a snapshot without ProcArrayLock.
use strict;
use warnings FATAL => 'all';

use Config;
use LockSession;
use PostgreSQL::Test::Cluster;
use SafetyNodes qw(new_node log_is_clean);
use Test::More;

plan skip_all => '32-bit builds always take the lock' if $Config{ptrsize} < 8;

my $CHECKED = 'snapshot-reuse-after-first-check';
my $ON_TRIAL = 'snapshot-reuse-on-trial';

# The row, unless the reader advertises an xmin that is not its snapshot's.  This is run
# with EXECUTE, which unlike a plain query reads with the first snapshot that it takes.
my $READ = q{SELECT n FROM t, pg_stat_get_activity(pg_backend_pid())
             WHERE backend_xmin = pg_snapshot_xmin(pg_current_snapshot())::xid};

my $primary = new_node('primary');
$primary->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = 'pg_contention'
autovacuum = off
max_standby_streaming_delay = 0
});
$primary->start;

my $admin = LockSession->new($primary);
$admin->query(
	q{CREATE EXTENSION injection_points; CREATE EXTENSION pg_contention;
	  CREATE TABLE t AS SELECT 0 AS n; CREATE TABLE other AS SELECT 0 AS n;
	  CREATE TABLE parent (n int) PARTITION BY LIST (n); CREATE TABLE child PARTITION OF parent FOR VALUES IN (1)});

# Pruning a catalog would make the observers wait for a stopped trial too.
$admin->query('VACUUM');
$primary->backup('base');

sub reach
{
	my ($observer, $session, $point) = @_;

	$observer->settle('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session->pid, $point) eq $point
	  or die "the reader did not stop at $point";
	return;
}

sub release
{
	my ($observer, $point) = @_;

	return $observer->query("SELECT injection_points_detach('$point'), injection_points_wakeup('$point')");
}

# A session in REPEATABLE READ that is about to reuse its last snapshot, and will stop at @points.
sub stopped_reader
{
	my ($node, $observer, @points) = @_;
	my $reader = LockSession->new($node);

	# Attach last, since each statement takes snapshots.
	$reader->query("SELECT injection_points_set_local(); PREPARE read AS $READ; EXECUTE read");
	$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT '
		  . join(', ', map { "injection_points_attach('$_', 'wait')" } @points));
	$reader->submit('COMMIT AND CHAIN; EXECUTE read');
	reach($observer, $reader, $points[0]);
	return $reader;
}

sub change_and_vacuum { return $admin->query('UPDATE t SET n = n + 1 RETURNING n; VACUUM (TRUNCATE off) t'); }

subtest 'an unchanged snapshot takes no lock' => sub {
	my $session = LockSession->new($primary);
	my $acquired = q{SELECT shared_acquires FROM contention.lwlock_stats WHERE name = 'ProcArray'};
	my %locks;

	for my $setting (qw(on off))
	{
		my $before = $session->query("SET lockless_snapshots = $setting; $acquired");
		$locks{$setting} = $session->query("TABLE t \\g /dev/null\n" x 200 . $acquired) - $before;
	}
	cmp_ok($locks{on}, '<', 20, 'by default');
	cmp_ok($locks{off}, '>=', 200, 'unless the setting is off');
};

for my $point ($CHECKED, $ON_TRIAL)
{
	subtest "a commit at $point" => sub {
		my $reader = stopped_reader($primary, $admin, $point);

		# Vacuum would wait for a trial; see below.
		my $newest = $point eq $CHECKED ? change_and_vacuum() : $admin->query('UPDATE t SET n = n + 1 RETURNING n');

		release($admin, $point);
		is($reader->finish, 'ok', 'the reader goes on');
		is($reader->output, $newest, 'and sees the commit, without holding vacuum back');
	};
}

subtest 'a snapshot that passed its trial' => sub {
	my $reader = stopped_reader($primary, $admin, $ON_TRIAL);

	release($admin, $ON_TRIAL);
	$reader->finish;
	my $seen = $reader->output;
	is(change_and_vacuum(), $seen + 1, 'saw the latest row');
	is($reader->query('TABLE t'), $seen, 'and keeps it from vacuum');
};

subtest 'a commit while the reader has an xmin already' => sub {
	my $reader = LockSession->new($primary);

	$reader->query('SELECT injection_points_set_local(); PREPARE read AS TABLE t; EXECUTE read');
	$reader->query("BEGIN; DECLARE c CURSOR FOR SELECT 1; SELECT injection_points_attach('$CHECKED', 'wait')");
	$reader->submit('EXECUTE read');
	reach($admin, $reader, $CHECKED);
	my $newest = change_and_vacuum();
	release($admin, $CHECKED);
	$reader->finish;
	is($reader->output, $newest, 'is seen');
};

# Take a reader from its first check to its trial, with an xmin that $outdate makes stale in between.
sub reader_with_stale_xmin
{
	my ($node, $observer, $outdate) = @_;
	my $reader = stopped_reader($node, $observer, $CHECKED, $ON_TRIAL);

	$outdate->();
	release($observer, $CHECKED);
	reach($observer, $reader, $ON_TRIAL);
	return $reader;
}

# Wait until the process that $which selects has met the trial, or has gone on to do $otherwise.
sub reaction
{
	my ($observer, $which, $otherwise) = @_;
	my $event;

	LockSession::wait_until(
		'a scan of xmins',
		sub {
			$event = $observer->query("SELECT wait_event FROM pg_stat_activity WHERE $which");
			return $event eq 'SpinDelay' || $otherwise->($event);
		});
	return $event;
}

# It waits for older snapshots as CREATE INDEX CONCURRENTLY does, but computes no horizon first.
subtest 'DETACH PARTITION FINALIZE beside a stale xmin on trial' => sub {
	my $detacher = LockSession->new($primary);

	$admin->query('BEGIN; TABLE parent');
	$detacher->block($admin, 'ALTER TABLE parent DETACH PARTITION child CONCURRENTLY');
	$admin->query('SELECT pg_cancel_backend(' . $detacher->pid . ')');
	$detacher->finish;
	$admin->query('COMMIT; VACUUM pg_class, pg_inherits');

	my $reader = reader_with_stale_xmin($primary, $admin, sub { $admin->query('SELECT pg_current_xact_id()') });
	$detacher->submit('ALTER TABLE parent DETACH PARTITION child FINALIZE');
	is(reaction($admin, 'pid = ' . $detacher->pid, sub { $_[0] eq 'virtualxid' || $detacher->poll(0.002) }),
		'SpinDelay', 'waits for the trial, not for the transaction');
	release($admin, $ON_TRIAL);
	is($reader->finish, 'ok', 'the reader goes on');
	$reader->query('COMMIT');
	is($detacher->finish, 'ok', 'and the partition is detached');
};

subtest 'a horizon beside a stale xmin on trial' => sub {
	my $vacuum = LockSession->new($primary);
	my $reader = reader_with_stale_xmin($primary, $admin, \&change_and_vacuum);

	$vacuum->submit('VACUUM (TRUNCATE off) other');
	is(reaction($admin, 'pid = ' . $vacuum->pid, sub { $vacuum->poll(0.002) }),
		'SpinDelay', 'waits for the trial, and so does not move backwards');
	release($admin, $ON_TRIAL);
	is($_->finish, 'ok', 'then both go on') for $reader, $vacuum;
};

subtest 'a horizon beside a current xmin on trial' => sub {
	my $writer = LockSession->new($primary);

	$writer->query('BEGIN; SELECT pg_current_xact_id()');
	change_and_vacuum();
	my $reader = stopped_reader($primary, $admin, $ON_TRIAL);
	is($admin->attempt('VACUUM (TRUNCATE off) other'), 'ok', 'does not wait');
	release($admin, $ON_TRIAL);
	$reader->finish;
	$writer->query('COMMIT');
};

# Its next snapshot is built under the lock, and is then outdated.
subtest 'an error during a trial' => sub {
	my $vacuum = LockSession->new($primary);
	my $reader = stopped_reader($primary, $admin, $ON_TRIAL);

	$admin->query("SELECT injection_points_detach('$ON_TRIAL'), pg_cancel_backend(" . $reader->pid . ')');
	is($reader->finish, '57014', 'ends the statement');
	$reader->query('ROLLBACK; SET lockless_snapshots = off; BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t');
	$admin->query('SELECT pg_current_xact_id()');
	$vacuum->submit('VACUUM (TRUNCATE off) other');
	isnt(reaction($admin, 'pid = ' . $vacuum->pid, sub { $vacuum->poll(0.002) }), 'SpinDelay', 'and the trial');
	$reader->query('SET lockless_snapshots = on; COMMIT; TABLE t');
	$vacuum->finish;
};

subtest 'an exit during a trial' => sub {
	my $vacuum = LockSession->new($primary);
	my $reader = reader_with_stale_xmin($primary, $admin, \&change_and_vacuum);

	$vacuum->submit('VACUUM (TRUNCATE off) other');
	reaction($admin, 'pid = ' . $vacuum->pid, sub { 0 });
	$admin->query("SELECT injection_points_detach('$ON_TRIAL'), pg_terminate_backend(" . $reader->pid . ')');
	is($vacuum->finish, 'ok', 'ends the wait for it');
};

subtest 'a recovery conflict with a stale xmin on trial' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$standby->init_from_backup($primary, 'base', has_streaming => 1);
	$standby->start;
	$primary->wait_for_replay_catchup($standby);

	my $observer = LockSession->new($standby);
	my $newest;
	my $reader = reader_with_stale_xmin(
		$standby, $observer,
		sub {
			$newest = $admin->query('WITH u AS (UPDATE other SET n = n + 1) UPDATE t SET n = n + 1 RETURNING n');
			$primary->wait_for_replay_catchup($standby);
		});

	# Flush vacuum's records without a commit, whose replay would have to wait its turn.
	# The reader does not read this table, so it cannot be cancelled for having the page pinned.
	$admin->query('VACUUM (TRUNCATE off) other; SELECT pg_switch_wal()');
	is(reaction($observer, q{backend_type = 'startup'}, sub { $reader->poll(0.002) }),
		'SpinDelay', 'replay waits for the trial');
	release($observer, $ON_TRIAL);
	is($reader->finish, 'ok', 'cancels nobody');
	is($reader->output, $newest, 'and the reader sees the commit');
	$primary->wait_for_replay_catchup($standby);
	is($reader->query('TABLE t'), $newest, 'also once replay has gone on');

	$standby->stop;
	log_is_clean($standby);
};

$primary->stop;
log_is_clean($primary);
done_testing();
