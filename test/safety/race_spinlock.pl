# Staged collisions: how spins_per_delay adapts, what is counted, and that a
# stuck spinlock ends as it does on stock.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use SafetyNodes qw(prefix new_node);
use StatsProbe  qw(declare_probe);
use Test::More;

my $node = new_node('patched');
$node->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = 'pg_contention'
autovacuum = off
});
$node->start;
declare_probe($node);
$node->safe_psql('postgres', 'CREATE EXTENSION pg_contention');

my $session = $node->background_psql('postgres');

# The session's spins_per_delay, collisions and delays.
sub own
{
	return split /\|/, $session->query_safe(
		q{SELECT spins_per_delay, collisions, delays
		  FROM contention.spins_per_delay WHERE pid = pg_backend_pid()});
}

sub shared
{
	return $node->safe_psql('postgres',
		'SELECT spins_per_delay FROM contention.spins_per_delay WHERE pid IS NULL'
	);
}

sub collide
{
	my ($times, $sleep) = @_;

	return $session->query_safe("SELECT probe_collide($times, '$sleep')");
}

# A chance collision elsewhere in the session would spoil an exact step, so
# repeat until there was none.
sub step
{
	my ($times, $sleep) = @_;

	for (1 .. 5)
	{
		my @before = own();
		collide($times, $sleep);
		my @after = own();
		return [ map { $after[$_] - $before[$_] } 0 .. 2 ]
		  if $after[1] - $before[1] <= $times;
	}
	return;
}

is_deeply(step(2, 0), [ 200, 2, 0 ], 'spinning that wins raises the value');
is_deeply(step(7, 1), [ -7, 7, 7 ], 'sleeping lowers it');

is( $node->safe_psql(
		'postgres', q{
		SELECT FROM contention.reset() \gset
		SELECT FROM probe_collide(1, true) \gset
		SELECT spins FROM contention.spinlock_stats WHERE function = 'probe_collide'}),
	1000,
	'however low it is, the first sleep comes no sooner than on stock');

collide(2000, 0);
is((own())[0], 1000, 'it stops at the upper bound');
cmp_ok(shared(), '>', 900,
	'the shared estimate follows a process that has not exited');
cmp_ok(
	$node->safe_psql(
		'postgres',
		'SELECT spins_per_delay FROM contention.spins_per_delay WHERE pid = pg_backend_pid()'
	),
	'>', 900,
	'a new process starts from it');

$node->append_conf('postgresql.conf',
	"min_spins_per_delay = 40\nmax_spins_per_delay = 50");
$node->reload;

# New sessions get the settings only after old ones have been signalled.
$node->poll_query_until('postgres', 'SHOW max_spins_per_delay', '50')
  or die 'the reload had no effect';
collide(64, 1);
is((own())[0], 40, 'it stops at the lower bound');

$session->query_safe('SELECT contention.reset()');
collide(3, 1);
collide(5, 0);
is( $node->safe_psql(
		'postgres',
		q{SELECT file, collisions, spins = 3 * 50 + 5, delays, delay_time >= 3
		  FROM contention.spinlock_stats WHERE function = 'probe_collide'}),
	'stats_probe.c|8|t|3|t',
	"another process sees the call site's counts since the reset");
$session->quit;

# Tranche names are process-local too, and there is room for 64.
$node->safe_psql(
	'postgres', q{
	SELECT probe_new_tranche('twice'), probe_new_tranche('twice');
	SELECT probe_new_tranche('many ' || i) FROM generate_series(1, 100) i});
is( $node->safe_psql(
		'postgres',
		q{SELECT sum(exclusive_acquires) FILTER (WHERE name = 'twice'),
				 sum(exclusive_acquires) FILTER (WHERE name ~ '^(many|extension)'),
				 count(*) = count(DISTINCT (name, instance))
		  FROM contention.lwlock_stats}),
	'2|100|t',
	'tranches of one name share a row, and those past the limit still count');

my $stock = new_node('stock', prefix('stock'));
$stock->start;
declare_probe($stock);

my $backoff = $stock->safe_psql('postgres', 'SELECT probe_backoff()');
cmp_ok($backoff, '>', 60_000_000, 'stock waits for over a minute');
is($node->safe_psql('postgres', 'SELECT probe_backoff()'),
	$backoff, 'the patched server asks for the same sleeps');

for my $server ($stock, $node)
{
	my (undef, undef, $error) =
	  $server->psql('postgres', 'SELECT probe_stuck()');
	my ($sleeps) = $error =~ /after (\d+) sleeps/;

	like(
		$error,
		qr/PANIC:  stuck spinlock detected at probe_stuck/,
		$server->name . ': a stuck spinlock is a PANIC');
	cmp_ok(abs(($sleeps // 0) - 1000),
		'<=', 100, $server->name . ': after about 1000 sleeps');
	$server->stop('immediate', fail_ok => 1);
}

done_testing();
