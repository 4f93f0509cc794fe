# Findings on a standby, where replay and readers get in each other's way.
use strict;
use warnings FATAL => 'all';

use Findings qw(finding_like findings_are);
use StatsNode;
use Test::More;

my $primary = StatsNode->new('primary', "max_standby_streaming_delay = -1\nwal_level = replica\nmax_wal_senders = 4")->node;
$primary->safe_psql('postgres', 'CREATE TABLE t (); CREATE TABLE u AS SELECT generate_series(1, 100) n');
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $db = StatsNode->attach($standby);
my $writer = LockSession->new($primary);
my ($reader, $other) = map { $db->session } 1 .. 2;
my $r = $reader->pid;

# Run statements on the primary, and make sure that their WAL is sent.
sub replay
{
	my ($sql) = @_;

	$writer->query($sql);
	$primary->safe_psql('postgres', "SELECT pg_logical_emit_message(true, 'flush', '')");
	return;
}

sub start_afresh
{
	$primary->wait_for_catchup($standby);
	$db->query('SELECT contention.reset()');
	return;
}

$db->settle('SELECT is_sampling()', 't');
replay('BEGIN; LOCK t');
start_afresh();
findings_are($db, [], 'a standby that replays, and holds a lock that nobody wants, has no findings');

$reader->submit('TABLE t');
finding_like($db, 'replay lock: public.t in postgres', qr/TABLE t.* => .*on the primary/, 'the cure is there');
findings_are($db, ['replay lock: public.t in postgres'], 'and it is no DDL queue of the standby');
unlike($db->query('SELECT advice FROM diagnosis'), qr/_backend/, 'replay is not to be ended');
replay('COMMIT');
$reader->finish;

start_afresh();
$reader->query("SET application_name = 'report'; BEGIN; TABLE t");
replay('BEGIN; LOCK t; COMMIT');
$db->settle('SELECT count(*) FROM pg_locks WHERE NOT granted', 1);
$other->submit('TABLE t');
finding_like(
	$db,
	'replay blocked: Lock:relation',
	qr/Up to 2 sessions waited for public\.t.*pid $r \(report\).* => .*max_standby_streaming_delay/,
	'the reader');
finding_like($db, "idle transaction: pid $r", qr/TABLE t/, 'which is idle');
findings_are($db, [ 'replay blocked: Lock:relation', "idle transaction: pid $r" ], 'those behind replay count with it');
$reader->query('COMMIT');
$other->finish;

# The reader waits for replay's lock, and replay for the reader's snapshot.  PostgreSQL does not detect this deadlock.
replay('CREATE TABLE v AS SELECT 1 n');
start_afresh();
my $deleter = LockSession->new($primary);
$deleter->query('BEGIN; DELETE FROM v');
replay('BEGIN; LOCK t');
$primary->wait_for_catchup($standby);
$db->block($reader, 'TABLE t');
$deleter->query('COMMIT; VACUUM (TRUNCATE off) v');
replay('COMMIT');
finding_like(
	$db,
	'replay blocked: IPC:RecoveryConflictSnapshot',
	qr/pid $r \(report\).* => .*cancel it/,
	'the reader that is deadlocked with replay');
finding_like($db, 'replay lock: public.t in postgres', qr/ => .*"replay blocked"/, 'which comes first');
findings_are(
	$db,
	[ 'replay blocked: IPC:RecoveryConflictSnapshot', 'replay lock: public.t in postgres' ],
	'replay is not in its own way');
$db->expect(q{SELECT advice ~ '"replay blocked"' FROM blockers}, 't', 'blockers does not send us to the primary');
$db->query("SELECT pg_cancel_backend($r)");
is($reader->finish, '57014', 'cancelling the reader');
is($other->attempt('TABLE t'), 'ok', 'lets replay go on and release its lock');

start_afresh();
$reader->submit('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM u; SELECT pg_sleep(600)');
$db->settle("SELECT wait_event FROM pg_stat_activity WHERE pid = $r", 'PgSleep');
replay('DELETE FROM u; VACUUM (TRUNCATE off) u');
finding_like(
	$db,
	'replay blocked: IPC:RecoveryConflictSnapshot',
	qr/pid $r \(report\).* => .*hot_standby_feedback/,
	'the old snapshot');
findings_are($db, ['replay blocked: IPC:RecoveryConflictSnapshot'], 'nobody has been cancelled yet');

$db->query('ALTER SYSTEM SET max_standby_streaming_delay = 0; SELECT pg_reload_conf()');
$db->query("SELECT pg_cancel_backend($r)");
$reader->finish;
$reader->query('ROLLBACK');
replay('INSERT INTO u VALUES (1)');
start_afresh();
findings_are($db, [], 'an ordinary cancel is no conflict');

$reader->submit('SELECT pg_sleep(600) FROM u');
$db->settle("SELECT wait_event FROM pg_stat_activity WHERE pid = $r", 'PgSleep');
replay('DELETE FROM u; VACUUM (TRUNCATE off) u');
is($reader->finish, '40001', 'replay cancels a reader');
like(
	$db->query("SELECT evidence, advice FROM diagnosis WHERE finding = 'recovery conflict'"),
	qr/cancelled: 1\. User .*pg_sleep\(600\) FROM u.*max_standby_streaming_delay/,
	'which is a finding');

done_testing();
