# The advice and the commands of blockers and lock_tree, and whom they blame.
#
# Advice needs a root to have been in the way for a second, so all the incidents
# are staged side by side, each on a table of its own.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new('blockers', 'deadlock_timeout = 1h
max_connections = 50
max_wal_senders = 1
wal_level = replica
synchronous_commit = local
synchronous_standby_names = gone');
my @tables = qw(idle twice report dumped replicated prepared first second shared0 shared1 copied batched cue
  passing cycle0 cycle1 beyond);
$db->query(join ';', map { "CREATE TABLE $_ AS SELECT 1 AS id" } @tables);

sub holder
{
	my ($name, $sql) = @_;
	my $session = $db->session;

	$session->query("SET application_name = '$name'; $sql");
	return $session;
}

sub waiter
{
	my ($sql) = @_;
	my $session = $db->session;

	die "no wait in: $sql" if $session->block($db, $sql) eq 'no wait';
	return $session;
}

# A session that is in $sql, and has reached the wait event.
sub busy
{
	my ($name, $sql, $event) = @_;
	my $session = holder($name, 'SELECT');

	$session->submit($sql);
	$db->settle("SELECT wait_event FROM pg_stat_activity WHERE pid = ${\ $session->pid}", $event);
	return $session;
}

sub shown { return $db->query("SELECT $_[1] FROM blockers WHERE coalesce(gid, application_name) = '$_[0]'"); }

sub in_tree { return $db->query("SELECT advice FROM lock_tree WHERE pid = ${\ $_[0]->pid}"); }

my $idle = holder('idle', 'BEGIN; UPDATE idle SET id = 2; SELECT 1');
my @behind_idle = map { waiter('UPDATE idle SET id = 3') } 1 .. 4;

my $reader = holder('twice', 'BEGIN; TABLE twice');
my @alters = map { waiter("ALTER TABLE twice ADD c$_ int") } 1 .. 2;
my $behind_alters = waiter('TABLE twice');

my $report = busy('report', 'SELECT pg_sleep(600) FROM report', 'PgSleep');
my $behind_report = waiter('TRUNCATE report');

# Two transactions in one message.  The first runs until a row is deleted.
my $batch = busy(
	'batch',
	q{BEGIN \; TABLE batched \; DO 'BEGIN WHILE EXISTS (TABLE cue) LOOP PERFORM pg_sleep(0.05); END LOOP; END' \;
	  COMMIT \; BEGIN \; SELECT pg_sleep(600)},
	'PgSleep');
my $behind_batch = waiter('TRUNCATE batched');

my $passing = holder('passing', 'BEGIN; TABLE passing');
my $behind_passing = waiter('TRUNCATE passing');

# Whichever survives this cycle will then wait for another table.
my $beyond = holder('beyond', 'BEGIN; LOCK beyond');
my @cycle = map { holder('cycle', "BEGIN; LOCK cycle$_") } 0, 1;
$cycle[$_]->block($db, 'LOCK cycle' . (1 - $_) . ', beyond') for 0, 1;

my $dump = holder('nightly', "BEGIN; LOCK TABLE public.dumped IN ACCESS SHARE MODE; COPY public.dumped (id) TO stdout");
my $behind_dump = waiter('TRUNCATE dumped');

my $commit = busy('commit', 'SET synchronous_commit = on; UPDATE replicated SET id = 2', 'SyncRep');
my $behind_commit = waiter('UPDATE replicated SET id = 3');

holder('gone', "BEGIN; LOCK prepared; PREPARE TRANSACTION 'it''s'");
my $behind_prepared = waiter('TABLE prepared');

my $second = holder('second', 'BEGIN; TABLE second');
my $migration = waiter('BEGIN; ALTER TABLE first ADD x int; ALTER TABLE second ADD x int');
$db->settle("SELECT object FROM lock_waits WHERE pid = ${\ $migration->pid}", 'public.second');
my $behind_migration = waiter('TABLE first');

my $leak = holder('leak', 'SELECT pg_advisory_lock(1); SELECT 1');
my @behind_leak = map { waiter('SELECT pg_advisory_lock(1)') } 1 .. 2;

my $retaker = holder('retaker', 'SELECT pg_advisory_lock(2)');
my $behind_retaker = waiter('SELECT pg_advisory_xact_lock(2)');

$db->query(
	q{CREATE SCHEMA own;
	  CREATE FUNCTION own.never(int, int) RETURNS bool RETURN false;
	  CREATE FUNCTION own.never(timestamptz, timestamptz) RETURNS bool RETURN false;
	  CREATE OPERATOR own.= (FUNCTION = own.never, LEFTARG = int, RIGHTARG = int);
	  CREATE OPERATOR own.= (FUNCTION = own.never, LEFTARG = timestamptz, RIGHTARG = timestamptz);
	  CREATE FUNCTION own.pg_cancel_backend(int) RETURNS bool RETURN false});

