# On a standby, the startup process is shown as a waiter and as a blocker.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $primary =
  StatsNode->new('primary', 'max_standby_streaming_delay = -1', allows_streaming => 1)->node;
$primary->safe_psql('postgres', 'CREATE TABLE t (); CREATE TABLE u ()');
$primary->backup('base');

# However late the standby asks for it, the WAL since the backup must be there.
$primary->safe_psql('postgres', 'CHECKPOINT; SELECT pg_switch_wal(); CHECKPOINT');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
$primary->wait_for_catchup($standby);

my $db = StatsNode->attach($standby);
my $writer = LockSession->new($primary);
my ($reader, $other) = map { $db->session } 1 .. 2;
my ($r, $o) = ($reader->pid, $other->pid);
my $startup = $db->query("SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'");

# Take a lock on the primary, and make sure that its WAL record is sent.
sub replay_lock
{
	my ($table) = @_;

	$writer->query("BEGIN; LOCK $table");
	$primary->safe_psql('postgres', 'SELECT txid_current()');
	$primary->safe_psql('postgres', 'SELECT pg_switch_wal()');
	return;
}

$reader->query('BEGIN; TABLE t');
replay_lock('t');
$db->await_wait($startup, 20);
$db->expect('SELECT pid, object, mode, blocker_pid FROM lock_waits',
	"$startup|public.t|AccessExclusiveLock|$r", 'replay waits for a reader');
$reader->query('COMMIT');
$db->expect(
	"SELECT object, blocker_pid, outcome FROM lock_wait_history WHERE pid = $startup",
	"public.t|$r|" . $db->if_exact('granted'), 'which the history keeps');
$db->expect("SELECT lock_wait_time >= 20 FROM backend_stats WHERE backend_type = 'startup'",
	't', 'and its counters');

$db->block($reader, 'TABLE t');
$db->expect('SELECT pid, blocker_pid, blocker_kind FROM lock_waits',
	"$r|$startup|startup", 'a reader waits for replay');
$writer->query('COMMIT');
$reader->finish;
$db->expect("SELECT object, blocker_kind FROM lock_wait_history WHERE pid = $r",
	'public.t|startup', 'which the history keeps');

SKIP:
{
	skip 'a sampler does not see how a wait ends', 2 unless $db->exact;

	# The reader holds u and waits for t; replay holds t and wants u.
	replay_lock('t');
	$db->settle("SELECT count(*) FROM pg_locks WHERE pid = $startup AND relation = 't'::regclass", 1);
	$db->query('ALTER SYSTEM SET max_standby_streaming_delay = 0; SELECT pg_reload_conf()');
	$db->block($other, "SET deadlock_timeout = '1h'; BEGIN; TABLE u; TABLE t");
	$writer->query('LOCK u; COMMIT');
	isnt($other->finish, 'ok', 'replay cancels a waiting reader');
	$db->expect("SELECT outcome FROM lock_wait_history WHERE pid = $o",
		'recovery_conflict', 'and the history says so');
}

# In a subtransaction, a recovery conflict would end the reader's session.
$db->query('ALTER SYSTEM SET max_standby_streaming_delay = 0; SELECT pg_reload_conf()');
$db->query(join ';', map { 'SELECT ' . join ',', (1) x $_ } 1 .. 300);
my @endings;
for (1 .. 5)
{
	my $watcher = $db->session;

	$watcher->query('BEGIN; TABLE t');
	$watcher->submit("DO 'BEGIN LOOP PERFORM count(*) FROM contention.statement_stats; END LOOP; END'");
	$db->settle('SELECT state FROM pg_stat_activity WHERE pid = ' . $watcher->pid, 'active');
	replay_lock('t');
	$watcher->finish;
	push @endings, $watcher->output =~ /^(ERROR|FATAL):  40001/m;
	$writer->query('COMMIT');
	$primary->wait_for_catchup($standby);
}
is("@endings", 'ERROR ERROR ERROR ERROR ERROR', 'a recovery conflict only cancels a reader of statement_stats');

$db->clear;
$db->expect('SELECT count(*) FROM lock_wait_history', 0, 'reset() works on a standby');

done_testing();
