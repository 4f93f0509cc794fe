# An incident is on file after a flood, a crash and a drop, and on no other server.

use strict;
use warnings FATAL => 'all';

use File::stat;
use HistoryFile;
use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;

my $stats = StatsNode->new(
	'primary', 'deadlock_timeout = 50ms',
	allows_streaming => 1,
	extra => ['--allow-group-access']);
my $node = $stats->node;

$stats->query(
	q{CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE app LOGIN;
	  CREATE TABLE on_standby (); CREATE DATABASE shop});
$node->safe_psql(
	'shop', q{CREATE TABLE orders (id int, customer text); CREATE TABLE jobs ();
	  CREATE TABLE left_side (); CREATE TABLE right_side (); GRANT ALL ON jobs TO app});

sub named
{
	my ($name) = @_;
	my $session = $stats->session('shop');

	$session->query("SET application_name = '$name'");
	return $session;
}

# Two transactions, one after the other, keep a migration and a reader waiting.
my ($first, $second, $migration, $reader) =
  map { named($_) } qw(first second migration reader);
$first->query("BEGIN; INSERT INTO orders VALUES (7, 'Ann'); SELECT 1");
$second->query('BEGIN; SELECT count(*) FROM orders; SELECT 2');
$stats->block($migration, 'ALTER TABLE orders ADD note text');
$stats->block($reader, "SELECT FROM orders WHERE customer = 'Bob'");

# Meanwhile, a long wait that will end, a deadlock and a flood.
my ($holder, $waiter) = map { named($_) } qw(cron patient);
$holder->query('SELECT pg_advisory_lock(42)');
$stats->block($waiter, 'SELECT pg_advisory_lock(42)');
my ($left, $right) = map { named($_) } qw(left right);
$left->query("SET deadlock_timeout = '1h'; BEGIN; LOCK left_side");
$right->query("SET deadlock_timeout = '300ms'; BEGIN; LOCK right_side");
$stats->block($left, 'LOCK right_side');
is($right->attempt('LOCK left_side'), '40P01', 'a deadlock is staged');
$left->finish;
$_->query('ROLLBACK') for $left, $right;

$stats->expect(
	q{SELECT string_agg(concat_ws('|', application_name, outcome, wait_end, object, root_application_name), ' ' ORDER BY wait_start)
	  FROM waits() WHERE object = 'public.orders'},
	'migration|unfinished|public.orders|first reader|unfinished|public.orders|first',
	'waits are on file before they end');
my $patient =
  "SELECT seq, outcome, repeats, wait_time >= 1000 FROM waits() WHERE object = 'advisory 42'";
$stats->settle("SELECT outcome FROM ($patient) w", 'unfinished');
my $seq = $stats->query("SELECT seq FROM ($patient) w");
$holder->query('SELECT pg_advisory_unlock(42)');
$waiter->finish;
$stats->expect($patient, "$seq|granted|1|t", 'a wait that ends keeps its one row');

my $moment =
  $stats->query('SELECT max(sample_time) FROM activity() WHERE root_pid = '
	  . $first->pid);
my $handover = $stats->query('SELECT clock_timestamp()');
$first->query('COMMIT');

if ($stats->exact)
{
	$left->query('BEGIN; LOCK jobs');
	$right->query(
		q{DO $$ BEGIN FOR i IN 1..3000 LOOP BEGIN LOCK jobs NOWAIT;
		  EXCEPTION WHEN lock_not_available THEN END; END LOOP; END $$});
	$left->query('COMMIT');
	is( $stats->query(
			q{SELECT sum(repeats), count(*) < 100, (SELECT history_overwritten > 0 FROM info)
			  FROM waits() WHERE object = 'public.jobs' AND outcome = 'nowait'}),
		'3000|t|t',
		'a flood that wraps the ring is counted in a few rows');
}

$stats->expect(
	q{SELECT wait_time > 1000 FROM top_blockers() WHERE application_name = 'second'},
	't', 'the second root is charged in its turn');
