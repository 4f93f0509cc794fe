# Findings about the server's own locks.
#
# Real contention for these needs many CPUs.  Here two sessions run the same
# loop, and one is stopped by a signal until that leaves the other waiting for
# the lock.  Findings that share a lock, or a kind of load, are each other's
# look-alikes, so each case checks the whole list.
use strict;
use warnings FATAL => 'all';

use Findings qw(findings finding_like);
use StatsNode;
use Test::More;
use Time::HiRes qw(time usleep);

my $db = StatsNode->new('lwlocks', "shared_buffers = 2MB\nmax_parallel_workers_per_gather = 0\nwal_level = replica");
my ($stopped, $waiter, $third, $prober) = map { $db->session } 1 .. 4;

END { kill 'CONT', $stopped->pid if $stopped; }

# A wait for an LWLock is a finding by itself once it has lasted this long.
my $STALL_SECONDS = 2.5;

# Is the one session waiting for $event, and the stopped one for nothing, which
# would be a finding too?  The question itself can need the lock that is held.
sub is_stalled
{
	my ($event) = @_;

	$prober->submit(
		sprintf "SELECT (pg_stat_get_activity(%d)).wait_event, (pg_stat_get_activity(%d)).wait_event",
		$waiter->pid, $stopped->pid);
	my $deadline = time + 0.5;
	1 until $prober->poll(0.05) || time > $deadline;
	my $stalled = $prober->poll(0) && $prober->output =~ /^(?:$event)\|$/;

	kill 'CONT', $stopped->pid unless $stalled;
	$prober->finish;
	return $stalled;
}

sub stop_somewhere
{
	usleep(rand 3000);
	kill 'STOP', $stopped->pid;
	usleep(3000);
	return;
}

# Stop one session for as long as the other goes on waiting for $event.
sub stall_once
{
	my ($event) = @_;
	my $until = time + $STALL_SECONDS;

	stop_somewhere();
	while (time < $until)
	{
		return 0 unless is_stalled($event);
		usleep(250_000);
	}
	kill 'CONT', $stopped->pid;
	return 1;
}

sub start_loops
{
	my ($body) = @_;

	$_->submit("DO \$\$ BEGIN LOOP $body; END LOOP; END \$\$") for $stopped, $waiter;
	return;
}

sub end_loops
{
	$db->query('SELECT pg_cancel_backend(' . $_->pid . ')') for $stopped, $waiter;
	$_->finish for $stopped, $waiter;
	return;
}

# Provoke a finding, with $body as the two sessions' loop.
sub provoke
{
	my ($finding, $event, $body, $pattern) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	start_loops($body);
	LockSession::wait_until(
		"a stall on $event",
		sub {
			$db->query('SELECT contention.reset()');
			return stall_once($event);
		});
	end_loops();

	finding_like($db, $finding, $pattern, 'is explained');

	# On a busy machine the two loops really do fight over one partition, or
	# the stopped one holds a spinlock too.  Other tests cover those findings.
	is_deeply([ grep { $_ eq $finding || !/^(hot LWLock partition|sleeping spinlock):/ } findings($db) ],
		[$finding], 'and is the only finding')
	  or diag $db->query('TABLE diagnosis');
	return;
}

$db->query(
	q{CREATE UNLOGGED TABLE jobs AS SELECT generate_series(1, 200) id;
	  CREATE UNLOGGED TABLE shared AS SELECT 1 id; CREATE UNLOGGED TABLE other AS SELECT 1 id;
	  CREATE UNLOGGED TABLE saved (id int);
	  CREATE UNLOGGED TABLE wide (t text) WITH (fillfactor = 10);
	  CREATE UNLOGGED TABLE big WITH (fillfactor = 10) AS SELECT generate_series(1, 20000) id;
	  CREATE INDEX ON big (id); ANALYZE big});
$_->query('SET synchronous_commit = off') for $stopped, $waiter;

$third->query('BEGIN; SELECT FROM jobs FOR UPDATE');
provoke(
	'SKIP LOCKED queue: its workers',
	'BufferContent',
	'PERFORM FROM jobs FOR UPDATE SKIP LOCKED',
	$db->exact ? qr/skipped \d+ locked rows of public\.jobs.* => Workers step over/ : qr/ => Workers step over/);
$third->query('COMMIT');
provoke(
	'hot page: BufferContent',
	'BufferContent',
	'UPDATE jobs SET id = id WHERE id % 2 = (pg_backend_pid() = ' . $waiter->pid . ')::int; COMMIT',
	qr/UPDATE jobs.* => Many sessions use one page/);

provoke(
	'lock manager: LockManager',
	'LockManager',
	'PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1) FROM generate_series(1, 1000)',
	qr/ => Sessions take turns at the main lock table/);
is($db->query("SELECT removed_by_patches FROM diagnosis WHERE finding = 'lock manager'"),
	'f', 'which the series does not cure');

provoke(
	'WAL insertion: WALInsert',
	'WALInsert',
	'IF pg_backend_pid() = ' . $waiter->pid
	  . " THEN PERFORM pg_create_restore_point('p'); ELSE PERFORM pg_logical_emit_message(false, 'p', 'm'); END IF",
	qr/ => .*wal_buffers/);

