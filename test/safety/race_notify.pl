# Stop notifying commits in each window of their protocol.
use strict;
use warnings FATAL => 'all';

use LockSession;
use NotifyOrder qw(received commits_in_wal);
use SafetyNodes qw(new_node log_is_clean);
use Test::More;

my $node = new_node('notify');
$node->append_conf('postgresql.conf', q{
autovacuum = off
max_notify_queue_pages = 64
shared_preload_libraries = 'pg_contention'
});
$node->start;

my $admin = LockSession->new($node);
$admin->query('CREATE EXTENSION injection_points; CREATE EXTENSION pg_contention; CREATE TABLE t (name text, xid xid8 DEFAULT pg_current_xact_id())');

my ($s1, $s2, $s3, $listener) = map { LockSession->new($node) } 1 .. 4;
$_->query('SELECT injection_points_set_local()') for $s1, $s2, $s3;
$listener->query('LISTEN c');

my $IN_LINE = 'NotifyCommitOrder';
my $FOR_LOCK = 'object';
my ($DOOR, $QUEUED, $FLUSHED, $FIRST, $VISIBLE) =
  map { "notify-commit-$_" } qw(at-door queued before-standby-wait before-visible visible);

sub commit_of
{
	my ($name, $first) = @_;

	return 'BEGIN; ' . ($first // '') . "; INSERT INTO t VALUES ('$name'); NOTIFY c, '$name'; COMMIT";
}

sub await_event
{
	my ($session, $event) = @_;
	my $sql = 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session->pid;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	LockSession::wait_until($event,
		sub { $admin->query($sql) eq $event || $session->poll(0.002) });
	return is($admin->output, $event, "waits at $event");
}

sub start_waiting
{
	my ($session, $sql, $event) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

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
sub cancel { return $admin->query('SELECT pg_cancel_backend(' . $_[0]->pid . ')'); }
sub visible { return $admin->query("SELECT string_agg(name, ' ' ORDER BY name) FROM t"); }
sub all_succeed { return is(join(' ', map { $_->finish } @_), join(' ', ('ok') x @_), 'the commits end'); }

# Check what the listener has got, and start afresh.
sub delivered
{
	my ($expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(join(' ', received($listener)), $expected, "delivered: $expected");
	$admin->query('SET synchronous_commit = local; DELETE FROM t');
	return;
}

# Return once the checkpointer, which tells the backends, has the new setting.
sub set_standby_names
{
	my ($names) = @_;

	$admin->query("ALTER SYSTEM SET synchronous_standby_names = '$names'; SELECT pg_reload_conf()");
	$admin->settle('SHOW synchronous_standby_names', $names);
	$admin->query('CHECKPOINT; CHECKPOINT');
	return;
}

subtest 'synchronous and asynchronous commits keep one order' => sub {
	my $lsn = $admin->query('SELECT pg_current_wal_insert_lsn()');

	# The last to commit is the first to get an XID.
	$s3->query("BEGIN; INSERT INTO t VALUES ('c')");
	stop_at($s1, $FIRST, commit_of('a'));
	start_waiting($s2, commit_of('b', 'SET LOCAL synchronous_commit = off'), $IN_LINE);
	stop_at($s3, $FLUSHED, "NOTIFY c, 'c'; COMMIT");
	is(visible(), '', 'nobody is visible before the first');
	is(join(' ', received($listener)), '', 'nor delivered');
	is($admin->attempt('CHECKPOINT'), 'ok', 'a checkpoint does not wait for the line');

	wake($FIRST);
	all_succeed($s1, $s2);
	is(visible(), 'a b', 'the first makes the sleeper visible, but not the one that is awake');
	is(join(' ', received($listener)), 'a b', 'and those two are delivered');
	wake($FLUSHED);
	all_succeed($s3);

	my %names = split /[|\n]/, $admin->query('SELECT xid, name FROM t');
	is(join(' ', map { $names{$_} // () } commits_in_wal($node, $lsn)), 'a b c', 'the WAL has that order');
	is($admin->query('SELECT sum(notify_group_commits), sum(notify_order_waits) FROM contention.backend_stats'),
		'3|1', 'the statistics count them');
	delivered('c');
};

subtest 'a wait in the line cannot be broken off' => sub {
	my $doomed = LockSession->new($node);

	stop_at($s1, $FIRST, commit_of('a'));
	start_waiting($s2, commit_of('b'), $IN_LINE);
	start_waiting($doomed, commit_of('c'), $IN_LINE);
	start_waiting($s3, "LISTEN c; NOTIFY c, 'd'", $IN_LINE);
	cancel($s2);
	$admin->query('SELECT pg_terminate_backend(' . $doomed->pid . ')');
	is(visible(), '', 'by a cancel or a termination');
	wake($FIRST);
	all_succeed($s1, $s2, $s3);
	is(join(' ', NotifyOrder::payloads($s3->output)), 'a b c d', 'a sender has its own notification when it returns');
	$s3->query('UNLISTEN *');
	delivered('a b c d');
};

subtest 'notify_group_commit = off' => sub {
	my $off = 'SET LOCAL notify_group_commit = off';

	stop_at($s1, $FLUSHED, commit_of('a'));
	start_waiting($s2, commit_of('b', $off), $IN_LINE);
	start_waiting($s3, commit_of('c'), $FOR_LOCK);
	wake($FLUSHED);
	all_succeed($s1, $s2, $s3);
	delivered('a b c');
};

subtest 'an abort after queueing' => sub {
	my $serializable = "BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE t; INSERT INTO t VALUES ('%s')";
	my $rival = LockSession->new($node);

	stop_at($s1, $FLUSHED, commit_of('a'));
	$s2->query(sprintf $serializable, 'b');
	$rival->query(sprintf $serializable, 'rival');
	stop_at($s2, $QUEUED, "NOTIFY c, 'b'; COMMIT");
	$rival->query('COMMIT');
	start_waiting($s3, commit_of('c'), $FOR_LOCK);
	wake($FLUSHED);
	all_succeed($s1);
	is(join(' ', received($listener)), 'a', 'the listener stops at its entry');
	wake($QUEUED);
	is($s2->finish, '40001', 'it fails');
	all_succeed($s3);
	delivered('c');

	stop_at($s1, $FLUSHED, commit_of('a'));
	$s2->query("SELECT injection_points_attach('$QUEUED', 'error')");
	is($s2->attempt(commit_of('b')), 'XX000', 'an abort does not wait for the line');
	$admin->query("SELECT injection_points_detach('$QUEUED')");
	start_waiting($s3, commit_of('c'), $IN_LINE);
	wake($FLUSHED);
	all_succeed($s1, $s3);
	delivered('a c');
};

subtest 'a full queue' => sub {
	my $pages = "SELECT count(pg_notify('elsewhere', rpad(i::text, 7900))) FROM generate_series(1, %d) i";

	stop_at($s1, $FLUSHED, commit_of('a'));
	is($s2->attempt(commit_of('b', sprintf $pages, 70)), '54000', 'fails the commit that fills it');
	wake($FLUSHED);
	all_succeed($s1);
	delivered('a');
	is($admin->query('SELECT pg_notification_queue_usage()'), 0, 'its entries can be discarded');

	stop_at($s1, $FLUSHED, commit_of('a', sprintf $pages, 12));
	start_waiting($s2, commit_of('b'), $FOR_LOCK);
	wake($FLUSHED);
	all_succeed($s1, $s2);
	delivered('a b');
};

subtest 'a commit that is slow to clean up' => sub {
	my $pages = "SELECT count(pg_notify('elsewhere', rpad(i::text, 7900))) FROM generate_series(1, 6) i;";

	$listener->query('UNLISTEN *');
	stop_at($s1, $VISIBLE, commit_of('a'));
	is($s2->attempt($pages x 15), 'ok', 'does not make the queue fill up');
	wake($VISIBLE);
	all_succeed($s1);

	$s2->attempt($pages =~ s/1, 6/1, 70/r);
	is($s2->attempt("NOTIFY c, 'b'"), 'ok', 'nor does a queue stay full of aborted entries');
	$listener->query('LISTEN c');
	delivered('');
};

subtest 'the door' => sub {
	my $used_door = sub { $_[0]->finish; return $_[0]->output =~ /\Q$DOOR/ ? 'door' : 'no door' };

	$s2->query("SELECT injection_points_attach('$DOOR', 'notice')");
	$s2->submit(commit_of('a', 'SET LOCAL lock_timeout = 900'));
	is($used_door->($s2), 'no door', 'is not for a short lock_timeout');

	stop_at($s1, $FLUSHED, commit_of('b', 'SET LOCAL notify_group_commit = off'));
	start_waiting($s2, commit_of('c'), $FOR_LOCK);
	wake($FLUSHED);
	all_succeed($s1);
	is($used_door->($s2), 'no door', 'is closed while a commit keeps the lock');

	$s2->submit(commit_of('d'));
	is($used_door->($s2), 'door', 'and open afterwards');
	$admin->query("SELECT injection_points_detach('$DOOR')");
	delivered('a b c d');
};

subtest 'LISTEN during commits' => sub {
	my $second = LockSession->new($node);

	$listener->query('UNLISTEN *');
	$s1->query(commit_of('old'));
	stop_at($s1, $FLUSHED, commit_of('a'));
	start_waiting($s2, commit_of('b'), $IN_LINE);
	$admin->query('SELECT pg_notification_queue_usage()');
	$_->query('LISTEN c') for $listener, $second;
	is(visible(), 'old', 'they are not yet visible');
	wake($FLUSHED);
	all_succeed($s1, $s2);
	is(join(' ', received($second)), 'a b', "a listener that starts from another's position gets them");
	delivered('a b');
};

subtest 'a standby that becomes synchronous during a commit' => sub {
	stop_at($s1, $FLUSHED, commit_of('a'));
	start_waiting($s2, commit_of('b', 'SET LOCAL synchronous_commit = local'), $IN_LINE);
	set_standby_names('standby');
	wake($FLUSHED);
	await_event($s1, 'SyncRep');
	is(visible(), 'a b', 'holds up nobody in the line');
	cancel($s1);
	$_->finish for $s1, $s2;
	like($s1->output, qr/canceling wait for synchronous replication/, "but the commit's client waits");
	delivered('a b');
};

subtest 'a synchronous standby' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$node->backup('base');
	$standby->init_from_backup($node, 'base', has_streaming => 1);

	start_waiting($s1, commit_of('a'), 'SyncRep');
	start_waiting($s2, commit_of('b'), $FOR_LOCK);
	start_waiting($s3, commit_of('c', 'SET LOCAL synchronous_commit = local'), $FOR_LOCK);
	cancel($s2);
	is($s2->finish, '57014', 'those behind a commit that waits for it can be cancelled');
	is(visible(), '', 'nothing is visible before it answers');
	is(join(' ', received($listener)), '', 'nor delivered');
	$standby->start;
	all_succeed($s1, $s3);
	delivered('a c');
	$standby->stop;
};

$node->stop;
log_is_clean($node);
done_testing();
