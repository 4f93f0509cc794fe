# Debian's sql_exporter on staged incidents, and the alert rules on what it serves.
#
# MONITORING_BIN is a folder with prometheus-sql-exporter, promtool and amtool.

use strict;
use warnings FATAL => 'all';

use Cwd;
use HTTP::Tiny;
use IPC::Run;
use JSON::PP;
use Monitored;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time usleep);

my $bin = $ENV{MONITORING_BIN}
  or plan skip_all => 'run it with "make test ONLY=monitoring"';
my $stats = Monitored->start;
my $node = $stats->node;
my $folder = PostgreSQL::Test::Utils::tempdir;
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $exporter;

END
{
	local $?;
	$exporter->kill_kill if $exporter;
}

sub start_exporter
{
	my $jobs = slurp_file('monitoring/pg_contention.jobs.yml');
	my $server = 'host=' . $node->host . '&port=' . $node->port;

	$jobs =~ s{\@localhost:5432/postgres\?}{\@/postgres?$server&}
	  or die 'the connection in the jobs file has changed';
	$jobs =~ s/interval: 15s/interval: 200ms/;
	append_to_file("$folder/jobs.yml", $jobs);

	# Its driver refuses some of libpq's variables.
	local %ENV = (LOGLEVEL => 'warn');
	return IPC::Run::start(
		[
			"$bin/prometheus-sql-exporter",
			'-config.file' => "$folder/jobs.yml",
			'-web.listen-address' => $address
		],
		\undef,
		'>&' => "$folder/exporter.log");
}

# Values by series, from a round of queries that began after this call.
sub scrape
{
	my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
	my $since = time;
	my %series;

	# Once a second round has begun, the first is complete.
	for (1 .. 2)
	{
		LockSession::wait_until(
			'the exporter',
			sub {
				usleep(50_000);
				%series = $http->get("http://$address/metrics")->{content} =~
				  /^(sql_.*) (\S+)$/mg;
				return (value(\%series, 'collected_timestamp_seconds') // 0) >
				  $since;
			});
		$since = value(\%series, 'collected_timestamp_seconds');
	}
	return \%series;
}

sub value
{
	my ($series, $name) = @_;
	my ($key) = grep { /^sql_contention_$name\b/ } keys %$series;

	return $key && $series->{$key};
}

# With the smallest queue, DDL laps a session that is asleep on a lock.
sub stage_cache_reset
{
	my ($holder, $victim) = map { $stats->session } 1 .. 2;

	$holder->query('SELECT pg_advisory_lock(3)');
	$stats->block($victim, 'SELECT pg_advisory_lock(3)');
	$holder->query('CREATE TEMP TABLE t (id int PRIMARY KEY); DROP TABLE t')
	  for 1 .. 30;
	$holder->quit;
	$victim->finish;
	$victim->query('TABLE orders');
	return;
}

# Have promtool replay 20 minutes in which each series, every minute, moves as
# it did between two scrapes.  So a name or label that the rules get wrong shows.
sub alerts_are
{
	my ($before, $after, $alerts, $name) = @_;
	my @input;

	for my $key (sort keys %$after)
	{
		my $step = $after->{$key} - ($before->{$key} // 0);

		$step = 60 if $key =~ /timestamp|longest_wait/ && $after->{$key} > 0;
		$step = 0 if $key !~ /_total|_seconds/;
		push @input,
		  {
			series => $key,
			values => sprintf('%f+%fx20',
				$key =~ /timestamp/ ? 0 : $after->{$key}, $step)
		  };
	}

	my $check = {
		expr => 'group by (alertname) (ALERTS{alertstate="firing"})',
		eval_time => '20m',
		exp_samples =>
		  [ map { { labels => qq({alertname="$_"}), value => 1 } } @$alerts ]
	};
	my $replay =
	  { interval => '1m', input_series => \@input, promql_expr_test => [$check] };

	unlink "$folder/replay.yml";
	append_to_file(
		"$folder/replay.yml",
		encode_json(
			{
				rule_files => [ getcwd() . '/monitoring/pg_contention.rules.yml' ],
				tests => [$replay]
			}));
	command_ok([ "$bin/promtool", 'test', 'rules', "$folder/replay.yml" ], $name);
	return;
}

command_ok([ "$bin/promtool", qw(test rules test/monitoring/rules.yml) ],
	'each rule fires when it should, and only then');

append_to_file("$folder/alertmanager.yml", Monitored::examples('yaml'));
for my $route ([ shop => 'shop-team' ], [ billing_eu => 'billing-team' ], [ other => 'dba' ])
{
  SKIP:
	{
		skip 'there is no amtool', 1 unless -x "$bin/amtool";
		my ($receiver) = run_command(
			[ "$bin/amtool", qw(config routes test), "--config.file=$folder/alertmanager.yml", "datname=$route->[0]" ]);

		is($receiver, $route->[1], "the page's example routes $route->[0] to $route->[1]");
	}
}

if ($stats->exact)
{
	$node->append_conf('postgresql.conf', 'sinval_queue_size = 128');
	$node->restart;
	$stats->reconnect;
}
$exporter = start_exporter();
my $idle = scrape();
is(value($idle, 'waiting_sessions'), 0, 'the exporter serves an idle server');
alerts_are($idle, scrape(), [], 'which raises no alert');

$stats->stage_deadlock;
stage_cache_reset() if $stats->exact;
$stats->stage_queue(('TABLE orders') x 2);
my $busy = scrape();
is(value($busy, 'largest_queue_sessions'), 3, 'it serves the queue');

# A sampler need not have caught any LWLock wait.
my @missing = grep { !defined value($busy, $_) && ($stats->exact || !/^lwlock/) }
  map { $_->{metric_name} =~ s/^sql_contention_//r }
  grep { $stats->exact || $_->{help} !~ /Patched servers only/ }
  Monitored::metrics();
is("@missing", '', 'and every metric that this server has');
unlike(slurp_file("$folder/exporter.log"),
	qr/"level":"(warn|error)"/, 'without a complaint');
alerts_are(
	$idle, $busy,
	[
		'PostgresLockQueueBlocked', 'PostgresDatabaseLockQueueBlocked', 'PostgresDeadlocks',
		$stats->exact ? 'PostgresCacheResets' : ()
	],
	'each staged incident raises its alert');
$stats->end_queue;
is(join(' ', grep { /^sql_contention_database_/ } keys %{ scrape() }),
	'', "a database's series go when its queue does");

$stats->query('REVOKE USAGE ON SCHEMA contention FROM PUBLIC');
my $broken = scrape();
ok( ( grep { /^sql_exporter_last_scrape_failed.*sql_job="pg_contention"/ && $broken->{$_} }
		  keys %$broken),
	'failing queries show in the series that the rules watch');
like(slurp_file("$folder/exporter.log"),
	qr/"level":"(warn|error)"/, 'and in its log');

done_testing();
