# The views name the row and its holder through a row's queue, and count what
# the queue did.
use strict;
use warnings FATAL => 'all';

use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use RowWaiters;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('row_queue');
$node->init;
$node->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = 'pg_contention'
pg_contention.history_min_duration = 0
autovacuum = off
});
$node->start;

my $rows = RowWaiters->new($node);
my $admin = $rows->observer;
$admin->query(
	q{CREATE EXTENSION pg_contention;
	  SET search_path = public, contention;
	  CREATE TABLE stock (id int PRIMARY KEY, sold int);
	  INSERT INTO stock VALUES (1, 0), (2, 0)});

my %sessions = map { $_ => LockSession->new($node) } qw(writer holder head member late);
my %names = map { $sessions{$_}->pid => $_ } keys %sessions;
my $update = 'UPDATE stock SET sold = sold + 1 WHERE id = 1';

# Run a query, and put the sessions' names for their process IDs, written #PID.
sub named { return $admin->query($_[0]) =~ s/#(\d+)/$names{$1} \/\/ $1/ger; }

$rows->line_up($sessions{writer}, $update,
	map { [ $sessions{$_}, "BEGIN; $update" ] } qw(holder head member));
$sessions{holder}->finish;
is($rows->start($sessions{late}, $update), 'queue', 'a queue has formed');
my $ctid = $admin->query('SELECT ctid FROM stock WHERE id = 1');

is( named(
		q{SELECT '#' || pid, relation::regclass, mode, granted,
				 '#' || array_to_string(pg_blocking_pids(pid), ' #')
		  FROM pg_locks WHERE tuple = 0 ORDER BY waitstart NULLS FIRST}),
	"head|stock|ExclusiveLock|t|holder\nmember|stock|ExclusiveLock|f|head\nlate|stock|ExclusiveLock|f|head member",
	'pg_locks and pg_blocking_pids lead through the head to the holder');

is( join("\n", sort split /\n/, named(q{SELECT DISTINCT '#' || pid, object, ctid, '#' || root_pid FROM lock_waits})),
	join("\n", map { "$_|public.stock|$ctid|holder" } qw(head late member)),
	'lock_waits names the row and its holder');
is(named(q{SELECT '#' || pid FROM lock_tree WHERE depth = 0}), 'holder', 'the holder is the root of lock_tree');
is(named(q{SELECT '#' || pid, waiters, object FROM blockers}), 'holder|3|public.stock', 'and the only blocker');

# The row moves on under the sleeping members.
$sessions{holder}->query('COMMIT');
$sessions{head}->finish;
$rows->places(@sessions{qw(member late)});
my $next_ctid = $admin->query('SELECT ctid FROM stock WHERE id = 1');
is( named(q{SELECT DISTINCT object, ctid, '#' || root_pid FROM lock_waits}),
	"public.stock|$next_ctid|head",
	'lock_waits follows the row to its next version and holder');

$sessions{head}->query('COMMIT');
$sessions{member}->finish;
$sessions{member}->query('COMMIT');
$sessions{late}->finish;

my $late = $sessions{late}->pid;
is( named(
		qq{SELECT object, ctid, operation, outcome, '#' || root_pid
		   FROM lock_wait_history WHERE pid = $late AND locktype = 'tuple'}),
	"public.stock|$ctid|update|granted|holder",
	'the history has the row and its holder as they were when the wait began');
is( named(
		q{SELECT '#' || pid, row_queue_joins, row_queue_waits, row_queue_overtakes
		  FROM backend_stats WHERE pid IN (} . join(',', map { $_->pid } @sessions{qw(writer late)}) . ') ORDER BY 2'),
	"writer|0|0|0\nlate|1|1|0",
	'backend_stats counts the join and the wait');

$_->quit for values %sessions, $admin;
$node->stop;
done_testing();
