# Change a B-tree behind a session that has copies of its upper pages, between
# its scans and in the middle of one.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SafetyNodes qw(new_node log_is_clean);
use Test::More;

my $node = new_node('btree');
$node->append_conf(
	'postgresql.conf', q{
autovacuum = off
bgwriter_lru_maxpages = 0
shared_buffers = 64MB
wal_keep_size = 1GB
allow_in_place_tablespaces = on
enable_seqscan = off
enable_bitmapscan = off
jit = off
});
$node->start;

# A page holds 19 keys, so 600 rows make three levels.  Their numbers are
# multiples of 10, which leaves room for splits.
my $admin = LockSession->new($node);
$admin->query(
	q{
CREATE EXTENSION injection_points;
CREATE EXTENSION buffer_version_probe;
CREATE FUNCTION key(n int) RETURNS text IMMUTABLE PARALLEL SAFE RETURN rpad(lpad(n::text, 6, '0'), 400, '.');
CREATE TABLE t (k text COLLATE "C", n int);
CREATE INDEX i ON t (k);
CREATE PROCEDURE fill(low int, high int, step int = 10) LANGUAGE sql
  AS 'INSERT INTO t SELECT key(n), n FROM generate_series(low, high, step) n';
CREATE FUNCTION found(low int, high int, step int = 10) RETURNS bigint LANGUAGE sql
  AS 'SELECT count(*) FROM generate_series(low, high, step) p WHERE p = (SELECT n FROM t WHERE k = key(p))'
});

my $PROBE = 'SELECT n FROM t WHERE k = key(3000)';
my $ROOT_BUFFER = "SELECT buffer_of('i', btree_fast_root('i'))";
my $reader;