provoke('buffer mapping: BufferMapping',
	'BufferMapping', 'PERFORM FROM big WHERE id = (SELECT (random() * 20000)::int)', qr/ => .*shared_buffers/);

provoke(
	'relation extension: public.wide in postgres',
	'extend',
	"INSERT INTO wide SELECT repeat('x', 900) FROM generate_series(1, 10)",
	qr/adding pages to public\.wide/);

# Each has a table of its own, or it would be waiting for the other's page.
$third->query('BEGIN; SELECT FROM shared FOR SHARE; SELECT FROM other FOR SHARE');
provoke(
	'MultiXacts: pg_multixact',
	'MultiXact\w+',
	'IF pg_backend_pid() = ' . $stopped->pid
	  . ' THEN PERFORM FROM shared FOR SHARE; ELSE PERFORM FROM other FOR SHARE; END IF; COMMIT',
	qr/FOR SHARE.* => .*share locks on the same rows/);
$third->query('COMMIT');

$third->query(
	q{SET application_name = 'nightly'; BEGIN;
	  DO $$ BEGIN FOR i IN 1..200 LOOP BEGIN INSERT INTO saved VALUES (i); EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$});
$db->query('SELECT pg_current_xact_id()');
provoke(
	'subtransactions: pg_subtrans',
	'SubtransSLRU',
	'IF pg_backend_pid() = ' . $stopped->pid
	  . ' THEN PERFORM FROM saved; ELSE BEGIN INSERT INTO jobs VALUES (0); RAISE division_by_zero;'
	  . ' EXCEPTION WHEN division_by_zero THEN END; END IF',
	qr/oldest transaction.*\(nightly\).* => .*savepoints/);
$third->query('COMMIT');

provoke('wait event: LWLock:XidGen',
	'XidGen', 'PERFORM pg_current_xact_id(); ROLLBACK', qr/pg_current_xact_id.* => The cause is not known/);

# The invalidation queue's locks are held too briefly to stop a session in them,
# so this is the evidence that they would leave.
for my $remark ('NULL', "'temporary tables'")
{
	is( $db->query(
			qq{SELECT finding, removed_by_patches FROM findings(ARRAY[jsonb_populate_record(NULL::evidence,
			     jsonb_build_object('cause', 'invalidations', 'subject', 'LWLock:SInvalRead', 'remark', $remark,
			       'first_seen', now(), 'last_seen', now(), 'session_time', 9000, 'wait_time', 5000,
			       'shared_time', 0, 'busy_time', 0, 'longest', 0, 'count', 0, 'total', 0, 'most', 5))])}),
		$remark eq 'NULL' ? 'cache invalidation|f' : 'cache resets|' . ($db->exact ? 'f' : 't'),
		"waits for the invalidation queue, with the remark $remark");
}

$third->query('LISTEN news');
my $queue_usage = 'PERFORM pg_notification_queue_usage() FROM generate_series(1, 1000)';
provoke('NOTIFY queue: NotifyQueue', 'NotifyQueue', $queue_usage, qr/ => .*listener/);

# That loop takes a second lock of the same cause.  Reading diagnosis takes a sample of this wait.
start_loops($queue_usage);
LockSession::wait_until('a stall on NotifyQueueTail', sub { stop_somewhere(); is_stalled('NotifyQueueTail') });
is($db->query("SELECT subject FROM diagnosis WHERE finding = 'NOTIFY queue'"),
	'NotifyQueue', 'the subject is the lock that cost most, and not the last one seen');
kill 'CONT', $stopped->pid;
end_loops();

# commit_delay stands for a slow disk, and needs fsync.
$db->query('ALTER SYSTEM SET fsync = on; ALTER SYSTEM SET commit_delay = 50000; ALTER SYSTEM SET commit_siblings = 0');
$db->query('CREATE TABLE log (n int); SELECT pg_reload_conf()');
$third->query('UNLISTEN *');

sub commit_until
{
	my ($finding, $script) = @_;

	$db->clear;
	LockSession::wait_until(
		$finding,
		sub {
			$db->load($script, '-c8', '-T1') && grep { $_ =~ /^$finding:/ } findings($db);
		});
	return $db->query("SELECT finding, removed_by_patches, advice FROM diagnosis LIMIT 1");
}

unlike(commit_until('WAL flush', 'INSERT INTO log VALUES (1);') . join('', findings($db)),
	qr/NOTIFY/, 'slow commits are put down to the WAL');

my $has_group_commit = $db->query("SELECT current_setting('notify_group_commit', true)");
my $notify = "WITH i AS (INSERT INTO log VALUES (1)) SELECT pg_notify('news', '');";
if ($has_group_commit)
{
	unlike(commit_until('WAL flush', $notify) . join('', findings($db)),
		qr/NOTIFY/, 'and so are notifying ones, where they share a flush');
	$db->query('ALTER SYSTEM SET notify_group_commit = off; SELECT pg_reload_conf()');
}
like(
	commit_until('NOTIFY', $notify),
	$has_group_commit ? qr/^NOTIFY\|f\|.*Turn notify_group_commit on/
	: $db->exact ? qr/^NOTIFY\|f\|/
	: qr/^NOTIFY\|t\|.*patch series/,
	'where they take turns, NOTIFY is named, with its cure');

done_testing();
