# Findings under real load, and from a patched server's counters.  A healthy
# server has none.  The other diagnosis_*.pl files have the rest.
use strict;
use warnings FATAL => 'all';

use Findings qw(finding_like);
use StatsNode;
use Test::More;

my $db = StatsNode->new('diagnosis', 'max_connections = 80');
if ($db->exact)
{
	$db->node->append_conf('postgresql.conf', "max_fast_path_locks = 64\nsinval_queue_size = 128");
	$db->node->restart;
	$db->reconnect;
}
my ($holder, $waiter, $third) = map { $db->session } 1 .. 3;
my ($h, $w) = ($holder->pid, $waiter->pid);

$db->query(
	q{CREATE TABLE counter (id int PRIMARY KEY, n int);
	  INSERT INTO counter SELECT g, 0 FROM generate_series(0, 9) g;
	  CREATE TABLE parted (id int, n int) PARTITION BY LIST (id);
	  SELECT format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES IN (%1$s)', g)
	  FROM generate_series(1, 100) g \gexec
	  SELECT});

sub finding
{
	my ($name, $columns) = @_;
	return $db->query("SELECT $columns FROM diagnosis WHERE finding = '$name'");
}

# Whether processes collide depends on the scheduler, so go on until they have.
sub load_until
{
	my ($name, $script, @options) = @_;

	LockSession::wait_until("the finding $name",
		sub { $db->load($script, '-T1', @options) && finding($name, 'count(*)') });
	return;
}

subtest 'a healthy server' => sub {
	$db->clear;
	ok( $db->load(
			'BEGIN; UPDATE counter SET n = n + 1 WHERE id = :client_id; SELECT sum(n) FROM counter; END;',
			'-c2', '-t200'),
		'runs a load');
	$db->stage($holder, 'LOCK counter', $waiter, 'TABLE counter', 1);
	is($db->query('TABLE diagnosis'), '', 'and has no findings');
};

subtest 'fifteen clients update one row' => sub {
	my @clients = map { $db->session } 1 .. 14;
	my $update = 'UPDATE counter SET n = n + 1 WHERE id = 2';

	$holder->query("BEGIN; $update");
	$_->submit($update) for @clients;
	$db->expect(
		'SELECT count(DISTINCT pid), object, ctid, operation, root_pid FROM lock_waits GROUP BY 2, 3, 4, 5',
		'14|public.counter|(0,3)|' . $db->if_exact('update') . "|$h",
		'while it lasts, every waiter has its table and row');
	$holder->query('COMMIT');
	$_->finish for @clients;
	@clients = ();

	$db->clear;

	# The statement comes from the history, which has only the longer waits.
	LockSession::wait_until(
		'a long wait for the row',
		sub {
			load_until('hot row',
				'BEGIN; UPDATE counter SET n = n + 1 WHERE id = 1; SELECT pg_sleep(0.002); END;', '-c15');
			$db->query("SELECT count(*) FROM lock_wait_history WHERE object = 'public.counter'");
		});
	like(
		$db->query("SELECT evidence FROM diagnosis WHERE subject = 'public.counter in postgres'"),
		qr/waited for rows of public\.counter.*UPDATE counter/,
		'the table and the statement');
	return unless $db->exact;

	$db->expect(
		q{SELECT DISTINCT object, operation IN ('update', 'lock', 'lock_updated', 'fetch_updated'), ctid IS NOT NULL FROM lock_wait_history},
		'public.counter|t|t',
		'afterwards, every wait has its table, row and operation');
	$db->expect(
		q{SELECT waits = (SELECT sum(waits) FROM lock_stats),
		         waits = (SELECT sum(lock_waits) FROM statement_stats WHERE toplevel),
		         waits = (SELECT sum(lock_waits) FROM backend_stats),
		         waits = (SELECT sum(waits) FROM wait_histogram WHERE wait_type = 'Lock'),
		         waits > (SELECT count(*) FROM lock_wait_history)
		  FROM object_stats WHERE object = 'public.counter'},
		't|t|t|t|t',
		'all totals agree, and include the short waits');
};