my $seqs = $stats->query('SELECT array_agg(seq ORDER BY seq) FROM waits()');

$node->stop('immediate');
$node->start;
$stats->reconnect;
$node->safe_psql('shop', 'DROP TABLE orders, left_side; CREATE TABLE other ()');

my $watcher = $stats->session_as('watcher');
$watcher->query('SET search_path = contention');
is( $watcher->query(
		q{SELECT application_name, datname, outcome, wait_time >= 1000, mode, query, blocker_reason, root_lock_query
		  FROM waits() WHERE object = 'public.orders' ORDER BY wait_start}),
	q{migration|shop|unfinished|t|AccessExclusiveLock|ALTER TABLE orders ADD note text;|holds|INSERT INTO orders VALUES ($1, $2);
reader|shop|unfinished|t|AccessShareLock|SELECT FROM orders WHERE customer = $1;|queued_ahead|INSERT INTO orders VALUES ($1, $2);},
	'waits that ended in a crash name their dropped table');
is( $watcher->query(
		qq{SELECT datname, application_name, lock_query, waits,
		          last_seen <= '$handover'::timestamptz + interval '1 s'
		   FROM top_blockers() WHERE object = 'public.orders' AND application_name = 'first'
		   UNION ALL
		   SELECT datname, application_name, lock_query, waits,
		          first_seen >= '$moment'
		   FROM top_blockers() WHERE object = 'public.orders' AND application_name <> 'first'}),
	q{shop|first|INSERT INTO orders VALUES ($1, $2);|2|t
shop|second|SELECT count(*) FROM orders;|2|t},
	'each stretch is charged to the root of its moment, not to the migration');
is( $watcher->query(
		q{SELECT abs((SELECT sum(wait_time) FROM top_blockers() WHERE object = 'public.orders') -
		             (SELECT sum(wait_time) FROM waits() WHERE object = 'public.orders')) < 1}),
	't', 'and the stretches add up to the waits');
is( $watcher->query(
		qq{SELECT application_name, state, wait_event_type, object, root_pid, lock_query IS NOT NULL
		   FROM activity('$moment', '$moment') WHERE application_name IN ('first', 'reader') ORDER BY 1}),
	"first|idle in transaction|Client|||t\nreader|active|Lock|public.orders|"
	  . $first->pid . '|f',
	'a sample has the idle root');
is( $watcher->query(
		qq{SELECT depth, left(tree, 16), state, waiters, advice FROM lock_tree_at('$moment')
		   WHERE root_pid = } . $first->pid),
	"0|SELECT \$1;|idle in transaction|2|\n1|-> ALTER TABLE o|waiting|1|\n2|  -> SELECT FROM|waiting|0|",
	'the tree of that moment offers nobody to end');
is( $watcher->query(
		q{SELECT application_name, victim, object, query, blocker_lock_query FROM past_deadlocks()}),
	"right|t|public.left_side|LOCK left_side;|LOCK left_side;\nleft|f|public.right_side|LOCK right_side;|LOCK right_side;",
	'the deadlock has both members');
is( $watcher->query(
		q{SELECT bool_or(d::text ~ 'public.orders'), bool_or(advice ~ 'pg_(terminate|cancel)_backend') FROM diagnose() d}),
	't|f', 'diagnose finds the queue, and offers nobody to end');
is( $watcher->query(
		qq{SELECT peak_sessions >= 2, longest_wait >= 1000 FROM activity_summary('$moment', '$moment')
		   WHERE wait_event_type = 'Lock'}),
	't|t', 'the summary has the waiters');
is( $watcher->query(
		qq{SELECT count(*) FROM waits('$moment', '$moment') WHERE object = 'public.orders'}),
	2, 'a period finds the waits that span it');
is($watcher->query("SELECT count(*) FROM waits(until => now() - interval '1 h')"),
	0, 'and no others');
