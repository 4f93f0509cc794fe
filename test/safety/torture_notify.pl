# Many notifying commits at once, on a slow disk: synchronous and asynchronous,
# with and without notify_group_commit, and some that fail after queueing.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use NotifyOrder;
use PostgreSQL::Test::Utils;
use SafetyNodes qw(new_node torture_seed log_is_clean);
use Test::More;

my $seed = torture_seed();
my $node = new_node('main');
$node->append_conf('postgresql.conf', "fsync = on\ncommit_delay = 1000\ncommit_siblings = 0\nwal_keep_size = 1GB");
$node->start;
NotifyOrder::set_up($node);
$node->safe_psql('postgres', 'CREATE TABLE skew (n int)');

my $script = $node->basedir . '/announce.sql';
append_to_file(
	$script, q{
\set dice random(1, 100)
\if :dice <= 20
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO skew SELECT count(*) FROM skew;
\else
BEGIN;
\endif
SELECT announce(:dice % 4 > 0, :dice % 10 > 0);
COMMIT;
});

my $deadline = time + ($ENV{TORTURE_SECONDS} || 0);
for (my $round = 0; $round < 1 || time < $deadline; $round++, $seed++)
{
	my $notifications = NotifyOrder->start($node);

	$node->command_checks_all(
		[ qw(pgbench -n -c 16 -t 100 -f), $script, "--random-seed=$seed", 'postgres' ],
		0, [qr/number of failed transactions: [1-9]/], [],
		"seed $seed: the load ran, and some of it failed");
	$notifications->verify;
	$node->safe_psql('postgres', 'TRUNCATE skew');
	last unless Test::More->builder->is_passing;
}

$node->stop;
log_is_clean($node);
done_testing();