subtest 'a DDL queue behind an idle transaction' => sub {
	$db->clear;
	$holder->query('BEGIN; SELECT count(*) FROM counter');
	$db->block($third, 'ALTER TABLE counter ADD note text');
	$db->block($waiter, 'TABLE counter', 550);
	finding_like($db, "idle transaction: pid $h", qr/ => .*pg_cancel_backend.*\b@{[ $third->pid ]}\b/,
		'while it lasts, the step is to cancel the DDL');
	finding_like($db, 'DDL queue: public.counter in postgres', qr/only queued.*ALTER TABLE counter/,
		'the DDL has no lock yet');
	$holder->query('COMMIT');
	$_->finish for $third, $waiter;

	$db->expect(
		'SELECT finding, subject, wait_time > 500 FROM diagnosis',
		"idle transaction|pid $h|t\nDDL queue|public.counter in postgres|t",
		'afterwards both are found, costliest first');

	# The last sample may have been taken after the DDL got its lock.
	like(finding('DDL queue', 'evidence'), qr/behind AccessExclusiveLock.*for: ALTER TABLE counter/, 'the DDL');
	like(finding('idle transaction', 'evidence'), qr/SELECT count\(\*\) FROM counter/,
		'what the idle session last did');
	unlike(finding('idle transaction', 'advice'), qr/_backend/, 'and nobody is left to cancel');
};

subtest 'a DDL queue behind DDL that yields too late' => sub {
	plan skip_all => 'nothing yields on a stock server' unless $db->exact;

	$db->clear;
	$holder->query('BEGIN; SELECT count(*) FROM counter');
	$db->block($third, "BEGIN; SET LOCAL lock_yield_timeout = '1min'; LOCK counter; COMMIT");
	$db->block($waiter, 'TABLE counter');
	finding_like($db, 'DDL queue: public.counter in postgres', qr/already yields/, 'is not told to yield');
	$holder->query('COMMIT');
	$_->finish for $third, $waiter;
};

subtest 'a query on a hundred unpruned partitions' => sub {
	$db->clear;
	load_until('fast-path overflow', 'SELECT count(*) FROM parted WHERE n = 1;', '-c24', '-Mprepared');
	if (!$db->exact)
	{
		like(finding('fast-path overflow', 'removed_by_patches, advice'),
			qr/^t\|.*patch series removes/, 'a stock server says that the series removes it');
		$db->expect(
			"SELECT lwlock_wait_time > 0 FROM statement_stats WHERE query LIKE '%FROM parted%'",
			't', 'and charges the statement');
		return;
	}

	# A sample taken after the clients have left has their counts, but no statement.
	LockSession::wait_until(
		'a sample during the load',
		sub {
			return 1 if finding('fast-path overflow', 'evidence') =~ /For example/;
			$db->load('SELECT count(*) FROM parted WHERE n = 1;', '-T1', '-c24', '-Mprepared');
			return 0;
		});
	like(finding('fast-path overflow', 'removed_by_patches, evidence'),
		qr/^f\|.*For example: SELECT count\(\*\) FROM parted/, 'the statement is named');
	$db->expect(
		q{SELECT sum(fastpath_overflows) = (SELECT sum(fastpath_overflows) FROM backend_stats)
		  FROM statement_stats WHERE toplevel},
		't', 'every overflow is charged');
	$db->expect(
		"SELECT count(DISTINCT instance) FROM lwlock_stats WHERE name = 'LockManager' AND exclusive_acquires > 0",
		16, 'each lock partition has its row');

	$db->clear;
	$waiter->query('SELECT max(n) FROM parted');
	$db->expect(
		"SELECT fastpath_overflows > 30 FROM statement_stats WHERE query = 'SELECT max(n) FROM parted'",
		't', 'overflows are seen while their session is idle');
};