is($watcher->attempt("SELECT waits(now(), now() - interval '1 s')"),
	'22023', 'a period that runs backwards is refused');

# Short waits, whose table is renamed and dropped as soon as the writer has seen them
($holder, $waiter) = map { named($_) } qw(holder waiter);
$stats->stage($holder, 'LOCK other', $waiter, 'TABLE other', 30);
$stats->expect("SELECT count(*) FROM waits() WHERE object = 'public.other'",
	1, 'a short wait is there at once');
$holder->query('ALTER TABLE other RENAME TO renamed');
$stats->stage($holder, 'LOCK renamed', $waiter, 'TABLE renamed', 30);
$stats->expect("SELECT count(*) FROM waits() WHERE object = 'public.renamed'",
	1, 'a table is named as it was at each wait');
$holder->query('DROP TABLE renamed');
$stats->query('SELECT contention.reset()');
is( $stats->query(
		qq{SELECT array_agg(seq ORDER BY seq) FILTER (WHERE application_name IS DISTINCT FROM 'waiter'),
		          min(seq) FILTER (WHERE object = 'public.other') > ALL ('$seqs') FROM waits()}),
	"$seqs|t",
	'reset() leaves the files, and a restart reuses no seq');
is( $stats->query(
		"SELECT wait_time BETWEEN 25 AND 60000, waits FROM top_blockers() WHERE lock_query = 'LOCK other;'"),
	't|1', 'a short wait is charged too');

is( $stats->query(
		q{SELECT array_agg(replace(attname, 'ctid', 'row_ctid') ORDER BY attnum) =
		         (SELECT proargnames[3:2 + max(attnum)] FROM pg_proc WHERE oid = 'waits'::regproc)
		  FROM pg_attribute WHERE attrelid = 'lock_wait_history'::regclass}),
	't', 'waits() has the columns of lock_wait_history');

my $plain = $stats->session_as('app');
is($plain->attempt("SELECT contention.$_"), '42501', "an ordinary role may not call $_")
  for qw(activity() waits() top_blockers() diagnose() past_deadlocks()
  activity_summary() lock_tree_at(now()) forget());
is($watcher->attempt('SELECT forget()'), '42501', 'nor may pg_monitor forget');

is( join(' ', map { sprintf '%o', stat($_)->mode & oct 777 }
		HistoryFile::folder($node), (HistoryFile::paths($node))[0]),
	'700 600',
	'the files are private, though the data directory is open to its group');

# A standby that is made by copying the data directory has the files.
$node->stop;
$node->backup_fs_cold('copy');
$node->start;
$stats->reconnect;
my $standby_node = PostgreSQL::Test::Cluster->new('standby');
$standby_node->init_from_backup($node, 'copy', has_streaming => 1);
ok(scalar(() = HistoryFile::paths($standby_node)), 'a copy has the files');
$standby_node->start;
my $standby = StatsNode->attach($standby_node);
is($standby->query("SELECT count(*) FROM waits() WHERE datname = 'shop'"),
	0, 'but does not show them as its own');

my $standby_reader = $standby->session;
$stats->query('BEGIN; LOCK on_standby; SELECT pg_switch_wal()');
$standby->settle(
	"SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'", 1);
$standby->block($standby_reader, 'TABLE on_standby', 30);
$stats->query('COMMIT');
$standby_reader->finish;
$standby->expect(
	"SELECT object, blocker_kind FROM waits() WHERE query = 'TABLE on_standby;'",
	'public.on_standby|startup', 'a standby keeps a history of its own');
$standby_node->stop('immediate');

$node->backup('base');
ok(!-e $node->backup_dir . '/base/pg_stat_tmp/pg_contention',
	'a base backup leaves the history out');

my @before = HistoryFile::paths($node);
$stats->query('SELECT forget()');
is( (grep { -e } @before) . '|' . $stats->query('SELECT count(*) FROM waits()'),
	'0|0', 'forget() deletes the files');

done_testing();
