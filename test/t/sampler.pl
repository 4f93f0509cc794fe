# On a stock server, the sampler measures waits and gets in nobody's way.
use strict;
use warnings FATAL => 'all';

use LiveViews qw(start_node start_standby session waiter release);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node(
	'sampled', q{
shared_preload_libraries = pg_contention
compute_query_id = on
log_lock_waits = on
max_standby_streaming_delay = -1
pg_contention.sample_interval = 2ms
pg_contention.history_min_duration = 0
pg_contention.history_size = 100
});
my $monitor = session($node, 'SELECT source FROM contention.info');

plan skip_all => 'a patched server has no sampler'
  if $monitor->output ne 'sampled';

$monitor->query(
	'CREATE TABLE orders (id int PRIMARY KEY, n int); INSERT INTO orders VALUES (1, 0)'
);

sub sampler_pid
{
	my ($server) = @_;
	my $started = qr/\[(\d+)\][^\n]*pg_contention sampler started/;

	$server->wait_for_log($started);
	return (slurp_file($server->logfile) =~ /$started/g)[-1];
}

# Return once the sampler has charged the process $ms more than so far.
sub sampled_for
{
	my ($observer, $pid, $ms) = @_;
	my $sql = "SELECT lock_wait_time FROM contention.backend_stats WHERE pid = $pid";
	my $goal = $observer->query($sql) + $ms;

	$observer->settle("SELECT ($sql) >= $goal", 't') eq 't'
	  or die "process $pid was never sampled";
	return;
}

sub is_soon
{
	my ($observer, $sql, $expected, $name) = @_;

	return is($observer->settle($sql, $expected), $expected, $name);
}

subtest 'history names the object and the blockers' => sub {
	my $idle = session($node, 'BEGIN; LOCK orders IN ACCESS SHARE MODE');
	my $ddl = waiter($monitor, 'BEGIN; LOCK orders; COMMIT');
	my $reader = waiter($monitor, 'TABLE orders');
	my ($root, $middle) = ($idle->pid, $ddl->pid);

	sampled_for($monitor, $reader->pid, 10);
	$idle->query('COMMIT');
	$_->finish for $ddl, $reader;
	is_soon(
		$monitor, q{
		SELECT query, object, blocker_pid, blocker_reason, root_pid, outcome
		FROM contention.lock_wait_history ORDER BY wait_start},
		"LOCK orders;|public.orders|$root|holds|$root|granted\n"
		  . "TABLE orders;|public.orders|$middle|queued_ahead|$root|granted",
		'a DDL queue');

	$monitor->query(
		"BEGIN; UPDATE orders SET n = 1; PREPARE TRANSACTION 'forgotten'");
	my $writer = waiter($monitor, 'UPDATE orders SET n = 2');
	sampled_for($monitor, $writer->pid, 10);
	$monitor->query("COMMIT PREPARED 'forgotten'");
	$writer->finish;
	is_soon(
		$monitor, q{
		SELECT object, ctid, blocker_gid FROM contention.lock_wait_history
		WHERE locktype = 'transactionid'},
		'public.orders|(0,1)|forgotten',
		'a row, and a prepared transaction that has since gone');
};

subtest 'totals agree with log_lock_waits' => sub {
	my $holder = session($node, 'SELECT contention.reset()');
	my $blocked = session($node, "SET deadlock_timeout = 1");
	my $offset = -s $node->logfile;

	for (1 .. 4)
	{
		$holder->query('SELECT pg_advisory_lock(7)');
		$blocked->block($monitor, 'SELECT pg_advisory_xact_lock(7)');
		sampled_for($monitor, $blocked->pid, 400);
		$holder->query('SELECT pg_advisory_unlock(7)');
		$blocked->finish;
	}
	my $truth = 0;
	$truth += $_
	  for slurp_file($node->logfile, $offset) =~
	  /acquired ExclusiveLock on advisory lock \S+ after ([\d.]+) ms/g;

	is_soon($monitor,
		"SELECT waits FROM contention.object_stats WHERE object = 'advisory 7'",
		4, 'each long wait counts once');
	$blocked->query('SELECT');
	for my $total (
		"wait_time) FROM contention.lock_stats WHERE locktype = 'advisory'",
		"wait_time) FROM contention.object_stats WHERE object = 'advisory 7'",
		"wait_time) FROM contention.lock_wait_history WHERE object = 'advisory 7'",
		'lock_wait_time) FROM contention.statement_stats')
	{
		cmp_ok(abs($monitor->query("SELECT sum($total") / $truth - 1),
			'<', 0.1, "within 10% of $truth ms: sum($total");
	}
};

