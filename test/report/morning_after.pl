# An outage behind a pooler ends in a crash.  Afterwards the guide's queries tell a
# monitoring role in another database who caused it, with what, on which table and when.
#
# POOLER names the pooler's program.

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;
use Time::HiRes qw(usleep);

plan skip_all => 'POOLER does not name the program' unless $ENV{POOLER};

my $stats = StatsNode->new('night', "timezone = 'UTC'");
my $node = $stats->node;

$stats->query(
	'CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE app LOGIN; CREATE DATABASE shop OWNER app');
$node->safe_psql('shop', 'SET ROLE app; CREATE TABLE orders (id int, customer text)');

# The pooler has a socket in the server's private folder, and no other address.
my ($host, $port, $folder) = ($node->host, $node->port, $node->basedir);
my $pool_port = PostgreSQL::Test::Cluster::get_free_port();
append_to_file("$folder/users.txt", qq{"app" ""\n});
append_to_file(
	"$folder/pgbouncer.ini", qq{[databases]
shop = host=$host port=$port
[pgbouncer]
listen_addr =
listen_port = $pool_port
unix_socket_dir = $host
auth_type = trust
auth_file = $folder/users.txt
pool_mode = transaction
});
my $pooler = IPC::Run::start([ $ENV{POOLER}, "$folder/pgbouncer.ini" ]);
END { local $?; $pooler->kill_kill if $pooler; }
LockSession::wait_until('the pooler', sub { usleep(10000); -S "$host/.s.PGSQL.$pool_port" });

# A client of the pooler.  Its pid means nothing, as it changes with each transaction.
sub client
{
	my ($application) = @_;
	local $node->{_port} = $pool_port;
	local $ENV{PGUSER} = 'app';
	my $session = $stats->session('shop');

	$session->query("SET application_name = '$application'");
	return $session;
}

sub await_queued
{
	my ($count) = @_;

	return $stats->expect("SELECT count(*) FROM pg_locks WHERE NOT granted",
		$count, "sessions in the queue: $count");
}

my ($export, $migration, @shoppers) =
  map { client($_) } qw(export migration storefront storefront);
is($stats->query("SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'"),
	1, 'the four clients have so far shared one server process');

$export->query("BEGIN; SELECT count(*) FROM orders WHERE customer = 'Ann Private'; SELECT 1");
my $before = $stats->query('SELECT clock_timestamp()');
$migration->submit('ALTER TABLE orders ADD note text');
await_queued(1);
my $queued = $stats->query('SELECT clock_timestamp()');
$_->submit('SELECT customer FROM orders WHERE id = 7') for @shoppers;
await_queued(3);

# A crash may lose its last 5 seconds, so the outage has to be longer than that.
$stats->settle(
	"SELECT pg_sleep(0.1), bool_and(waitstart < clock_timestamp() - interval '8 s') FROM pg_locks WHERE NOT granted",
	'|t');
my $crash = $stats->query('SELECT clock_timestamp()');
$node->stop('immediate');
isnt($_->finish, 'ok', 'a waiter dies with the server') for $migration, @shoppers;
$node->start;
$stats->reconnect;
my $morning = $stats->query('SELECT pg_postmaster_start_time()');

my $watcher = $stats->session_as('watcher');
my ($section) = slurp_file('docs/incidents.md') =~ /^## It stalled last night\n(.*?)^## /ms;
my ($blockers, $chart, $tree, $waits, $findings, @others) =
  map { s/;\s*\z//r } $section =~ /^```sql\n(.*?)^```$/msg;
is(scalar @others, 0, 'every query of the section is tested');

my $lock_query = 'SELECT count(*) FROM orders WHERE customer = $1';
is( $watcher->query(
		qq{SELECT application_name, lock_query, datname, object, waits,
		          first_seen BETWEEN timestamptz '$before' - interval '1 s' AND timestamptz '$queued' + interval '1 s',
		          last_seen BETWEEN timestamptz '$crash' - interval '5 s' AND '$morning'
		   FROM ($blockers) b}),
	"export|$lock_query;|shop|public.orders|3|t|t",
	'the first query has the application, the statement, the table and the time, and spares the migration');
is($watcher->query("SELECT max(peak_lock_waiters) FROM ($chart) c"),
	3, 'the chart has the queue');
like(
	$watcher->query("SELECT depth, tree, state, advice FROM ($tree) t"),
	qr/\A0\|SELECT \$1;\|idle in transaction\|\n1\|-> ALTER TABLE.*\|\n2\|.*SELECT customer.*\|\n2\|.*\|\z/,
	'the tree has its order, and nobody to end');
is( $watcher->query(
		"SELECT application_name, query, object, outcome, waits FROM ($waits) w ORDER BY 1"),
	"migration|ALTER TABLE orders ADD note text;|public.orders|unfinished|1\n"
	  . 'storefront|SELECT customer FROM orders WHERE id = $1;|public.orders|unfinished|2',
	'the waits that never ended are there');
is($watcher->query("SELECT finding FROM ($findings) f ORDER BY 1"),
	"DDL queue\nidle transaction", 'the findings name both halves');

my ($command) = $section =~ /^psql -XAtc "(.*)" > report\.html$/m;
my $page = $watcher->query($command);
my ($opening) = $page =~ m{(<h1>.*?</dl>)}s;
like(
	$opening =~ s/<[^>]*>//gr,
	qr/\Aexport kept up to 3 sessions waiting for public\.orders.*\Q$lock_query\E.*ALTER TABLE/s,
	'the report opens with the same story');
unlike($page, qr/Ann Private/, 'and without the customer');

done_testing();
