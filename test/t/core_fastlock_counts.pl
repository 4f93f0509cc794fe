# What each of the fast path's shortcuts saves, counted in LWLock acquisitions,
# and that its setting turns it off.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $ROUNDS = 200;
my $CONNECTIONS = 30;
my $IDLE = 10;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf(
	'postgresql.conf', qq{
shared_preload_libraries = 'pg_contention'
autovacuum = off
log_statement = none
max_connections = $CONNECTIONS
});
$node->start;

my $session = LockSession->new($node);
$session->query(
	q{CREATE EXTENSION pg_contention;
	  CREATE TABLE t ();
	  CREATE TABLE crowd ();
	  DO $$ BEGIN FOR i IN 1 .. 200 LOOP
		EXECUTE format('CREATE TABLE crowd_%s () INHERITS (crowd)', i);
	  END LOOP; END $$});

# LockFastPath acquisitions for each transaction that runs a PL/pgSQL statement.
sub cost
{
	my ($statement, $off) = @_;
	my $total = q{SELECT coalesce(sum(shared_acquires + exclusive_acquires), 0)
	              FROM contention.lwlock_stats WHERE name = 'LockFastPath'};
	my $loop = "DO \$\$ BEGIN FOR i IN 1 .. $ROUNDS LOOP $statement; COMMIT; END LOOP; END \$\$";

	$session->query("SET $off = off") if $off;
	$session->query($loop);
	my $before = $session->query($total);
	$session->query($loop);
	my $after = $session->query($total);
	$session->query('RESET ALL');
	return sprintf '%.0f', ($after - $before) / $ROUNDS;
}

my $WEAK = 'LOCK t IN ROW SHARE MODE';
my $STRONG = 'LOCK t IN EXCLUSIVE MODE';

is(cost($WEAK), 0, 'a transaction with a weak lock takes no LWLock');
is(cost($WEAK, 'fast_path_gate'), 2, 'without the gate, one to lock and one to commit');
is(cost($WEAK, 'fast_path_lazy_vxid'), 1, 'without lazy vxids, one to begin');

my @others = map { LockSession->new($node) } 1 .. $IDLE;
is(cost('PERFORM FROM pg_locks'), 1, 'pg_locks visits no idle session');

$_->query('BEGIN; LOCK crowd IN ACCESS SHARE MODE') for @others;
cmp_ok(cost('PERFORM FROM pg_lock_status() LIMIT 1'), '>', $IDLE,
	'but each one that is in a transaction');

# The same OIDs each time, so the filters give the same answers.
is(cost($STRONG), 0, 'a strong lock visits no holder of other tables');
cmp_ok(cost($STRONG, 'fast_path_filters'), '>=', $CONNECTIONS,
	'without filters, it visits every connection slot');
$_->quit for @others;

for my $setting (qw(on off))
{
	is( $session->query(
			qq{BEGIN; SET LOCAL fast_path_shared_catalogs = $setting;
			   LOCK pg_shdescription IN ROW SHARE MODE;
			   SELECT fastpath FROM pg_locks WHERE relation = 'pg_shdescription'::regclass;
			   COMMIT}),
		$setting eq 'on' ? 't' : 'f',
		"fast_path_shared_catalogs = $setting");
}

$session->quit;
$node->stop;
done_testing();
