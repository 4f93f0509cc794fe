# Random lock schedules must give the same grants, waits, errors, blockers and
# pg_locks (its fastpath column aside) on stock and patched servers.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use List::Util qw(first max);
use LockSchedule;
use LockSession;
use RowSchedule;
use SafetyNodes qw(prefix new_node fast_path_switches torture_seed);
use Test::More;

my $STEPS = 600;
my $seed = torture_seed();

my $stock = new_node('stock', prefix('stock'));
my $patched = new_node('patched');
for my $node ($stock, $patched)
{
	$node->append_conf('postgresql.conf', 'autovacuum = off');
	$node->start;
	LockSchedule::set_up($node);
}

sub same_transcript
{
	my ($got, $expected, $name) = @_;
	my $at = first { ($got->[$_] // '') ne $expected->[$_] } 0 .. $#$expected;

	return pass($name) unless defined $at;
	diag join "\n", 'after:', @$expected[ max(0, $at - 12) .. $at - 1 ];
	return is($got->[$at], $expected->[$at], $name);
}

# SQL has no way to make a concurrent index build's wait on a shared catalog.
sub check_wait_for_lockers
{
	my ($node) = @_;
	my ($waiter, $observer) = map { LockSession->new($node) } 1 .. 2;
	my $holder = LockSession->new($node, 'other');
	my $wait = "SELECT probe_wait_for_lockers('%s'::regclass, %d)";

	$holder->query('BEGIN; LOCK t1, pg_shdescription IN ROW EXCLUSIVE MODE');
	$waiter->query(sprintf $wait, 't1', 8);
	$waiter->query(sprintf $wait, 'pg_shdescription', 4);
	is( $waiter->block($observer, sprintf $wait, 'pg_shdescription', 5),
		'virtualxid ShareLock',
		$node->name . ': waits for a locker in another database');
	$holder->query('COMMIT');
	is($waiter->finish, 'ok', 'until it commits');
	return;
}

# Each schedule gets a new server, with slots to spare or hardly any.
my @slots = (1, 4096, 30, 3);
my $deadline = time + ($ENV{TORTURE_SECONDS} || 0);
my $seen = '';
for (my $round = 0; $round < 3 || time < $deadline; $round++, $seed++)
{
	my $slots = $slots[ $seed % @slots ];
	$patched->append_conf('postgresql.conf', "max_fast_path_locks = $slots\n" . fast_path_switches($seed));

	# Until its first attempt ends, a request that yields is like any other.
	$patched->append_conf('postgresql.conf', 'lock_yield_timeout = ' . ($seed % 3 ? 0 : "'1h'"));
	$patched->restart;

	my $expected = LockSchedule::play($stock, $seed, $STEPS);
	$seen .= join "\n", @$expected if $round < 20;
	same_transcript(LockSchedule::play($patched, $seed, $STEPS),
		$expected, "seed $seed, $slots slots")
	  or last;
	is($patched->safe_psql('postgres', 'SELECT probe_strong_total()'),
		0, 'no strong count is left');
}

my %coverage = (
	'deadlock' => qr/ends: 40P01/,
	'refused NOWAIT' => qr/ends: 55P03/,
	'cancelled wait' => qr/ends: 57014/,
	'notification' => qr/ends: ok n\d/,
	'wait for a shared catalog' => qr/pg_sh\w+ \w+ x1 waits/,
	'wait for a virtual transaction' => qr/s\d\.\d+ ShareLock x1 waits/,
	'wait for a prepared transaction' => qr/waits for prepared/,
	'list of conflicting lockers' => qr/ends: ok s\d\.\d+ s\d/);
ok($seen =~ $coverage{$_}, "the schedules held a $_") for sort keys %coverage;

# One hot row, whose waiters form a queue on the patched server only.
my $rows_deadline = time + ($ENV{TORTURE_SECONDS} || 0);
do
{
	my ($expected) = RowSchedule::play($stock, ++$seed, $STEPS);
	my ($got, $queued) = RowSchedule::play($patched, $seed, $STEPS);

	same_transcript($got, $expected, "seed $seed, a hot row");
	ok($queued, 'which had a queue');
} while (time < $rows_deadline && Test::More->builder->is_passing);

check_wait_for_lockers($_) for $stock, $patched;

$_->stop for $stock, $patched;
done_testing();