my $copy = busy('copy', "COPY copied FROM STDIN;\n1", 'ClientRead');
$db->settle("SELECT state FROM pg_stat_activity WHERE pid = ${\ $copy->pid}", 'active');
my $behind_copy = waiter('TRUNCATE copied');

# The older transaction is to blame, whichever locked first or connected first.
my @pair = map { holder("shared$_", 'SELECT') } 0, 1;
my @pair2 = map { holder("other$_", 'SELECT') } 0, 1;
$_->query('BEGIN') for $pair[0], $pair2[1], $pair[1], $pair2[0];
$_->query('TABLE shared0') for reverse @pair;
$_->query('TABLE shared1') for reverse @pair2;
my @behind_pairs = map { $db->session } 0, 1;
$db->block($behind_pairs[$_], "TRUNCATE shared$_") for 0, 1;

# The build would wait for the older snapshots here, so it gets a database of its own.
$db->query('CREATE DATABASE apart');
my ($build, $behind_build) = map { $db->session('apart') } 1, 2;
$build->query(
	q{SET application_name = 'build'; CREATE TABLE indexed AS SELECT 1 AS id;
	  CREATE FUNCTION slow(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 FROM pg_sleep(600)'});
$build->submit('CREATE INDEX CONCURRENTLY ON indexed (slow(id))');
$db->settle("SELECT wait_event FROM pg_stat_activity WHERE pid = ${\ $build->pid}", 'PgSleep');
$db->block($behind_build, 'ANALYZE indexed');

$db->expect("SELECT count(*) FROM lock_tree WHERE advice = 'wait' OR wait_time < 1000", 0, 'a second passes');

subtest 'one culprit' => sub {
	my @expected = ($pair[0]->pid, $pair2[1]->pid);
	my @waiters = map { $_->pid } @behind_pairs;

	for my $i (0, 1)
	{
		is($db->query("SELECT DISTINCT root_pid FROM $_ WHERE pid = $waiters[$i]"), $expected[$i], "in $_")
		  for qw(lock_tree lock_waits);
		is($db->query("SELECT pid, advice ~ '1 more transaction' FROM blockers WHERE object = 'public.shared$i'"),
			"$expected[$i]|t", 'in blockers, which mentions the other');
	}
	$_->query('COMMIT') for @pair, @pair2;
	$db->expect("SELECT root_pid FROM lock_wait_history WHERE pid = $waiters[$_]", $expected[$_], 'in the history')
	  for 0, 1;
};

subtest 'an idle transaction' => sub {
	is( $db->query(
			q{SELECT application_name, datname, state, wait_event, idle_time >= 1000, object, lock_query,
					 query, waiters, longest_wait >= 1000, kind FROM blockers LIMIT 1}),
		'idle|postgres|idle in transaction|ClientRead|t|public.idle|UPDATE idle SET id = 2;|SELECT 1;|4|t|client',
		'is the costliest');
	is(in_tree($idle), 'terminate', 'lock_tree agrees');

	my $command = shown('idle', 'command');
	my $stale = holder('dba', 'BEGIN; SELECT count(*) FROM pg_stat_activity');
	$idle->query('COMMIT; BEGIN; SELECT 1');
	is($stale->query("$command COMMIT"), '', 'its command does not trust an earlier look at the sessions');
	is($db->query($command), '', 'its command spares the next transaction of that pid');
	is($_->finish, 'ok', 'and the waiters got through') for @behind_idle;
};

subtest 'queued DDL' => sub {
	is(in_tree($_), 'cancel', 'each ALTER is to be cancelled') for @alters;
	like(shown('twice', 'advice'), qr/^Cancel the queued DDL.*lock_(yield_)?timeout.*idle in a transaction/, 'first');
	$db->query("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu'");
	my $command = shown('twice', 'command');
	$db->query("RESET DateStyle; RESET TimeZone");
	is($db->query("BEGIN; SET LOCAL search_path = own, pg_catalog; $command COMMIT"),
		"t\nt", 'the command uses nothing from search_path');
	is($_->finish, '57014', 'and cancels it') for @alters;
	is($behind_alters->finish, 'ok', 'which frees the reader');
	is($reader->attempt('COMMIT'), 'ok', 'and spares the root');

	$db->query(shown('second', 'command'));
	is($migration->finish, '57014', 'so too for a migration that holds one table and waits for another');
	is($behind_migration->finish, 'ok', 'whose first table is then free');
};

subtest 'transactions that share their start' => sub {
	$db->settle("SELECT command IS NOT NULL FROM blockers WHERE application_name = 'batch'", 't');
	my $dry_run = shown('batch', 'command') =~ s/pg_catalog.pg_cancel_backend\(pid\)/true/r;

	is($db->query($dry_run), 't', 'the command applies to the first');
	$db->query('DELETE FROM cue');
	is($behind_batch->finish, 'ok', 'which then ends');
	$db->settle("SELECT wait_event FROM pg_stat_activity WHERE pid = ${\ $batch->pid}", 'PgSleep');
	is($db->query($dry_run), '', 'and not to the second');
	$db->query('SELECT pg_cancel_backend(' . $batch->pid . ')');
	$batch->finish;
};

subtest 'a transaction that ends while its command reads pg_locks' => sub {
	my $dba = $db->session;

	$db->query(
		q{CREATE FUNCTION slow_locks() RETURNS SETOF pg_locks LANGUAGE plpgsql AS
			'BEGIN RETURN QUERY TABLE pg_locks; PERFORM pg_advisory_xact_lock(3); END';
		  SELECT pg_advisory_lock(3)});
	$dba->block($db, shown('passing', 'command') =~ s/pg_catalog.pg_locks/slow_locks()/r);
	$passing->query('COMMIT; BEGIN');
	$db->query('SELECT pg_advisory_unlock(3)');
	is($dba->finish . $dba->output, 'ok', 'the command signals nobody');
	is($passing->attempt('COMMIT'), 'ok', 'and the next transaction commits');
};

subtest 'a cycle' => sub {
	my ($root, $command) = split /\|/, shown('cycle', 'pid, command'), 2;
	my $dry_run = $command =~ s/pg_catalog.pg_cancel_backend\(pid\)/true/r;
	my ($victim) = grep { $_->pid != $root } @cycle;

	is($db->query($dry_run), 't', 'the command applies while it lasts');
	$db->query('SELECT pg_cancel_backend(' . $victim->pid . ')');
	$db->expect("SELECT object FROM lock_waits WHERE pid = $root", 'public.beyond', 'the survivor waits again');
	is($db->query($dry_run), '', 'and is left alone');
};

subtest 'a running statement' => sub {
	is(in_tree($report), 'wait or cancel', 'can be cancelled');
	like(shown('report', 'advice'), qr/running for \d+ s.*PgSleep.*rolls back/, 'at a stated cost');
	$db->query(shown('report', 'command'));
	is($report->finish, '57014', 'and is');
	is($behind_report->finish, 'ok', 'which frees the waiter');

	like(shown('build', 'advice'), qr/cancel.*invalid index/, 'a concurrent build leaves something behind');
	like(shown('copy', 'advice, command'), qr/waiting for the client.*pg_terminate_backend/,
		'one that waits for its client would not notice a cancel');
};

subtest 'what must not be ended' => sub {
	my %expected = (nightly => qr/backup/, commit => qr/synchronous standby/, "it''s" => qr/COMMIT PREPARED 'it''s'/);

	for my $name (sort keys %expected)
	{
		like(shown($name, 'advice'), $expected{$name}, "$name is recognized");
		is(shown($name, "command IS NULL, advice !~* 'cancel|terminate'"), 't|t', 'and left alone');
	}
	is(in_tree($dump) . ', ' . in_tree($commit), 'wait: a backup, check the standby', 'in lock_tree too');
};

subtest 'a leaked advisory lock' => sub {
	my $next = $behind_leak[0]->pid;

	# One query, so that no second can pass between these two looks.
	my $successor = $db->query(
		qq{DO \$\$ DECLARE before timestamptz := clock_timestamp(); seen record; BEGIN
			 EXECUTE (SELECT command FROM blockers WHERE application_name = 'leak');
			 LOOP SELECT * INTO seen FROM blockers WHERE pid = $next; EXIT WHEN FOUND; END LOOP;
			 RAISE INFO 'spared: %', seen.longest_wait >= 1000 AND (seen.command IS NULL OR clock_timestamp() > before + '1 s');
		   END \$\$});
	is($leak->attempt('SELECT'), '57P01', 'the command ends its holder');
	like($successor, qr/spared: t/, 'but not the next, although the last has waited long');
};

subtest 'an advisory lock whose holder goes on working' => sub {
	my $command = shown('retaker', 'command');
	my $dry_run = $command =~ s/pg_catalog.pg_terminate_backend\(pid\)/true/r;

	$retaker->query('SELECT 1');
	is($db->query($dry_run), 't', 'the command applies while the lock is kept');
	$retaker->query('SELECT pg_advisory_unlock(2); SELECT pg_advisory_lock(2)');
	$behind_retaker->finish;
	$db->block($behind_retaker, 'SELECT pg_advisory_xact_lock(2)');
	is($db->query($command), '', 'but not once it was released and taken again');
};

subtest 'with the catalogs locked' => sub {
	my $sql = "SELECT object IS NULL, usename IS NULL, command FROM blockers WHERE application_name = 'copy'";

	$db->query("SELECT count(*) FROM pg_stat_get_activity(0); $sql");
	my $locker = holder('locker', 'BEGIN; LOCK pg_authid, pg_database, pg_namespace');
	my ($command) = $db->query($sql) =~ /^t\|t\|(.+)/;
	is($db->query($command), 't', 'the view answers, and its command works');
	$locker->query('ROLLBACK');
};

$db->node->stop('immediate');
done_testing();
