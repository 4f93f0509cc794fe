# Play the same statements with lock sets on and off.  After each one, the
# session must have the same locks in the same places, and the same errors.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use PostgreSQL::Test::Utils;
use SafetyNodes qw(new_node install_probe torture_seed);
use Test::More;

my $node = new_node('main');
$node->append_conf('postgresql.conf', "autovacuum = off\nfast_path_set_threshold = 1");
$node->start;
install_probe($node, 'postgres');

my @CHILDREN = qw(c1 c2 c3 c4);
my @LONERS = map { "loner$_" } 1 .. 16;
my $other = LockSession->new($node);
$other->query(
	join ';',
	'CREATE EXTENSION injection_points; CREATE TABLE parent (i int)',
	(map { "CREATE TABLE $_ () INHERITS (parent)" } @CHILDREN),
	(map { "CREATE TABLE $_ ()" } @LONERS),
	'CREATE TABLE wide ()',
	(map { "CREATE TABLE wide$_ () INHERITS (wide)" } 1 .. 70),
	q{CREATE FUNCTION open_cursor() RETURNS refcursor LANGUAGE plpgsql AS
	  'DECLARE c refcursor; BEGIN OPEN c FOR SELECT FROM parent; RETURN c; END'},
	q{CREATE FUNCTION read_and_fail() RETURNS void LANGUAGE plpgsql AS
	  'BEGIN PERFORM FROM parent, c2 FOR SHARE; RAISE division_by_zero;
	   EXCEPTION WHEN division_by_zero THEN END'});
my %oid = map { $_ => $other->query("SELECT '$_'::regclass::oid") } 'parent', @CHILDREN;

# The sets overlap each other, and "twice" asks for each lock twice.
my %PLANS = (
	reads => 'SELECT FROM parent',
	twice => 'SELECT FROM parent, parent again',
	joins => 'SELECT FROM c3, parent',
	writes => 'UPDATE parent SET i = 1 FROM c1');
my $WARM = join ';', (map { "EXECUTE $_" } sort keys %PLANS), 'SELECT open_cursor(), read_and_fail()';

sub pick { return $_[ rand @_ ]; }
sub lock_one { return "SELECT probe_lock($oid{$_[0]}, $_[1], " . ($_[2] // 'false') . ', true)'; }
sub unlock_one { return "SELECT probe_unlock($oid{$_[0]}, $_[1], " . ($_[2] // 'false') . ')'; }

# A step that starts with "!" is the other session's.  This one's strong lock
# moves the locks on a table, and is given up at once.
sub visit { return "! SELECT probe_lock($oid{$_[0]}, 8, false, true)"; }

# Returns the transcript, and how many holds were begun.
sub play
{
	my ($setting, @steps) = @_;
	my $session = LockSession->new($node);
	my $pid = $session->pid;
	my ($transcript, $holds) = ('', 0);

	$session->query(
		join ';',
		"SET fast_path_sets = $setting; SET lock_timeout = 1",
		(map { "PREPARE $_ AS $PLANS{$_}" } sort keys %PLANS),
		$WARM,
		"SELECT injection_points_set_local(), injection_points_attach('lockset-announced', 'notice')");
	for my $step (@steps, 'ROLLBACK')
	{
		my ($actor, $sql) = $step =~ /^! (.*)/s ? ($other, $1) : ($session, $step);

		$actor->attempt($sql);
		$holds += () = $actor->output =~ /notice triggered/g;
		$transcript .= join "\n", "> $step", (grep { /^(?:ERROR|WARNING|[tf]+$)/ } split /\n/, $actor->output),
		  $other->query(
			qq{SELECT string_agg(concat_ws(' ', relation::regclass, mode, CASE WHEN NOT fastpath THEN 'main' END),
			                     ', ' ORDER BY relation, mode)
			   FROM pg_lock_status() WHERE coalesce(pid, $pid) = $pid AND relation >= $oid{parent}}),
		  '';
	}
	$session->query("SELECT injection_points_detach('lockset-announced')");
	$other->query("SELECT pg_terminate_backend($pid)");
	$other->settle("SELECT count(*) FROM pg_stat_activity WHERE pid = $pid", 0);
	return ($transcript, $holds);
}

sub compare
{
	my ($name, @steps) = @_;
	my ($without, $no_holds) = play('off', @steps);
	my ($with, $holds) = play('on', @steps);

	note $with;
	ok($holds > 0 && $no_holds == 0, "$name: sets are used only when they are on");
	return is_deeply([ split /^(?=>)/m, $with ], [ split /^(?=>)/m, $without ], $name);
}

my $HELD = 'SELECT string_agg(left(probe_held(r, m)::text, 1), \'\' ORDER BY r, m) FROM unnest(\'{'
  . join(',', @oid{@CHILDREN}) . '}\'::oid[]) r, generate_series(1, 4) m';

compare(
	'locks outlive their plan',
	'BEGIN; EXECUTE reads; EXECUTE writes', 'DEALLOCATE reads', 'DISCARD PLANS', visit('c2'), $HELD,
	'EXECUTE writes', 'COMMIT', $HELD);
compare(
	'overlapping claims share a bit in the main table',
	'BEGIN; SAVEPOINT a; EXECUTE reads', visit('c1'), 'SAVEPOINT b; EXECUTE joins', visit('c2'),
	'SAVEPOINT c; LOCK c1, c2, c3 IN ACCESS SHARE MODE', visit('c1'), visit('c3'),
	'ROLLBACK TO c', 'ROLLBACK TO b', visit('c3'), 'ROLLBACK TO a', visit('c3'));
compare(
	'a session lock inherits a moved member',
	'BEGIN; EXECUTE reads', visit('c1'), lock_one('c1', 1, 'true'), lock_one('c2', 1, 'true'), 'COMMIT',
	visit('c1'), visit('c2'), unlock_one('c1', 1, 'true'), unlock_one('c2', 1, 'true'));
compare(
	'a member is released as often as it was locked',
	'BEGIN; EXECUTE twice; EXECUTE twice', visit('c2'),
	'SAVEPOINT a', unlock_one('c2', 1), 'RELEASE a', (unlock_one('c2', 1)) x 5, $HELD);
compare(
	'portals and subtransactions',
	'BEGIN; SAVEPOINT a; SELECT open_cursor()', 'SELECT read_and_fail()', 'SAVEPOINT b; EXECUTE reads',
	'ROLLBACK TO b', 'CLOSE ALL', 'EXECUTE writes; RELEASE b', 'ROLLBACK TO a');

# With the parent locked already, the message is first read among the children.
compare(
	'a plan that proves stale releases only its own hold',
	'BEGIN; EXECUTE reads; ROLLBACK', 'BEGIN; LOCK ONLY parent, c1 IN ACCESS SHARE MODE',
	'! ALTER TABLE c2 ADD CONSTRAINT never CHECK (false) NO INHERIT', 'EXECUTE reads',
	(unlock_one('c3', 1)) x 3, (unlock_one('c1', 1)) x 4, 'ROLLBACK', '! ALTER TABLE c2 DROP CONSTRAINT never');
compare(
	'a wait fails half way through a set',
	'! BEGIN; LOCK c3', 'BEGIN; LOCK c1 IN ACCESS SHARE MODE; SAVEPOINT a', 'EXECUTE reads', 'ROLLBACK TO a',
	'! COMMIT', 'EXECUTE reads');
compare(
	'PREPARE',
	'BEGIN; EXECUTE reads; EXECUTE writes', visit('c1'), "PREPARE TRANSACTION 'p'", "! COMMIT PREPARED 'p'",
	'BEGIN; EXECUTE reads', lock_one('c1', 2, 'true'), "PREPARE TRANSACTION 'p'");
compare(
	'more sets than a transaction can hold',
	join(';', map { "PREPARE $_ AS SELECT FROM parent, $_; EXECUTE $_" } @LONERS),
	join(';', 'BEGIN', map { "SAVEPOINT $_; EXECUTE $_" } @LONERS),
	visit('c4'), 'ROLLBACK TO loner16', 'ROLLBACK TO loner5', 'EXECUTE loner16', 'ROLLBACK TO loner1');
compare(
	'most members have a strong lock',
	'! BEGIN; LOCK parent IN SHARE MODE', 'BEGIN; EXECUTE reads; SAVEPOINT a; EXECUTE twice', 'ROLLBACK TO a',
	(unlock_one('c2', 1)) x 2, '! COMMIT');
compare(
	'more members are moved than a process can list',
	'PREPARE a AS TABLE wide; PREPARE b AS SELECT FROM wide, parent; EXECUTE a; EXECUTE b',
	'BEGIN; EXECUTE a; SAVEPOINT s; EXECUTE b',
	'! SELECT count(probe_lock(inhrelid, 8, false, true)) FROM pg_inherits',
	lock_one('c1', 1, 'true'), 'ROLLBACK TO s', 'EXECUTE b', 'ROLLBACK TO s', 'COMMIT');

sub random_step
{
	my ($table, $weak) = (pick(@CHILDREN), pick(1, 1, 3));

	return pick(
		('EXECUTE ' . pick(sort keys %PLANS)) x 6,
		('SAVEPOINT s') x 3,
		('ROLLBACK TO s') x 3,
		'RELEASE s; SAVEPOINT s',
		'ROLLBACK TO s; RELEASE s',
		('ROLLBACK; BEGIN; SAVEPOINT s') x 2,
		'SELECT open_cursor()', 'CLOSE ALL', 'SELECT read_and_fail()', $HELD,
		(visit($table)) x 3,
		"! BEGIN; " . lock_one($table, pick(5, 8)),
		('! COMMIT') x 2,
		lock_one($table, $weak),
		lock_one($table, 5),
		lock_one($table, $weak, 'true'),
		(unlock_one($table, $weak)) x 2,
		(unlock_one($table, $weak, 'true')) x 2);
}

my $seed = torture_seed();
my $deadline = time + ($ENV{TORTURE_SECONDS} || 0);
do
{
	srand $seed;
	compare("seed $seed", 'BEGIN; SAVEPOINT s', (map { random_step() } 1 .. 400), '! COMMIT');
	$seed++;
} while (time < $deadline && Test::More->builder->is_passing);

$other->quit;
$node->stop;

# The steps release locks that are not held, on purpose.
unlike(slurp_file($node->logfile), qr/TRAP:|PANIC:|failed\?\?/, 'the log is clean');
done_testing();
