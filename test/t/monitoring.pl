# The collector's queries and the live screen, as a pg_monitor role.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use Monitored;
use PostgreSQL::Test::Utils;
use Test::More;

my $stats = Monitored->start;
my $node = $stats->node;
my $monitor = $stats->session_as('contention_monitor');

# Run every query as an exporter would.  Returns values by "name{label,...}".
sub collect
{
	my (%series, @faults);

	for my $metric (Monitored::metrics())
	{
		my $name = $metric->{metric_name} =~ s/^sql_contention_//r;
		my $labels = join ',', @{ $metric->{key_labels} // [] };
		my $rows = $monitor->query(
			"SELECT array_to_string(ARRAY[$labels]::text[], ',', 'NULL'), value FROM ($metric->{query}) q"
		);

		for my $row (split /\n/, $rows)
		{
			my ($key, $value) = split /\|/, $row;

			push @faults, "$name $row"
			  if $key =~ /NULL/
			  || $value !~ /^\d[\d.e+-]*$/
			  || exists $series{"$name\{$key}"};
			$series{"$name\{$key}"} = $value;
		}
	}
	is("@faults", '', 'keys are unique, and nothing is NULL');
	return %series;
}

sub watch_command
{
	my ($dbname, $size) = @_;

	return [
		$node->installed_command('psql'), '-X',
		'--file' => 'monitoring/watch.psql',
		'--set' => 'seconds=0.05',
		'--set' => "size=$size",
		'--username' => 'contention_monitor',
		'--dbname' => $node->connstr($dbname)
	];
}

# What the script draws between its first two clearings of the terminal.
sub screen
{
	my ($size) = @_;
	my ($out, $err) = ('', '');
	my $psql = IPC::Run::start(watch_command('postgres', $size),
		\undef, \$out, \$err,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	$psql->pump while $psql->pumpable && $out !~ /\e\[2J.*\e\[H/s;
	$psql->kill_kill;
	return $out =~ /\e\[2J(.*?) *\e\[H/s ? $1 : "failed: $err";
}

is( (run_command([ $^X, 'tools/generate/exporter-jobs' ]))[0] . "\n",
	slurp_file('monitoring/pg_contention.jobs.yml'),
	'the jobs file is what tools/generate/exporter-jobs writes');

my $page = slurp_file('docs/monitoring.md');
is_deeply(
	[ map { "sql_contention_$_" } $page =~ /^\| `([a-z_]+)` \|/mg ],
	[ map { $_->{metric_name} } Monitored::metrics() ],
	'the page lists every metric');
is_deeply(
	[ $page =~ /^\| `(Postgres\w+)` \|/mg ],
	[ slurp_file('monitoring/pg_contention.rules.yml') =~ /alert: (\w+)/g ],
	'and every alert');

my @now = map { "$_\{}" }
  qw(waiting_sessions largest_queue_sessions longest_wait_seconds);
my %series = collect();
is("@series{@now}", '0 0 0', 'an idle server gives zeros, not gaps');
is( exists $series{"$_\{}"},
	$stats->exact,
	"$_ is there only if the server counts it")
  for qw(lock_timeouts_total cache_resets_total fastpath_overflows_total
  spinlock_sleep_seconds_total);
like(screen(''), qr/^0 waiting; statistics: (exact|sampled) *$/m,
	'an idle screen');

$stats->stage_deadlock;
my $root = $stats->stage_queue("SELECT '\e[31m\n' FROM orders",
	('TABLE orders') x 6)->pid;
%series = collect();
is("@series{@now[0, 1]}", '8 8', 'the queue is counted');
cmp_ok($series{ $now[2] }, '>=', 0.5, 'with its age');
is($series{'deadlocks_total{postgres}'}, 1, 'the deadlock is counted');
cmp_ok($series{'lock_wait_seconds_total{advisory,ExclusiveLock}'},
	'>=', 0.04, 'and so is the wait that led to it');
is($series{'findings{idle transaction}'}, 1, 'the finding is counted');

my $screen = screen('40 120');
like(
	$screen,
	qr/^8 waiting.*^ *$root +8 +idle in transaction: terminate .*cancel .*ALTER TABLE/ms,
	'the screen shows the queue');
like(
	$screen,
	qr/^ENDED.*advisory 2.*^FINDINGS.*^idle transaction, pid $root/ms,
	'with history and findings');
unlike($screen, qr/\e/, "a statement cannot steer the viewer's terminal");

$screen = screen('20 80');
like($screen, qr/and \d more/, 'a small screen cuts the tree');
cmp_ok($screen =~ tr/\n//, '<', 20, 'to fit its height');
unlike($screen, qr/^.{81}/m, 'and its width');
$stats->end_queue;

command_fails_like(
	watch_command('template1', ''),
	qr/not installed in database "template1".*CREATE EXTENSION/s,
	'the screen says when the extension is missing');

$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', "''");
$node->restart;
like(screen(''), qr/^0 waiting.*not preloaded/m, 'and works without preloading');

done_testing();