SKIP:
{
	skip 'needs the counters of a patched server', 3 unless $db->exact;

	subtest 'temporary-table churn beside a busy session' => sub {
		$db->clear;
		$holder->query("SET application_name = 'churner'");
		for (1 .. 3)
		{
			$third->query('SELECT pg_advisory_lock(1)');
			$db->block($waiter, 'SELECT pg_advisory_xact_lock(1)', 0);
			$holder->query('CREATE TEMP TABLE scratch (a text PRIMARY KEY); DROP TABLE scratch;' x 20);
			$third->query('SELECT pg_advisory_unlock(1)');
			$waiter->finish;
			$waiter->query('TABLE counter');
		}
		$db->expect("SELECT sinval_resets >= 3, sinval_sent FROM backend_stats WHERE pid = $w",
			't|0', 'who was reset');
		like(finding('cache resets', 'evidence'), qr/messages came from pid $h \(churner\)/, 'who sends');
	};

	subtest 'everybody takes one shared advisory lock' => sub {
		$db->clear;
		load_until('hot LWLock partition',
			'SELECT count(pg_advisory_lock_shared(1)::text || pg_advisory_unlock_shared(1)) FROM generate_series(1, 2000);',
			'-c16');
		is( finding('hot LWLock partition', 'subject'),
			$db->query(
				"SELECT name || ' ' || instance FROM lwlock_stats WHERE name = 'LockManager'
				 ORDER BY exclusive_acquires DESC LIMIT 1"),
			'its partition is found');
	};

	subtest 'everybody updates one pg_stat_statements entry' => sub {
		$db->query(
			q{CREATE FUNCTION burst() RETURNS void LANGUAGE plpgsql
			  SET pg_stat_statements.track = 'all'
			  AS 'BEGIN FOR i IN 1..2000 LOOP PERFORM 1; END LOOP; END'});
		$db->clear;
		load_until('sleeping spinlock', 'SELECT burst();', '-c60');
		like(finding('sleeping spinlock', 'subject'),
			qr/^pgss_store at pg_stat_statements\.c:\d+$/m, 'its call site is found');
		$db->expect("SELECT spin_delays > 0 FROM statement_stats WHERE query = 'SELECT burst()'",
			't', 'and the statement is charged');
		$db->expect(
			"SELECT sum(waits) = (SELECT sum(delays) FROM spinlock_stats) FROM wait_histogram WHERE wait_type = 'Spinlock'",
			't', 'the histogram has every sleep');
	};
}

$db->clear;
is($db->query('TABLE diagnosis'), '', 'reset() clears the findings');

subtest 'many small causes' => sub {
	my @waiters = map { $db->session } 1 .. 20;

	# Each key's waits are short, and a twentieth of the whole.
	$_->query('SET lock_timeout = 300') for @waiters;
	$db->clear;
	LockSession::wait_until(
		'assorted waits',
		sub {
			$holder->query('BEGIN; SELECT pg_advisory_xact_lock(g) FROM generate_series(0, 19) g');
			$waiters[$_]->submit("SELECT pg_advisory_xact_lock($_)") for 0 .. 19;
			$_->finish for @waiters;
			$holder->query('COMMIT');
			return finding('assorted waits', 'count(*)');
		});
	like(finding('assorted waits', 'evidence'), qr/most for: advisory lock/, 'add up to one finding');
};

subtest 'recording turned off' => sub {
	$db->query('ALTER SYSTEM SET pg_contention.enabled = off; SELECT pg_reload_conf()');
	finding_like($db, 'not sampling: pg_contention.enabled', qr/is off/, 'does not pass for health');
	$db->query('ALTER SYSTEM RESET pg_contention.enabled');
};

subtest 'no room for the worker' => sub {
	$db->node->append_conf('postgresql.conf', 'max_worker_processes = 0');
	$db->node->restart;
	$db->reconnect;
	finding_like($db, 'not sampling: max_worker_processes', qr/is not running/, 'does not pass for health');
};

done_testing();
