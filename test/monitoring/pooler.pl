# What docs/monitoring.md says about pgbouncer, in transaction and in session pooling.
#
# It is not part of "make test".  POOLER names the pooler's program:
#
#     POOLER=/usr/sbin/pgbouncer tools/run-tests --bindir DIR test/monitoring/pooler.pl

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use LiveScreen;
use Monitored;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

plan skip_all => 'POOLER does not name the program' unless $ENV{POOLER};

my $stats = Monitored->start;
my $node = $stats->node;
my ($host, $port, $folder) = ($node->host, $node->port, $node->basedir);
my $pool_port = PostgreSQL::Test::Cluster::get_free_port();

$stats->query('CREATE ROLE app LOGIN; ALTER TABLE orders OWNER TO app');
append_to_file("$folder/users.txt", qq{"app" ""\n"contention_monitor" ""\n});
append_to_file(
	"$folder/pgbouncer.ini", qq{[databases]
by_transaction = host=$host port=$port dbname=postgres pool_mode=transaction
by_session = host=$host port=$port dbname=postgres pool_mode=session
small = host=$host port=$port dbname=postgres pool_mode=transaction pool_size=1
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $pool_port
unix_socket_dir = $host
auth_type = trust
auth_file = $folder/users.txt
application_name_add_host = 1
});
my $pooler = IPC::Run::start([ $ENV{POOLER}, "$folder/pgbouncer.ini" ]);
END { local $?; $pooler->kill_kill if $pooler; }
LockSession::wait_until('the pooler', sub { usleep(10000); -S "$host/.s.PGSQL.$pool_port" });

sub client
{
	my ($pool, $application, $role) = @_;
	local $node->{_port} = $pool_port;
	local $node->{_host} = '127.0.0.1';
	local $ENV{PGUSER} = $role // 'app';
	my $session = $stats->session($pool);

	$session->query("SET application_name = '$application'") if $application;
	return $session;
}

# Have a direct connection wait, and return it once blockers offers a command.
sub waiter
{
	my ($sql) = @_;
	my $session = $stats->session;

	$session->submit($sql);
	$stats->settle('SELECT count(command) FROM blockers', 1);
	return $session;
}

for my $pool (qw(by_transaction by_session))
{
	my $export = client($pool, 'export');
	my $pid = $export->query('BEGIN; LOCK orders; SELECT pg_backend_pid()');
	my $reader = waiter('TABLE orders');

	is( $stats->query(
			'SELECT pid, application_name, client_addr, lock_query, idle_time > 0 FROM blockers'),
		"$pid|export||LOCK orders;|t",
		"$pool: the application and statement are the client's, but the address is the pooler's");
	$stats->query($stats->query('SELECT command FROM blockers'));
	is($reader->finish, 'ok', 'the command frees the waiter');
	$export->attempt('SELECT 1');
	ok($export->lost, 'and the client loses its connection to the pooler');
}

my $unnamed = client('by_transaction');
like($unnamed->query('SHOW application_name'),
	qr/ - 127\.0\.0\.1:\d+$/, "application_name_add_host shows the client's address");

# A pool of one server process makes each client inherit from the one before it.
my ($job, $web) = map { client('small', $_) } qw(job web);
$job->query('SELECT pg_advisory_lock(7)');
$job->quit;
is($web->query('SELECT pg_try_advisory_lock(7), pg_advisory_unlock(7)'),
	't|t', 'in transaction pooling, another client gets an advisory lock that is held');
my $locker = waiter('SELECT pg_advisory_xact_lock(7)');
is( $stats->query('SELECT application_name, state, lock_query FROM blockers'),
	'web|idle|SELECT pg_advisory_lock(7);',
	'the lock outlasts its client: the application is the latest one, and the statement is right');
my $before = $stats->query('SELECT clock_timestamp()');
$web->query('SELECT 1');
is( $stats->query(
		"SELECT idle_time / 1000 <= extract(epoch FROM clock_timestamp() - '$before') FROM blockers"),
	't', "any client's statement restarts the idle time");
$stats->settle('SELECT count(command) FROM blockers', 1);
my $old_pid = $stats->query('SELECT pid FROM blockers');
$stats->query($stats->query('SELECT command FROM blockers'));
is($locker->finish, 'ok', 'ending the unused server process frees the lock');
isnt($web->query('SELECT pg_backend_pid()'), $old_pid, 'and no client notices');

$job = client('by_session', 'job');
$job->query('SELECT pg_advisory_lock(8)');
$job->quit;
$stats->expect("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'",
	0, 'in session pooling, the lock goes with its client');

my $setting = $stats->exact ? 'lock_yield_timeout' : 'lock_timeout';
$job = client('small', 'migration');
is($job->query("BEGIN; SET LOCAL $setting = '20ms'; SHOW $setting; COMMIT"),
	'20ms', "SET LOCAL $setting applies to the transaction");
is($web->query("SHOW $setting"), 0, 'and not to the next client');
$job->query("SET $setting = '20ms'");
is($web->query("SHOW $setting"), '20ms', 'which a plain SET does');

if ($stats->exact)
{
	is($job->attempt(grep { /^BEGIN/ } Monitored::examples('sql')), 'ok', "the page's migration runs");
}

$job->query("RESET $setting; PREPARE purge AS DELETE FROM orders");
$job->query('BEGIN; EXECUTE purge; SELECT 1');
$locker = waiter('TRUNCATE orders');
like($stats->query('SELECT lock_query FROM blockers'),
	qr/^EXECUTE purge/, 'a statement prepared in SQL is shown by its name');
$job->query('COMMIT');
$locker->finish;

my $script = "$folder/prepared.sql";
append_to_file($script, "BEGIN;\nDELETE FROM orders WHERE id = :client_id;\nSELECT 1;\n\\sleep 600 s\n");
my $driver = IPC::Run::start(
	[
		$node->installed_command('pgbench'),
		qw(-n -t 1 -M prepared -U app -h), $host, '-p', $pool_port, '-f', $script, 'by_session'
	]);
$stats->settle("SELECT count(*) FROM pg_stat_activity WHERE query ~ '^SELECT 1' AND state = 'idle in transaction'", 1);
$locker = waiter('TRUNCATE orders');
like($stats->query('SELECT lock_query FROM blockers'),
	qr/^DELETE FROM orders WHERE id = \$1/, "a driver's prepared statement is shown without its values");
$driver->kill_kill;
$locker->finish;

my $screen = LiveScreen->start($node, dbname => "host=$host port=$pool_port dbname=small");
like($screen->await(qr/waiting/), qr/^0 waiting/m, 'the screen works through the pooler');
my $neighbour = client('small', undef, 'contention_monitor');
is($neighbour->query('SHOW lock_timeout'), '100ms', 'and leaves no setting behind');
$neighbour->query('BEGIN');
like($screen->await(qr/NOT ANSWER/), qr/THE SERVER DOES NOT ANSWER/, 'but not while its pool is full');
$screen->stop;

done_testing();
