# No total falls or counts twice while backends come and go.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $clients = 4;
my $connections = 200;

my $node = PostgreSQL::Test::Cluster->new('totals');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = 'pg_contention'
max_connections = 20
log_statement = none
autovacuum = off
});
$node->start;

# watch() reads the totals as fast as it can, until the load is complete.
$node->safe_psql(
	'postgres', q{
CREATE EXTENSION pg_contention;
CREATE TABLE t ();
CREATE VIEW totals AS
SELECT (SELECT coalesce(sum(exclusive_acquires), 0) FROM contention.lwlock_stats WHERE name = 'OidGen') AS oids,
	   sum(fastpath_conflicts) AS conflicts,
	   ARRAY[sum(fastpath_conflicts), sum(fastpath_grants), sum(lwlock_waits), sum(sinval_sent),
			 sum(sinval_received), sum(fastpath_grants) FILTER (WHERE pid IS NULL),
			 (SELECT sum(shared_acquires + exclusive_acquires) FROM contention.lwlock_stats),
			 (SELECT collisions FROM contention.spins_per_delay WHERE pid IS NULL)] AS all_of_them
FROM contention.backend_stats;
CREATE FUNCTION watch(goal int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
	earlier totals;
	latest totals;
	changes int := 0;
BEGIN
	LOOP
		SELECT * INTO latest FROM totals;
		IF EXISTS (SELECT FROM unnest(earlier.all_of_them, latest.all_of_them) u(a, b) WHERE b < a) THEN
			RAISE 'a total fell from % to %', earlier, latest;
		END IF;
		changes := changes + (latest.oids IS DISTINCT FROM earlier.oids)::int;
		EXIT WHEN latest.oids >= goal;
		earlier := latest;
	END LOOP;
	RETURN changes;
END $$});

# Each connection draws one OID, and misses the fast path once.
my $script = $node->basedir . '/visit.sql';
append_to_file($script, "SELECT lo_create(0), (SELECT count(*) FROM t);\n");

my $holder = $node->background_psql('postgres');
$holder->query_safe(
	'BEGIN; LOCK t IN SHARE MODE; SELECT contention.reset()');

my $load = IPC::Run::start(
	[
		'pgbench', '--no-vacuum', '--connect', "--client=$clients",
		'--transactions=' . $connections / $clients,
		"--file=$script", $node->connstr('postgres')
	],
	'>', \my $output, '2>&1');
my ($status, $changes, $error) = $node->psql(
	'postgres',
	"SELECT watch($connections)",
	timeout => $PostgreSQL::Test::Utils::timeout_default);
ok($load->finish, 'the load ran') or diag $output;
is($error, '', 'no total fell');
cmp_ok($changes, '>', 1, 'the totals were read during the load');

my $exact = "$connections|$connections";
is($node->safe_psql('postgres', 'SELECT oids, conflicts FROM totals'),
	$exact, 'each event counted once');
ok( $node->poll_query_until(
		'postgres',
		'SELECT fastpath_conflicts FROM contention.backend_stats WHERE pid IS NULL',
		$connections),
	'the row of exited processes ends up with all of them');

$holder->query_safe('SELECT contention.reset()');
is($node->safe_psql('postgres', 'SELECT oids, conflicts FROM totals'),
	'0|0', 'a reset covers exited processes');
$holder->quit;

# A patch's file name begins with its area.  The first patch only fixes a bug.
my %areas = map { m{^patches/\d+-(?:lazy-)?([a-z]+)-} ? ($1 => 1) : die $_ } glob 'patches/*.patch';
delete $areas{lock} or die 'no patches were found';
delete @areas{ split /,/, $node->safe_psql('postgres', 'SELECT patches FROM contention.info') };
is(join(' ', sort keys %areas), '', 'info.patches names every part of the series');

done_testing();