sub new_reader
{
	$reader = LockSession->new($_[0] // $node);
	$reader->query('SELECT injection_points_set_local()');
	return;
}

# How often the reader passes an injection point while it runs $sql.
sub passes
{
	my ($point, $sql) = @_;

	$reader->query("SELECT injection_points_attach('$point', 'notice')");
	my $count = () = $reader->query($sql) =~ /notice triggered/g;
	$reader->query("SELECT injection_points_detach('$point')");
	return $count;
}

sub copies_used { return passes('btree-copy-checked', $_[0]); }

sub warm_up
{
	$reader->query('SELECT found(10, 6000)');
	return is(copies_used($PROBE), 2, 'the reader has copies of both upper levels');
}

sub start_afresh
{
	$admin->query('TRUNCATE t; CALL fill(10, 6000)');
	new_reader();
	return warm_up();
}

# What a query prints in the reader, with copies and without.
sub with_and_without
{
	my ($sql) = @_;

	return map { $reader->query("SET btree_page_copies = $_; $sql; RESET btree_page_copies") } qw(on off);
}

sub hits_are_the_same
{
	my ($sql) = @_;
	my $explain = "EXPLAIN (ANALYZE, BUFFERS, COSTS OFF, TIMING OFF, SUMMARY OFF) $sql";

	$reader->query($explain);
	my ($with, $without) = map { /(shared hit=\d+.*)/ ? $1 : die $_ } with_and_without($explain);
	return is($with, $without, 'EXPLAIN shows the same hits as without copies');
}

# Vacuum until the deleted pages are free, if no snapshot keeps them.  Returns
# the numbers of deleted and of free pages.
sub vacuum
{
	my $report = $admin->query('VACUUM t; SELECT pg_current_xact_id(); VACUUM (VERBOSE, INDEX_CLEANUP ON) t');

	return $report =~ /index "i": .* (\d+) currently deleted, (\d+) reusable/ ? ($1, $2) : die $report;
}

# Give the pages of the rows 1000 to 4000 to higher keys, and put the rows back.
# An old downlink then leads too far to the right.
sub recycle
{
	$admin->query('DELETE FROM t WHERE n BETWEEN 1000 AND 4000');
	cmp_ok((vacuum())[1], '>', 10, 'pages are recycled');
	$admin->query('CALL fill(6010, 10000); CALL fill(1000, 4000)');
	return;
}

sub stop_at
{
	my ($point, $sql) = @_;

	$reader->query("SELECT injection_points_attach('$point', 'wait')");
	$reader->submit($sql);
	$admin->settle('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $reader->pid, $point) eq $point
	  or die 'the reader did not stop';
	$admin->query("SELECT injection_points_detach('$point')");
	return;
}

sub resume
{
	$admin->query("SELECT injection_points_wakeup('$_[0]')");
	$reader->finish;
	return $reader->output;
}

subtest 'a copy counts as its page would' => sub {
	start_afresh();
	hits_are_the_same('SELECT found(10, 6000)');

	my $counts = q{SELECT pg_stat_force_next_flush() \g /dev/null
		SELECT pg_stat_get_blocks_fetched('i'::regclass) AS fetched, pg_stat_get_blocks_hit('i'::regclass) AS hit \gset
		};
	is( $reader->query(
			"$counts SELECT :fetched AS f, :hit AS h \\gset\n $PROBE; $counts SELECT :fetched - :f, :hit - :h"),
		"3000\n3|3", 'pg_statio has a hit for each level');

	my $buffer = $admin->query($ROOT_BUFFER);
	$admin->query("SELECT buffer_take_usage($buffer)");
	is(copies_used('SELECT found(10, 30)'), 6, 'three scans use copies');
	is($admin->query("SELECT buffer_take_usage($buffer)"), 3, "and each raises the root's usage count");

	is(copies_used("SET btree_page_copies = off; $PROBE; RESET btree_page_copies"), 0, 'the setting turns them off');
	$reader->query('CREATE TEMP TABLE t (LIKE t INCLUDING INDEXES); CALL fill(10, 2000)');
	is(copies_used('SELECT found(10, 2000)'), 0, 'a temporary index has none');
};

subtest 'each kind of scan' => sub {
	new_reader();
	$reader->query(
		q{
		CREATE TABLE kinds AS
		  SELECT nullif(n % 13, 0) AS a, key(nullif(n % 7, 0)) COLLATE "C" AS b, n FROM generate_series(1, 1500) n;
		CREATE INDEX ON kinds (a DESC NULLS LAST, b NULLS FIRST) WITH (deduplicate_items = off);
		ANALYZE kinds;
		SET enable_sort = off});
	my @conditions = (
		(map { ("a $_ p % 14", "a = p % 13 AND b $_ key(p % 8)") } qw(< <= = >= >)),
		'a IS NULL AND b = key(p % 8)', 'a = p % 13 AND b IS NULL', 'b = key(p % 8)',
		'a = ANY (ARRAY[p % 13, p % 5]) AND b = ANY (ARRAY[key(p % 8), key(3)])',
		'(a, b) > (p % 13, key(p % 8))');

	# The scan's first 20 keys show where it began, and have no ties to break.
	for my $order ('a DESC NULLS LAST, b NULLS FIRST', 'a NULLS FIRST, b DESC NULLS LAST')
	{
		my $sql = join ';', map {
			"SELECT md5(string_agg(ARRAY(SELECT (a, left(b, 6), n) FROM kinds WHERE $_ ORDER BY $order LIMIT 20)::text, ''))
			 FROM generate_series(1, 40) p"
		} @conditions;
		my ($with, $without) = with_and_without($sql);

		is($with, $without, "the same rows by $order");
		cmp_ok(copies_used($sql), '>', 1000, 'through copies');
	}

	my ($with, $without) = with_and_without(
		q{BEGIN ISOLATION LEVEL SERIALIZABLE;
		  SELECT count(*) FROM kinds WHERE a = 5 AND b = key(3);
		  SELECT locktype, page FROM pg_locks WHERE relation = 'kinds_a_b_idx'::regclass AND mode = 'SIReadLock' ORDER BY 2;
		  ROLLBACK});
	like($with, qr/^page\|\d+$/m, 'a serializable scan locks leaves');
	is($with, $without, 'the same ones');

	my $parallel = 'SELECT count(*), sum(n) FROM kinds WHERE b = key(3)';
	$reader->query(
		q{SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET cpu_tuple_cost = 10;
		  SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0});
	like($reader->query("EXPLAIN $parallel"), qr/Parallel Index Scan/, 'a parallel skip scan');
	is($reader->query($parallel), '214|160179', 'finds its rows');
};

subtest 'between scans, pages are deleted and recycled' => sub {
	start_afresh();
	recycle();
	is($reader->query('SELECT found(10, 10000)'), 1000, 'every row is found');
};

subtest 'the same after the pages have moved to other buffers' => sub {
	start_afresh();
	$admin->query("SELECT buffer_evict('i')");
	recycle();
	is($reader->query('SELECT found(10, 10000)'), 1000, 'every row is found');
};

subtest 'the same in an unlogged index, whose pages have no LSN' => sub {
	$admin->query('ALTER TABLE t SET UNLOGGED');
	start_afresh();
	recycle();
	is($reader->query('SELECT found(10, 10000)'), 1000, 'every row is found');
	$admin->query('ALTER TABLE t SET LOGGED');
};

subtest 'a writer has locked the root, and has not yet marked it dirty' => sub {
	start_afresh();
	my $writer = LockSession->new($node);
	$writer->query("SELECT injection_points_attach('btree-page-locked', 'wait')");
	$writer->submit("SELECT btree_lock_page('i', btree_fast_root('i'))");
	$admin->settle('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $writer->pid, 'btree-page-locked') eq
	  'btree-page-locked'
	  or die 'the writer did not stop';
	is($reader->query('SELECT found(10, 6000)'), 600, 'a scan passes through its copy');

	$admin->query("SELECT injection_points_detach('btree-page-locked'), injection_points_wakeup('btree-page-locked')");
	$writer->finish;
	is(copies_used($PROBE), 1, "once the writer is done, the root's copy is not used");
};

subtest 'downlinks that lead in a circle' => sub {
	for my $case ([ 1000, 'above the leaves' ], [ 6000, 'higher up' ])
	{
		my ($last, $where) = @$case;

		$admin->query(
			"CREATE UNLOGGED TABLE circle AS SELECT key(n) COLLATE \"C\" AS k FROM generate_series(10, $last, 10) n;
			 CREATE INDEX circle_k ON circle (k);
			 SELECT btree_link_to_itself('circle_k', btree_fast_root('circle_k'))");
		new_reader();
		$reader->query("SET statement_timeout = '200ms'");
		is($reader->attempt('SELECT FROM circle WHERE k = key(500)'), '57014', "a scan can be cancelled $where");
		$admin->query('DROP TABLE circle');
	}
};

subtest 'the root moves' => sub {
	start_afresh();
	my $root = $admin->query("SELECT btree_fast_root('i')");
	$admin->query('CALL fill(6001, 11000, 1)');
	isnt($admin->query("SELECT btree_fast_root('i')"), $root, 'up');
	is($reader->query('SELECT found(10, 11000)'), 1100, 'every row is found');
	is(copies_used($PROBE), 3, 'through copies of three levels');

	$admin->query('DELETE FROM t WHERE n <= 10950');
	vacuum();
	is($reader->query('SELECT found(10901, 11000, 1)'), 50, 'and down');
	is(copies_used('SELECT found(11000, 11000)'), 1, 'to one level');
};

subtest 'the index gets a new file' => sub {
	start_afresh();
	$admin->query("CREATE TABLESPACE elsewhere LOCATION ''");

	# Until the transaction ends, the old file's pages are there and unchanged.
	for my $change (
		'ALTER INDEX i SET (fillfactor = 50); REINDEX INDEX i',
		'TRUNCATE t; CALL fill(6000, 10, -10)',
		'ALTER INDEX i SET TABLESPACE elsewhere; CALL fill(1, 600, 10)')
	{
		is($reader->query("BEGIN; $change; SELECT found(10, 6000); ROLLBACK; SELECT found(10, 6000)"),
			"600\n600", $change);
	}
	$admin->query('REINDEX INDEX CONCURRENTLY i');
	is($reader->query('SELECT found(10, 6000)'), 600, 'REINDEX CONCURRENTLY in another session');
};

subtest 'the index is truncated and keeps its file' => sub {
	new_reader();
	$reader->query('BEGIN; TRUNCATE t; CALL fill(10, 6000)');
	warm_up();
	my $file = $reader->query("SELECT pg_relation_filenode('i')");
	my $buffer = $reader->query($ROOT_BUFFER);
	my $version = $reader->query("SELECT buffer_version($buffer)");

	is($reader->query("TRUNCATE t; SELECT pg_relation_filenode('i'), buffer_version($buffer) > $version"),
		"$file|t", "the root's buffer has a new version");
	is($reader->query('SELECT found(10, 6000); CALL fill(6000, 10, -10); SELECT found(10, 6000); COMMIT'),
		"0\n600", 'no old row is found, and every new one');
};

for my $point (qw(btree-copy-checked btree-copy-before-leaf))
{
	subtest "pages split under a scan at $point" => sub {
		start_afresh();
		stop_at($point, $PROBE);
		$admin->query("CALL fill(2001, 2999, 2); SELECT buffer_evict('i')");
		is(resume($point), 3000, 'it finds its row');
	};

	subtest "pages are deleted under a scan at $point" => sub {
		start_afresh();
		$admin->query('DELETE FROM t WHERE n BETWEEN 1000 AND 5500');
		stop_at($point, 'SELECT n FROM t WHERE k >= key(3000) ORDER BY k LIMIT 1');
		my ($deleted, $free) = vacuum();
		cmp_ok($deleted, '>', 20, 'VACUUM deletes them');
		is($free, 0, 'but the scan keeps them from being recycled');
		$admin->query('CALL fill(6010, 10000)');
		is(resume($point), 5510, 'it finds the next row');
	};
}

subtest 'a comparison function that runs queries' => sub {
	new_reader();
	$reader->query(
		q{
		CREATE FUNCTION meddle() RETURNS void LANGUAGE plpgsql AS $$
		DECLARE
		  command text := current_setting('test.command');
		BEGIN
		  SET test.command = '';
		  EXECUTE command;
		END $$;
		CREATE FUNCTION compare(a text, b text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN
		  IF current_setting('test.command', true) <> '' THEN PERFORM meddle(); END IF;
		  RETURN bttextcmp(a, b);
		END $$;
		CREATE OPERATOR CLASS meddling FOR TYPE text USING btree AS OPERATOR 3 =, FUNCTION 1 compare(text, text);
		CREATE TEMP SEQUENCE calls;
		BEGIN;
		DROP INDEX i;
		TRUNCATE t;
		CALL fill(10, 6000);
		CREATE INDEX i ON t (k meddling)});
	warm_up();

	for my $case (
		[ 'finds the copy in use stale', "SELECT buffer_evict('i'), found(3000, 3020)" ],
		[
			'accepts invalidations',
			'SET debug_discard_caches = 1; LOCK pg_am IN ROW SHARE MODE; RESET debug_discard_caches'
		])
	{
		my ($what, $command) = @$case;

		is( $reader->query("SET test.command = \$\$$command\$\$; $PROBE; SELECT current_setting('test.command') = ''"),
			"3000\nt", $what);
		$reader->query('SELECT found(3000, 3000) FROM generate_series(1, 100)');
	}

	is($reader->attempt("SET test.command = 'SELECT 1 / 0'; $PROBE"), '22012', 'raises an error');
	$reader->query('ROLLBACK; REINDEX INDEX i');
	warm_up();
};

subtest 'a buffer uses up its versions' => sub {
	start_afresh();
	my $buffer = $admin->query($ROOT_BUFFER);
	$admin->query("SELECT buffer_set_version($buffer, (2 ^ 32 - 4)::bigint)");
	warm_up();
	recycle();
	is($reader->query('SELECT found(10, 10000)'), 1000, 'every row is found');
	is($admin->query("SELECT buffer_version($buffer)"), 2**32 - 2, 'the version stays at its last');
	is(copies_used($PROBE), 1, 'and only that page goes without a copy');
};

subtest 'what is copied' => sub {
	$admin->query('TRUNCATE t; CALL fill(10, 1000)');
	new_reader();
	my $memory = "SELECT total_bytes FROM pg_backend_memory_contexts WHERE name = 'B-tree page copies'";

	$reader->query('SELECT found(10, 2000)');
	my $rounds = "SELECT buffer_evict('i'), found(10, 100 + %d * 10 + 0 * r) FROM generate_series(1, 30) r";
	is(passes('btree-copy-made', sprintf $rounds, 0), 0, 'not a page that never lasts for 16 visits');
	is(passes('btree-copy-made', sprintf $rounds, 10), 1, 'and only once if it goes soon after');

	# A page holds three of these keys, so the upper pages take over 1 MB.
	$reader->query(
		q{
		CREATE TABLE tall AS SELECT (SELECT string_agg(md5(n || '.' || m), '') FROM generate_series(1, 60) m) COLLATE "C" AS k
		  FROM generate_series(1, 1000) n;
		CREATE INDEX ON tall (k)});
	my $probes = q{SELECT count((SELECT 1 FROM tall WHERE k >= md5((p % 1000)::text) ORDER BY k LIMIT 1))
		FROM generate_series(1, 6000) p};
	$reader->query($probes);
	my $bytes = $reader->query($memory);
	ok($bytes > 500_000 && $bytes < 600_000, "a large index fills the budget and no more: $bytes bytes");
	cmp_ok(passes('btree-copy-made', $probes), '<', 30, 'random probes then replace few copies');

	$admin->query('CALL fill(1010, 6000)');
	$reader->query('SELECT found(3000, 3000 + 0 * r) FROM generate_series(1, 600) r');
	is(copies_used($PROBE), 2, 'but busy pages get in');
};

subtest 'more small roots than the table has entries' => sub {
	new_reader();
	$reader->query(
		q{
		CREATE SCHEMA crowd;
		SELECT format('CREATE UNLOGGED TABLE crowd.t%s AS SELECT key(n) COLLATE "C" AS k FROM generate_series(1, 20) n', i),
		       format('CREATE INDEX ON crowd.t%s (k)', i)
		  FROM generate_series(1, 540) i \gexec
		CREATE FUNCTION crowd.probe(i int, times int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
		  EXECUTE format('SELECT count((SELECT 1 FROM crowd.t%s WHERE k = key(1 + 0 * r))) FROM generate_series(1, %s) r', i, times);
		END $$;
		SELECT crowd.probe(i, 20) FROM generate_series(1, 2) round, generate_series(1, 540) i ORDER BY round, i});

	# The last tables found their sets full.  A visit or two must not change that.
	my $outside = 540;
	$outside-- while $outside > 0 && copies_used("SELECT crowd.probe($outside, 1)");
	cmp_ok($outside, '>', 0, 'a root is left without a copy');
	$reader->query("SELECT crowd.probe($outside, 600)");
	is(copies_used("SELECT crowd.probe($outside, 1)"), 1, 'it gets in when it is busy');
	$reader->query(q{SELECT format('DROP TABLE crowd.t%s', i) FROM generate_series(1, 540) i \gexec});
};

subtest 'on a standby' => sub {
	$admin->query('DROP TABLE tall, kinds; DROP TABLESPACE elsewhere; TRUNCATE t; CALL fill(10, 6000)');
	$node->backup('base');
	my $start = $node->lsn('insert');
	$admin->query('CALL fill(1001, 1999, 2)');
	my $end = $node->lsn('flush');

	# Replay pauses when an internal page has split and its parent does not know.
	my @files = map { $admin->query("SELECT pg_walfile_name('$_')") } $start, $end;
	my ($records) = run_command(
		[
			$node->installed_command('pg_waldump'), '--rmgr=Btree', "--start=$start", "--end=$end",
			'--path=' . $node->data_dir . '/pg_wal', @files
		]);
	my ($split) = $records =~ /lsn: (\S+), .*desc: SPLIT_. level: 1,/ or die 'no internal page was split';

	my $standby = PostgreSQL::Test::Cluster->new('standby');
	$standby->init_from_backup($node, 'base', has_streaming => 1);
	$standby->append_conf('postgresql.conf', "recovery_target_lsn = '$split'");
	$standby->start;
	new_reader($standby);
	is($reader->settle('SELECT pg_get_wal_replay_pause_state()', 'paused'), 'paused', 'a split is incomplete');
	warm_up();
	is($reader->query('SELECT found(10, 6000)'), 600, 'every row is found');
	hits_are_the_same('SELECT found(10, 6000)');

	$reader->quit;
	$standby->adjust_conf('postgresql.conf', 'recovery_target_lsn', undef);
	$standby->restart;
	$node->wait_for_replay_catchup($standby);
	new_reader($standby);
	warm_up();
	recycle();
	$node->wait_for_replay_catchup($standby);
	is($reader->query('SELECT found(10, 10000)'), 1000, 'and after replay has recycled pages');

	$reader->quit;
	$standby->stop('immediate');
	log_is_clean($standby);
};

$node->stop('immediate');
log_is_clean($node);
done_testing();