subtest 'LWLock waits' => sub {
	my $script = $node->basedir . '/commit.sql';

	# A committer sleeps for commit_delay with the lock that the others need.
	$monitor->query(
		q{CREATE TABLE log (); ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf(), contention.reset()}
	);
	append_to_file($script,
		'SET commit_siblings = 0; SET commit_delay = 50000; INSERT INTO log DEFAULT VALUES'
	);
	my $seen = q{SELECT wait_time >= 25 FROM contention.lwlock_stats WHERE name = 'WALWrite'};
	LockSession::wait_until(
		'a sampled wait for WALWrite',
		sub {
			system_or_bail('pgbench', qw(-n -c 3 -t 3 -f),
				$script, $node->connstr('postgres'));
			$monitor->query($seen) eq 't';
		});
	is($monitor->query('SELECT count(shared_acquires) FROM contention.lwlock_stats'),
		0, 'their time is sampled, and acquisitions are unknown');
	$monitor->query('ALTER SYSTEM RESET fsync; SELECT pg_reload_conf()');
};

subtest 'switching it off and on' => sub {
	my $waits = 'SELECT sum(waits) FROM contention.lock_stats';
	my $holder =
	  session($node, 'SELECT contention.reset(), pg_advisory_lock(8)');
	my $blocked = waiter($monitor, 'SELECT pg_advisory_lock(8)');

	sampled_for($monitor, $blocked->pid, 10);
	$monitor->query(
		'ALTER SYSTEM SET pg_contention.enabled = off; SELECT pg_reload_conf()');
	is_soon($monitor, $waits, 1, 'what it had seen of a wait is kept');
	$monitor->query(
		'ALTER SYSTEM RESET pg_contention.enabled; SELECT pg_reload_conf()');
	sampled_for($monitor, $blocked->pid, 10);
	release($monitor, $blocked, $holder);
	is_soon($monitor, $waits, 2, 'and it wakes up again');
};

# Sessions come and go, each waiting on a key, until $count waits were seen.
sub churn
{
	my ($count) = @_;
	my $script = $node->basedir . '/churn.sql';

	append_to_file(
		$script, q{\set key random(1, 2)
		SELECT pg_advisory_xact_lock(:key), pg_sleep(0.001);}) unless -e $script;
	$monitor->query('SELECT contention.reset()');
	LockSession::wait_until(
		"$count sampled waits",
		sub {
			system_or_bail('pgbench', qw(-n -c 16 -t 15 -f),
				$script, $node->connstr('postgres'));
			$monitor->query(
				"SELECT sum(waits) >= $count FROM contention.lock_stats") eq 't';
		});
	return;
}

subtest 'memory is flat' => sub {
	my $status = '/proc/' . sampler_pid($node) . '/status';

	plan skip_all => 'needs /proc' unless -r $status;
	churn(50);
	my ($before) = slurp_file($status) =~ /^VmData:\s+(\d+)/m;
	churn(400);
	my ($after) = slurp_file($status) =~ /^VmData:\s+(\d+)/m;
	is($after, $before, 'no growth over hundreds of waits and sessions');
};

subtest 'it holds nothing up' => sub {
	$monitor->query('CREATE DATABASE doomed');
	my $holder = session($node, 'SELECT pg_advisory_lock(9)', db => 'doomed');
	my $blocked =
	  waiter($monitor, 'SELECT pg_advisory_lock(9)', db => 'doomed');
	sampled_for($monitor, $blocked->pid, 10);

	my ($standby, $watcher, $startup) = start_standby($node);
	my $reader = session($standby, 'BEGIN; LOCK orders IN ACCESS SHARE MODE');

	is($monitor->attempt('DROP DATABASE doomed (FORCE); TRUNCATE orders'),
		'ok', 'DROP DATABASE');
	$watcher->settle('SELECT pid FROM contention.lock_waits', $startup);
	sampled_for($watcher, $startup, 10);
	$reader->query('COMMIT');
	is_soon(
		$watcher,
		"SELECT blocker_pid FROM contention.lock_wait_history WHERE pid = $startup",
		$reader->pid,
		"a standby replays it, and samples replay's own wait");
	$standby->promote;
	is($watcher->query('SELECT pg_is_in_recovery()'), 'f', 'promotion');
	ok($standby->stop('fast'), 'fast shutdown');

	# However long it means to sleep.
	$monitor->query(
		"ALTER SYSTEM SET pg_contention.sample_interval = '10s'; SELECT pg_reload_conf()"
	);
	$_->quit for $monitor, $holder, $blocked;
	ok($node->stop('smart'), 'smart shutdown');
};

subtest 'it stays out of pg_upgrade' => sub {
	my $log = $node->basedir . '/upgrade.log';
	my @pg_ctl = ('pg_ctl', '-w', '-D', $node->data_dir, '-l', $log);

	system_or_bail(@pg_ctl, '-o', '-b', 'start');
	system_or_bail(@pg_ctl, 'stop');
	like(slurp_file($log), qr/ready to accept/, 'the server started');
	unlike(slurp_file($log), qr/sampler/, 'without it');
};

subtest 'with no worker slot to spare' => sub {
	my $enabled = 'SELECT enabled FROM contention.info';

	$node->start;
	ok($node->poll_query_until('postgres', $enabled), 'a running sampler shows in info');
	$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
	$node->restart;
	is($node->safe_psql('postgres', $enabled), 'f', 'and so does a missing one');
};

done_testing();
