# Check the answer of every look-up, on a primary and its standby, while index
# pages are split, deleted, recycled and evicted, and tables get new files.
#
# In each round one server has buffers enough to keep the indexes' upper pages,
# and the other has so few that it evicts them all the time.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use List::Util qw(max shuffle);
use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use ReadLoad;
use ReadTables;
use SafetyNodes qw(new_node torture_seed log_is_clean);
use Test::More;

my @BUFFERS = ([qw(32MB 1MB)], [qw(1MB 32MB)], [qw(4MB 512kB)], [qw(512kB 4MB)]);

# The windows in which a read holds no lock, and once in how many passes a process pauses there
my %WINDOWS = (
	'snapshot-reuse-after-first-check' => 100,
	'snapshot-reuse-on-trial' => 300,
	'buffer-hint-before-pin' => 2000,
	'buffer-hint-wrong-page' => 1,
	'btree-copy-checked' => 2000,
	'btree-copy-before-leaf' => 500);

my $primary = new_node('primary');
$primary->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = jitter
autovacuum = off
wal_keep_size = 1GB
temp_buffers = 100
deadlock_timeout = 100ms
max_standby_streaming_delay = -1
wal_retrieve_retry_interval = 10ms
});
$primary->start;
$primary->safe_psql('postgres', 'CREATE EXTENSION amcheck; CREATE EXTENSION jitter;' . ReadTables::set_up());
$primary->stop;
$primary->backup_fs_cold('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
my @nodes = ($primary, $standby);

my (%outcomes, %records, $top_level);

sub count_wal_records
{
	my ($start, $end) = @_;

	# Given no file, pg_waldump looks at any one, which may still be empty.
	my @files = map { $primary->safe_psql('postgres', "SELECT pg_walfile_name('$_')") } $start, $end;

	open my $dump, '-|', $primary->installed_command('pg_waldump'), '--rmgr=Btree', '--rmgr=Storage',
	  "--start=$start", "--end=$end", '--path=' . $primary->data_dir . '/pg_wal', @files
	  or die "could not run pg_waldump: $!";
	while (my $line = <$dump>)
	{
		$records{$1}++ if $line =~ /desc: (\w+)/;
		$top_level = max($top_level // 0, $1) if $line =~ /desc: NEWROOT level: (\d+)/;
	}
	close $dump or die 'pg_waldump failed';
	return;
}

# Returns whether all the answers were right.
sub run_round
{
	my ($seed, $passes) = @_;
	my @buffers = @{ $BUFFERS[ ($seed - 1) % @BUFFERS ] };

	for my $i (0, 1)
	{
		$nodes[$i]->append_conf('postgresql.conf', "shared_buffers = $buffers[$i]");
		$nodes[$i]->start;
		$nodes[$i]->safe_psql('postgres', join ';', map { "SELECT jitter_attach('$_', $WINDOWS{$_})" } keys %WINDOWS);
	}

	srand $seed;
	my $load = ReadLoad->new(@nodes);
	my $start = $load->flush_wal;
	for my $phase (ReadLoad::phases(), (map { shuffle ReadLoad::phases() } 2 .. $passes), 'calm')
	{
		note $phase;
		$load->run_phase($phase);
		last if $load->faults;
	}
	my $end = $load->flush_wal;
	$load->finish;
	is(join("\n", $load->faults), '', "seed $seed, buffers @buffers: every answer is right") or return 0;

	$outcomes{$_} += $load->outcomes->{$_} for keys %{ $load->outcomes };
	$outcomes{ $_->name . ' evicts' } +=
	  $_->safe_psql('postgres', "SELECT sum(evictions) FROM pg_stat_io WHERE object = 'relation'")
	  for @nodes;
	count_wal_records($start, $end);
	return 1;
}

# Make replay wait for the snapshot of a reader that waits for replay's lock.
# The load meets this only now and then, and must get out of it.
sub check_deadlock_with_replay
{
	my $load = ReadLoad->new(@nodes);
	my ($writer, $locker, $reader, $observer) = map { LockSession->new($_) } ($primary) x 2, ($standby) x 2;

	# The writer is older than the locker, so that VACUUM can remove the rows that it replaces.
	$writer->query('BEGIN; SELECT transfer(2)');
	$locker->query('BEGIN; LOCK moving_rows');
	$load->flush_wal;
	$primary->wait_for_replay_catchup($standby);
	$reader->block($observer, 'SELECT count(*) FROM moving_rows');
	$writer->query('COMMIT; VACUUM ledger');
	$locker->query('COMMIT');

	$load->run_phase('calm');
	$load->finish;
	is($reader->finish, '57014', 'the load cancels a reader that is deadlocked with replay');
	is(join("\n", $load->faults), '', 'and its answers stay right');
	return;
}

# A failed REINDEX CONCURRENTLY leaves an invalid index.
sub amcheck
{
	my ($node) = @_;

	return is(
		$node->safe_psql(
			'postgres', q{
			SELECT count(bt_index_parent_check(indexrelid::regclass, heapallindexed => true, rootdescend => true,
											   checkunique => true))
			FROM pg_index JOIN pg_class c ON c.oid = indrelid
			WHERE indisvalid AND relnamespace = 'public'::regnamespace;
			SELECT v.* FROM pg_class c, verify_heapam(c.oid) v
			WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace}),
		11,
		$node->name . ': amcheck finds nothing');
}

my $seed = torture_seed();
my $deadline = time + ($ENV{TORTURE_SECONDS} || 0);
for (my $round = 1; run_round($seed++, $ENV{TORTURE_SECONDS} ? 3 : 1); $round++)
{
	last if $round >= 2 && time >= $deadline;
	$_->stop for @nodes;
}

if (Test::More->builder->is_passing)
{
	check_deadlock_with_replay();
	amcheck($primary);
	$standby->promote;
	amcheck($standby);

	note explain \%outcomes, \%records;
	my @reads = map { ("$_ in read committed", "$_ in repeatable read") } qw(steady moving ledger);
	ok($outcomes{$_}, "the load included: $_")
	  for (map { ("primary reads $_", "standby reads $_") } @reads),
	  'primary reads steady in serializable', 'primary reads unlogged in read committed', 'temporary reads',
	  'primary evicts', 'standby evicts', qw(evict churn drain regrow truncate recreate reindex transfers two-phase claims);
	ok($records{ $_->[0] }, "the WAL shows that $_->[1]")
	  for [ SPLIT_R => 'pages were split' ], [ UNLINK_PAGE => 'pages were deleted' ],
	  [ REUSE_PAGE => 'pages were reused' ], [ UNLINK_PAGE_META => 'a fast root moved down' ],
	  [ INSERT_META => 'a fast root moved up' ], [ TRUNCATE => 'VACUUM truncated a table' ];
	cmp_ok($top_level, '>=', 2, 'a tree grew to three levels');

	my $logs = join '', map { slurp_file($_->logfile) } @nodes;
	ok(index($logs, "pausing at $_") >= 0, "a process paused at $_") for sort keys %WINDOWS;
}

$_->stop('immediate') for reverse @nodes;
log_is_clean($_) for @nodes;
done_testing();
