# The fast path's limits and memory, counted beside stock's.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use SafetyNodes qw(prefix new_node install_probe);
use Test::More;

my @KINDS = qw(stock patched);
my %node = map { $_ => new_node($_, prefix($_)) } @KINDS;

sub restart_with
{
	my ($locks) = @_;

	for my $node (values %node)
	{
		$node->append_conf('postgresql.conf',
			"autovacuum = off\nmax_connections = 20\nmax_locks_per_transaction = $locks");
		$node->restart;
	}
	return;
}

# What the statements print on stock and on the patched server.
sub on_both
{
	my ($sql) = @_;

	return map { $node{$_}->safe_psql('postgres', $sql) } @KINDS;
}

for my $node (values %node)
{
	$node->start;
	install_probe($node, 'postgres');
}

# Consecutive OIDs fill stock's groups of slots evenly, which is its best case.
for my $case ([ 64, 64 ], [ 4096, 4096 ], [ 4097, 8192 ], [ 16384, 16384 ])
{
	my ($locks, $slots) = @$case;

	restart_with($locks);

	# The first round loads caches.  The view pg_locks would need a slot itself.
	my $round = qq{
		BEGIN;
		SELECT count(probe_lock(o, 1, false, false)) FROM unnest(:'shared'::oid[]) o \\gset
		SELECT count(probe_lock(1000000 + i, mode, false, false))
		FROM generate_series(1, 3) mode, generate_series(1, $slots) i \\gset
		SELECT count(*) FROM pg_lock_status() WHERE fastpath AND relation > 1000000;
		COMMIT;};
	my ($stock, $patched) = map { (split /\n/)[-1] } on_both(
		"SELECT array_agg(oid) AS shared FROM pg_class WHERE relisshared \\gset\n$round $round");

	cmp_ok($stock, '>=', $slots, "at $locks, stock fits $slots relations");
	is($patched, 3 * $slots, 'we fit all three modes on them, beside all shared catalogs');

	my @megabytes = on_both('SELECT setting FROM pg_settings WHERE name = $$shared_memory_size$$');
	my ($processes) = on_both(
		q{SELECT sum(setting::int) + 50 FROM pg_settings WHERE name IN
		  ('max_connections', 'autovacuum_worker_slots', 'max_worker_processes', 'max_wal_senders')});
	cmp_ok(
		$megabytes[1] - $megabytes[0], '<=',
		16 + $processes * (64 * 1024 + 16 * ($locks - 64)) / 2**20,
		'within the budget for shared memory');
}

# Stock uses a slot again once its locks have been moved to the main table.
my $capacity = $node{patched}->safe_psql('postgres', 'SHOW max_fast_path_locks');
is( $node{patched}->safe_psql(
		'postgres', qq{
		BEGIN;
		SELECT count(probe_lock(1000000 + i, mode, false, false))
		FROM unnest('{1, 3}'::int[]) mode, generate_series(1, $capacity) i \\gset
		SELECT count(probe_lock(1000000 + i, 5, true, false) AND probe_unlock(1000000 + i, 5, true))
		FROM generate_series(1, $capacity) i \\gset
		SELECT count(probe_lock(2000000 + i, 1, false, false)) FROM generate_series(1, 16384) i \\gset
		SELECT count(*) FILTER (WHERE fastpath), count(*) FILTER (WHERE NOT fastpath)
		FROM pg_lock_status() WHERE relation > 1000000;
		COMMIT;
		SELECT count(*) FROM pg_locks WHERE relation > 1000000}),
	'16384|' . 2 * $capacity . "\n0",
	'moved locks give up their slots, stay held, and are released');

my $PRIVATE_BYTES = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';

# Just past a power of two is the worst case for a table that doubles.
my ($stock, $patched) = on_both(
	"SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, 131073) i \\gset\n$PRIVATE_BYTES");
cmp_ok($patched, '<=', $stock, 'a huge transaction leaves no more private memory behind');

($stock, $patched) = on_both(
	"SELECT ($PRIVATE_BYTES WHERE l.pid > 0) FROM (SELECT (pg_lock_status()).pid LIMIT 1) l");
cmp_ok($patched, '<=', $stock + 128 * 1024, 'reading a few locks takes no room for all the slots');

$_->stop for values %node;
done_testing();
