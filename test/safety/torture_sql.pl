# DML, DDL, two-phase commit, cancels and crashes, all at once.  Afterwards the
# data must be right, and no lock or strong count may be left.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use NotifyOrder;
use SafetyNodes qw(new_node install_probe fast_path_switches torture_seed log_is_clean);
use SqlLoad;
use Test::More;

my $seed = torture_seed();
my $node = new_node('main');
$node->append_conf('postgresql.conf', "autovacuum_naptime = 1\nwal_keep_size = 1GB");
$node->start;
install_probe($node, 'postgres');
SqlLoad::set_up($node);

# The load's sessions are still connected, so their exit hides no leak.
sub nothing_is_left
{
	my $session = LockSession->new($node);

	is( $session->query(
			'BEGIN; LOCK journal; SELECT probe_strong_total() > 0; COMMIT'),
		't',
		'strong counts can be seen');
	is( $session->settle(
			'SELECT * FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid()', ''),
		'',
		'no lock is left');
	is($session->settle('SELECT probe_strong_total()', 0),
		0, 'no strong count is left');
	return;
}

my @slots = (1, 4096, 8, 4096);

# Lock sets for every plan, in a pool that is too small; for every plan; for none.
my @sets = (
	"fast_path_sets = on\nfast_path_set_threshold = 1\nfast_path_set_memory = 1kB\n",
	"fast_path_sets = on\nfast_path_set_threshold = 1\nfast_path_set_memory = 2MB\n",
	"fast_path_sets = off\n");
my $load = SqlLoad->new($node);
my $deadline = time + ($ENV{TORTURE_SECONDS} || 0);
for (my $round = 0; $round < 3 || time < $deadline; $round++, $seed++)
{
	my $slots = $slots[ $seed % @slots ];

	srand $seed;
	$load->run(100);
	$load->stop_server('immediate');
	$node->append_conf('postgresql.conf', "max_fast_path_locks = $slots\n" . fast_path_switches($seed));
	$node->append_conf('postgresql.conf', $sets[ $seed % 7 % @sets ]);
	$node->start;
	my $notifications = NotifyOrder->start($node);

	# The load itself finishes the prepared transactions that were recovered.
	$load->run($ENV{TORTURE_SECONDS} ? 3000 : 400);
	$load->drain;
	$load->verify("seed $seed, $slots slots");
	$notifications->verify;
	nothing_is_left();
	last unless Test::More->builder->is_passing;
}

my $outcomes = $load->outcomes;
note explain $outcomes;
ok($outcomes->{$_}, "the load included: $_")
  for qw(transfer hot_rows savepoints two_phase temporary frozen alone yielding notify rewrite index 57014 55P03);

$load->stop_server('fast');
log_is_clean($node);
done_testing();
