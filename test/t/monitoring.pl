# The collector's queries, the live screen and the roles of docs/monitoring.md, on staged incidents.

use strict;
use warnings FATAL => 'all';

use LiveScreen;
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

# Characters outside Latin-1 count as two columns.
sub fits
{
	my ($screen, $lines, $name) = @_;
	my $columns = $screen =~ s/[^\0-\xff]/../gr;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return unlike($columns, qr/^.{80}|(?:.*\n){$lines}/m, $name);
}

# One screen from a psql of its own.
sub screen
{
	my $psql = LiveScreen->start($node, @_);
	my $screen = $psql->await(qr/waiting/);

	$psql->stop;
	return $screen;
}

is( (run_command([ $^X, 'tools/generate/exporter-jobs' ]))[0] . "\n",
	slurp_file('monitoring/pg_contention.jobs.yml'),
	'the jobs file is what tools/generate/exporter-jobs writes');

my $page = slurp_file('docs/monitoring.md');
is_deeply(
	[ sort map { "sql_contention_$_" } $page =~ s/^## Behind.*//msr =~ /^\| `([a-z_]+)` \|/mg ],
	[ sort map { $_->{metric_name} } Monitored::metrics() ],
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
is(scalar(grep { /^database_/ } keys %series), 0, 'a quiet database has no series');

my $live = LiveScreen->start($node);
like($live->await(qr/waiting/), qr/^0 waiting; statistics: (exact|sampled)$/m, 'an idle screen');
my $faults = $live->helpers_faults;
my $drawn = (split /\n/, $live->await(qr/waiting/))[0];
$live->await(qr/\A(?!\Q$drawn\E)/);
is($live->helpers_faults, $faults, 'is drawn without starting a process, during which Ctrl-C could be lost');

$stats->stage_deadlock;
my $root = $stats->stage_queue("SELECT '\e[31m\n' FROM orders",
	('TABLE orders') x 6)->pid;
%series = collect();
is("@series{@now[0, 1]}", '8 8', 'the queue is counted');
cmp_ok($series{ $now[2] }, '>=', 0.5, 'with its age');
cmp_ok($series{'database_longest_wait_seconds{postgres}'}, '>=', 0.5, 'in its database too');
is($series{'deadlocks_total{postgres}'}, 1, 'the deadlock is counted');
cmp_ok($series{'lock_wait_seconds_total{advisory,ExclusiveLock}'},
	'>=', 0.04, 'and so is the wait that led to it');
is($series{'findings{idle transaction}'}, 1, 'the finding is counted');

my $screen = screen(size => '40 120');
like(
	$screen,
	qr/^8 waiting.*^ *$root +8 +idle in transaction: terminate .*cancel .*ALTER TABLE/ms,
	'the screen shows the queue');
like(
	$screen,
	qr/^ENDED.*advisory 2.*^FINDINGS.*^idle transaction, pid $root/ms,
	'with history and findings');
unlike($screen, qr/\e/, "a statement cannot steer the viewer's terminal");

$screen = $live->await(qr/^8 waiting.*Cancel/ms);
like($screen, qr/and \d more/, 'a small screen cuts the tree');
fits($screen, 24, 'to fit');

$stats->query('CREATE ROLE app LOGIN');
like(
	screen(role => 'app'),
	qr/Grant it pg_monitor.*taken by: \(hidden from this role\)/s,
	'the screen says what a role may not see');

my $oncall = $stats->session_as('contention_oncall');
my $ask = qr/^Your role may not stop a superuser's session/;
like($oncall->query('SELECT advice FROM contention.blockers'),
	$ask, "the on-call role is told that the queued DDL is a superuser's");
is($oncall->attempt($oncall->query('SELECT command FROM contention.blockers')),
	'42501', 'which it may indeed not cancel');
unlike($stats->query('SELECT advice FROM blockers'), $ask, 'a superuser is not told so');
$stats->end_queue;

# In another database, an application with awkward text, and a prepared transaction.
$stats->query('CREATE DATABASE shop OWNER app');
my ($report, $writer, $reader) = map { local $ENV{PGUSER} = 'app'; $stats->session('shop') } 1 .. 3;
my $long_name = 'report' x 10;
my $wide = "\xe6\x97\xa5" x 90;
$report->query(
	"SET client_encoding = UTF8; SET application_name = $long_name; CREATE TABLE items (); CREATE TABLE stock ();
	 BEGIN; LOCK stock; PREPARE TRANSACTION 'it''s';
	 BEGIN; SELECT '\e[2J\xc2\x9b\xe2\x80\xae',\n '$wide' FROM items; SELECT 'later'");
$stats->block($writer, 'TRUNCATE items', 300);
$stats->block($reader, 'TABLE stock', 1000);

my $culprit = $report->pid;
$screen = $live->await(qr/^2 waiting.*PREPARED/ms);
like(
	$screen, qr/^CULPRIT\ pid\ $culprit:\ 1\ waiting;\ idle\ in\ transaction\ for\ \d+\ \w+\n
	  \ +database\ shop\n \ +user\ app\n \ +application\ $long_name\n
	  \ +lock\ on:\ +public\.items\n \ +taken\ by:\ SELECT\ '\ \[2J.*\n \ +\x{65e5}+\.\.\.\n
	  \ +to\ do:\ .*(?s:.*)terminate(?s:.*)WHERE\ pid\ =\ $culprit;/mx,
	'the first culprit is shown in full, with the statement that took the lock');
unlike($screen, qr/[\e\x{9b}\x{202e}]/, 'without its control characters');
fits($screen, 24, 'and wide characters fit');
fits(screen(size => '12 80'), 12, 'as does the smallest screen');
like(
	screen(size => '30 80'),
	qr/^CULPRIT transaction: 1 waiting; prepared for.*\n.*database shop, user app, gid 'it''s'\n.*public\.stock/m,
	'a prepared transaction is a culprit too');

# A role is an object that all databases share.
my ($admin, $other_admin) = ($stats->session('shop'), $stats->session);
$admin->query("BEGIN; COMMENT ON ROLE app IS 'one'");
$stats->block($other_admin, "COMMENT ON ROLE app IS 'other'", 1000);
%series = collect();
is_deeply(
	{ map { s/^database_//r => $series{$_} } grep { /^database_.*sessions/ } keys %series },
	{
		'waiting_sessions{shop}' => 2,
		'waiting_sessions{postgres}' => 1,
		'largest_queue_sessions{shop}' => 1,
		'largest_queue_sessions{postgres}' => 1,
		'blocked_sessions{shop,shop}' => 2,
		'blocked_sessions{postgres,shop}' => 1
	},
	"waiters count in their own database, and name their culprit's");
like($oncall->query('SELECT advice FROM contention.blockers WHERE pid = ' . $admin->pid),
	$ask, "the on-call role is told that a root is a superuser's");
$admin->query('ROLLBACK');
$other_admin->finish;

my ($look) = grep { /^SELECT/ } Monitored::examples('sql');
my ($advice, $command) = $oncall->query($look) =~ /^$culprit\|shop\|$long_name\|(.*?)\|(.*)$/m;
unlike($advice, $ask, "an application's session needs no superuser");
is($monitor->attempt($command), '42501', 'the role that only looks may not end it');
is($oncall->query($command), 't', 'the on-call role may');
is($writer->finish, 'ok', 'which frees the waiter');
is($oncall->query($command), '', 'run again, the command does nothing');
is($oncall->attempt($_), '42501', "the on-call role may not: $_")
  for "ROLLBACK PREPARED 'it''s'", "SELECT pg_drop_replication_slot('any')",
  "ALTER SYSTEM SET synchronous_standby_names = ''", 'TABLE orders';
$writer->query("ROLLBACK PREPARED 'it''s'");
$reader->finish;

my $locker = $stats->session;
$locker->query('BEGIN; LOCK pg_class');
$other_admin->submit('SELECT count(*) FROM pg_class');
like(
	$live->await(qr/lock on: +pg_catalog/),
	qr/^1 waiting.*database \(catalog locked\).*taken by: LOCK pg_class/ms,
	'the screen goes on while a catalog is locked');
$locker->query('ROLLBACK');
$other_admin->finish;

command_fails_like(
	LiveScreen::command($node, dbname => $node->connstr('template1')),
	qr/not installed in database "template1".*CREATE EXTENSION/s,
	'the screen says when the extension is missing');
command_fails_like(LiveScreen::command($node, seconds => 'soon'),
	qr/"seconds".*not valid/, 'or a variable is wrong');

$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', "''");
$node->stop;
$screen = $live->await(qr/NO CONNECTION/);
like($screen, qr/^NO CONNECTION TO THE SERVER/m, 'it says when the server is away');
unlike($screen, qr/\d waiting/, 'and shows no old data');
command_fails_like(LiveScreen::command($node), qr/connection to server.*failed/, 'a new screen does not start then');
$node->start;
like($live->await(qr/\d waiting/), qr/^0 waiting.*not preloaded/m, 'the old one goes on, also without preloading');
ok($live->stop, 'until Ctrl-C');

$node->safe_psql(
	'template1', "CREATE EXTENSION pg_contention VERSION '1.0';
	 ALTER ROLE app CONNECTION LIMIT 1");
like(
	screen(role => 'app', dbname => $node->connstr('template1')),
	qr/^0 waiting.*ALTER EXTENSION pg_contention UPDATE.*cannot reconnect/ms,
	'it works with version 1.0 and with one connection, and says what it lacks');

done_testing();
