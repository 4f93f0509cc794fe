# The statistics keep to their memory, and survive what is done to them.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;

my @views = qw(lock_wait_history lock_stats object_stats statement_stats
  lwlock_stats spinlock_stats backend_stats wait_histogram diagnosis);
my $db = StatsNode->new(
	'limits', q{
pg_contention.max = 10
pg_contention.history_size = 10
pg_contention.history_min_duration = 0
pg_contention.sample_interval = 1ms
restart_after_crash = on
max_connections = 20}, extra => [ '--encoding=UTF8', '--locale=C' ]);
my ($holder, $waiter) = map { $db->session } 1 .. 2;

sub stage_advisory
{
	my ($key, $ms, $columns) = @_;
	my $lock = "SELECT pg_advisory_xact_lock($key)";

	$db->stage($holder, $lock, $waiter, $lock . (', 1' x ($columns // 0)), $ms);
	return;
}

sub configure
{
	my ($name, $value) = @_;

	$db->query("ALTER SYSTEM SET pg_contention.$name = '$value'; SELECT pg_reload_conf()");
	$waiter->settle("SHOW pg_contention.$name", $value);
	return;
}

subtest 'ten times more statements and objects than fit' => sub {

	# On a loaded machine even the shortest wait that we can stage is long.  Key 0 must cost far more.
	$db->clear;
	stage_advisory(1, 1) for 1 .. 5;
	my $costly = $db->query(
		"SELECT greatest(500, ceil(4 * sum(wait_time))) FROM object_stats WHERE object = 'advisory 1'");

	$db->clear;
	stage_advisory(0, $costly);
	stage_advisory($_, 1, $_) for 1 .. 99;

	$db->expect(
		"SELECT count(*), count(*) + (SELECT object_dealloc FROM info) FROM object_stats",
		'10|100', 'each object is kept or counted as lost');
	$db->expect(
		'SELECT count(*), count(*) + (SELECT statement_dealloc FROM info) >= 100 FROM statement_stats',
		'10|t', 'and each statement');
	$db->expect('SELECT dealloc = object_dealloc + statement_dealloc FROM info', 't', 'dealloc is their sum');
	$db->expect("SELECT waits FROM object_stats WHERE object = 'advisory 0'", 1, 'the costliest object stays');
	$db->expect(
		q{SELECT lock_waits FROM statement_stats WHERE query = 'SELECT pg_advisory_xact_lock($1)' AND lock_wait_time >= 500},
		1, 'and the costliest statement');
	$db->expect("SELECT waits FROM lock_stats WHERE locktype = 'advisory'", 100, 'lock_stats loses nothing');
	$db->expect(
		q{SELECT count(*), min(object), max(seq) - min(seq), (SELECT history_overwritten FROM info)
		  FROM lock_wait_history},
		'10|advisory 90|9|90', 'the history keeps the latest, and counts the rest');

	my $before = $db->query('SELECT stats_reset FROM info');
	$db->clear;
	$db->expect(
		qq{SELECT dealloc, history_overwritten, stats_reset > '$before',
		          (SELECT count(*) FROM lock_wait_history), (SELECT count(*) FROM object_stats),
		          (SELECT count(*) FROM lock_stats), (SELECT sum(lock_waits) FROM backend_stats),
		          (SELECT count(*) FROM statement_stats WHERE lock_waits > 0),
		          (SELECT count(*) FROM wait_histogram WHERE wait_type = 'Lock')
		   FROM info},
		'0|0|t|0|0|0|0|0|0', 'reset() zeroes everything');
};

subtest 'eviction takes the cheapest of the older half' => sub {
	plan skip_all => 'sampled times tie' unless $db->exact;

	$db->clear;
	stage_advisory($_, 1) for 1 .. 10;

	# Make keys 1, 2, 4 and 5 cost over twice as much as key 3, then use the others again.
	my $cheap = $db->query("SELECT ceil(wait_time) FROM object_stats WHERE object = 'advisory 3'");
	stage_advisory($_, 2 * $cheap) for 1, 2, 4, 5;
	stage_advisory($_, 1) for 6 .. 11;
	$db->expect(
		"SELECT n FROM generate_series(1, 11) n WHERE 'advisory ' || n NOT IN (SELECT object FROM object_stats)",
		3, 'to make room for a new key');
};

subtest 'costly old keys leave room for the table that is hot now' => sub {
	plan skip_all => 'a sampler misses such short waits' unless $db->exact;

	my $other = $db->session;

	$db->query('CREATE TABLE hot ()');
	$db->clear;
	$holder->query('BEGIN; LOCK hot; SELECT pg_advisory_xact_lock(g) FROM generate_series(1, 60) g');
	$other->attempt(join ';', 'SET lock_timeout = 50', map { "SELECT pg_advisory_lock($_)" } 1 .. 10);
	$_->query('SET lock_timeout = 1') for $waiter, $other;
	for my $key (11 .. 60)
	{
		$waiter->attempt('TABLE hot');
		$other->attempt("SELECT pg_advisory_lock($key)");
		$db->query('TABLE object_stats') if $key % 10 == 0;
	}
	$waiter->query('RESET lock_timeout');
	$holder->query('COMMIT');
	cmp_ok($db->query("SELECT coalesce(sum(waits), 0) FROM object_stats WHERE relid = 'hot'::regclass"),
		'>=', 35, 'it keeps its counts');
};

subtest 'waits take only striped locks of ours' => sub {
	plan skip_all => 'a sampler does not count acquisitions' unless $db->exact;

	my $exclusive = "SELECT coalesce(sum(exclusive_acquires), 0) FROM lwlock_stats WHERE name = 'pg_contention'";

	configure('history_min_duration', '1h');
	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
	$waiter->query('SET lock_timeout = 1');
	$db->clear;
	$waiter->attempt(join ';', ('SELECT pg_advisory_lock(1)') x 100);
	$waiter->query('RESET lock_timeout');
	$holder->query('COMMIT');

	# A wait that fails is always kept, which locks one stripe of the history and one of its inbox.
	my $kept = $db->query('SELECT count(*) + (SELECT history_overwritten FROM info) FROM lock_wait_history');
	cmp_ok($db->query($exclusive) - 2 * $kept, '<', $kept, "for $kept waits");
	configure('history_min_duration', '0');
};

subtest 'try-locks fail on ever new keys' => sub {
	plan skip_all => 'a sampler does not see them' unless $db->exact;

	$db->clear;
	stage_advisory(0, 1);
	$db->expect('SELECT object FROM object_stats', 'advisory 0', 'one key was waited for');
	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(g) FROM generate_series(1, 300) g');
	$waiter->query('SELECT pg_try_advisory_lock(g) FROM generate_series(1, 300) g');
	$holder->query('COMMIT');
	$db->expect(
		q{SELECT sum(waits), sum(nowait_failures), count(object), (SELECT object_dealloc FROM info),
		         (SELECT sum(nowait_failures) FROM lock_stats)
		  FROM object_stats},
		'1|300|5|0|300', 'all are counted, and nothing is evicted');
};

subtest 'settings' => sub {
	for my $case (
		[ 'max', 9, '10 .. 1000000' ],
		[ 'history_size', 1000001, '10 .. 1000000' ],
		[ 'history_min_duration', -1, '0( ms)? .. 2147483647' ],
		[ 'sample_interval', 0, '1( ms)? .. 10000' ])
	{
		my ($name, $value, $bounds) = @$case;

		$waiter->attempt("ALTER SYSTEM SET pg_contention.$name = $value");
		like($waiter->output, qr/outside the valid range.*\($bounds/, "$name is refused with its bounds");
	}

	configure('history_min_duration', '1h');
	LockSession::wait_until(
		'a wait that is counted and not kept',
		sub {
			$db->clear;
			stage_advisory(1, 1);
			$db->settle('SELECT waits FROM lock_stats', 1);
			return $db->query('SELECT count(*) FROM lock_wait_history') == 0;
		});
	configure('history_min_duration', '0');

	configure('enabled', 'off');
	$db->settle('SELECT enabled FROM info', 'f');
	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(2)');
	is($waiter->attempt('SET lock_timeout = 100; SELECT pg_advisory_lock(2); RESET ALL'),
		'55P03', 'a wait while disabled');
	$holder->query('COMMIT');
	configure('enabled', 'on');
	stage_advisory(3, 1);
	$db->expect("SELECT object FROM object_stats ORDER BY 1", "advisory 1\nadvisory 3", 'is not recorded');
};

subtest 'odd names, and another encoding' => sub {
	my $name = qq{"a ""b"" 'c'\t\x01\\"};

	$db->query("CREATE TABLE $name ()");
	$db->query("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'");
	$db->query("CREATE DATABASE raw TEMPLATE template0 ENCODING 'SQL_ASCII'");
	$db->clear;
	$db->stage($holder, "LOCK $name", $waiter, "TABLE $name");
	$db->expect('SELECT object, query FROM lock_wait_history',
		"public.$name|TABLE $name;", 'quotes and control characters are kept');

	$db->clear;
	$db->stage($holder, "LOCK $name", $waiter, "SELECT 'x" . ("\xc3\xa9" x 600) . "' FROM $name");
	$db->expect("SELECT convert_to(right(query, 1), 'UTF8') FROM lock_wait_history",
		'\xc3a9', 'a long query is cut between characters');

	for my $case ([ 'latin', 'LATIN1', "\xc3\xa9" ], [ 'raw', 'SQL_ASCII', '?' ])
	{
		my ($dbname, $encoding, $shown) = @$case;
		my @pair = map { $db->session($dbname) } 1 .. 2;

		$_->query("SET client_encoding = '$encoding'") for @pair;
		$pair[0]->query(qq{CREATE TABLE "caf\xe9" ()});
		$db->clear;
		$db->stage($pair[0], qq{LOCK "caf\xe9"}, $pair[1], qq{TABLE "caf\xe9"});
		$db->query("SET client_encoding = 'UTF8'");
		$db->expect(
			'SELECT query, object FROM lock_wait_history',
			qq{TABLE "caf$shown";|public."caf$shown"},
			"text from a $encoding database is valid here");
	}

	is($waiter->attempt('TABLE pg_stat_statements'), '22021', 'that text breaks pg_stat_statements');
	$db->expect('SELECT query, calls FROM statement_stats WHERE lock_waits > 0',
		'TABLE "caf?"|1', 'but not statement_stats');
};

subtest 'reset() and dying readers under load' => sub {
	my $read_all = join ' ', map { "PERFORM count(*) FROM contention.$_;" } @views;
	my $file = $db->node->basedir . '/contend.sql';

	append_to_file($file,
		"\\set key random(1, 30)\nSELECT pg_advisory_xact_lock(:key), pg_advisory_xact_lock(0), pg_sleep(0.01);\n");
	my $load = IPC::Run::start(
		[ 'pgbench', '-n', '-C', '-c4', '-j4', '-T3600', '-f', $file, $db->node->connstr('postgres') ],
		'&>', \my $output);

	my @totals;
	LockSession::wait_until(
		'some waits',
		sub {
			push @totals, $db->query('SELECT sum(lock_waits) FROM backend_stats');
			return $totals[-1] > $totals[0] + 50;
		});
	is_deeply([ sort { $a <=> $b } @totals ], \@totals, 'no total falls while backends come and go');

	for my $signal (('cancel', 'terminate') x 4)
	{
		my $reader = $db->session;
		my $pid = $reader->pid;

		$reader->submit("DO 'BEGIN LOOP $read_all PERFORM contention.reset(); END LOOP; END'");
		my $reset = $db->query('SELECT stats_reset FROM info');
		$db->settle("SELECT stats_reset > '$reset' FROM info", 't');
		$db->query("SELECT pg_${signal}_backend($pid)");
		like($reader->finish, qr/^(57014|57P01|lost)$/, "a reader ends on $signal");
	}
	$db->expect('SELECT sum(waits) BETWEEN 1 AND 1e6, max(max_wait_time) < 1e6 FROM lock_stats',
		't|t', 'counting goes on');
	$load->kill_kill;
	unlike($output // '', qr/ERROR|FATAL/, 'the load saw no error');
	$db->settle("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'", 0);
};

subtest 'a crash restart' => sub {
	my $before = $db->query('SELECT stats_reset FROM info');
	my $offset = -s $db->node->logfile;

	kill 'KILL', $waiter->pid;
	$db->node->wait_for_log(qr/ready to accept connections/, $offset);
	$db->reconnect;
	$db->expect("SELECT stats_reset > '$before', (SELECT count(*) FROM lock_wait_history) FROM info",
		't|0', 'starts from zero');
	($holder, $waiter) = map { $db->session } 1 .. 2;
	stage_advisory(1);
	$db->expect(
		'SELECT sum(waits), (SELECT sum(lock_waits) FROM statement_stats) FROM lock_stats',
		'1|1', 'and counts each wait once');
	$db->expect('SELECT blocker_state FROM lock_wait_history',
		'idle in transaction', 'sessions are read from the new shared memory');
};

subtest 'without pg_stat_statements' => sub {
	$db->node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_contention'");
	$db->node->restart;
	$db->reconnect;
	$db->clear;
	($holder, $waiter) = map { $db->session } 1 .. 2;
	stage_advisory(1);
	$waiter->query('SET compute_query_id = on');
	stage_advisory(1);
	$db->expect(
		'SELECT queryid IS NULL, lock_waits, query FROM statement_stats WHERE lock_waits > 0 ORDER BY 1',
		"f|1|\nt|1|", 'waits are charged, by query id if there is one');
};

subtest 'without preloading' => sub {
	$db->node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
	$db->node->restart;
	$waiter = $db->session;
	for my $sql ('SELECT contention.reset()', map { "TABLE contention.$_" } @views)
	{
		$waiter->attempt($sql);
		like($waiter->output, qr/55000: .*HINT: .*shared_preload_libraries = 'pg_contention'/s,
			"$sql gives the line to add");
	}
	is($waiter->query('SELECT source, stats_reset, dealloc, enabled FROM contention.info'),
		'none|||f', 'info says so');
};

done_testing();
