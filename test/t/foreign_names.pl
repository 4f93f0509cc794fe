# The names of tables in other databases, which a short-lived worker looks up.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new('foreign_names', '', extra => [ '--no-locale', '--encoding=UTF8' ]);
$db->query(
	q{CREATE ROLE plain LOGIN; CREATE ROLE watcher LOGIN IN ROLE pg_monitor;
	  CREATE DATABASE one TEMPLATE template0 ENCODING 'LATIN1'});
$db->node->safe_psql('one', "CREATE TABLE \"caf\xe9\" (id int)");
$db->query('CREATE DATABASE two TEMPLATE one');
$db->node->safe_psql('two', "ALTER TABLE \"caf\xe9\" RENAME TO cloned");

my %table = (one => "\"caf\xe9\"", two => 'cloned');
my (%holder, %waiter);
for my $name (qw(one two))
{
	$holder{$name} = $db->session($name);
	$waiter{$name} = $db->session($name);
	$holder{$name}->query("BEGIN; LOCK $table{$name}");
	$db->block($waiter{$name}, "TABLE $table{$name}");
}

my $both = "one|public.\"caf\xc3\xa9\"\ntwo|public.cloned";
sub names { return "SELECT datname, object FROM contention.$_[0] WHERE datname <> 'postgres' ORDER BY 1"; }

$db->expect(names($_), $both, "$_ has each database's own name for one OID") for qw(lock_waits blockers);
is($db->session_as('watcher')->settle(names('lock_waits'), $both), $both, 'so does pg_monitor');
is($db->session_as('plain')->query(names('lock_waits')), "one|\ntwo|", 'other roles get none');

my $locker = $db->session('two');
$locker->query('BEGIN; LOCK pg_class');
$db->expect(names('lock_waits') =~ s/WHERE/WHERE pid IN (${\ $waiter{one}->pid}, ${\ $waiter{two}->pid}) AND/r,
	$both =~ s/public.cloned//r, 'a locked pg_class costs only its own names');
$locker->query('ROLLBACK');

$db->query('ALTER DATABASE two ALLOW_CONNECTIONS false');
$db->expect(names('lock_waits'), $both =~ s/public.cloned//r, 'as does a database that takes no connections');
$db->query('ALTER DATABASE two ALLOW_CONNECTIONS true');

for my $name (qw(one two))
{
	$holder{$name}->query('COMMIT');
	$waiter{$name}->finish;
}
$db->expect(names($_), $both, "$_ has the names, and no wait of the worker's") for qw(lock_wait_history object_stats);

$holder{two}->query('ALTER TABLE cloned RENAME TO later');
$db->expect(
	"SELECT object IS DISTINCT FROM 'public.later', present_name FROM object_stats WHERE datname = 'two'",
	't|public.later', 'a later name is not given to an earlier wait');

$_->quit for $locker, $holder{two}, $waiter{two};
$db->query('TABLE object_stats; DROP DATABASE two');
is($db->query('SELECT count(present_name) FROM object_stats WHERE datname IS NULL'), 0, 'a database can be dropped');

# The postmaster takes no notice of the request until it is let go.
my $postmaster = (split /\n/, PostgreSQL::Test::Utils::slurp_file($db->node->data_dir . '/postmaster.pid'))[0];
kill 'STOP', $postmaster;
my $answer = eval { $db->query("SELECT present_name IS NULL FROM object_stats WHERE datname = 'one'") };
kill 'CONT', $postmaster;
is($answer, 't', 'a worker that never starts does not hang the view');

$db->node->stop;
done_testing();
