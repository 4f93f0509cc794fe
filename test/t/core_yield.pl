# With lock_yield_timeout, DDL that has to wait lets the application by, and
# still gets its lock.  A statement here that must not wait would hang if it did.
use strict;
use warnings FATAL => 'all';

use LiveViews qw(start_node);
use LockSession;
use PostgreSQL::Test::Utils;
use Test::More;
use YieldNode;

my $node = start_node('yield', "shared_preload_libraries = 'pg_contention'");
my $db = YieldNode->new($node);
my $admin = $db->admin;

$admin->query(
	q{CREATE ROLE migrator SUPERUSER LOGIN;
	  ALTER ROLE migrator SET lock_yield_timeout = '10ms';
	  CREATE TABLE t AS SELECT 1 AS id;
	  CREATE TABLE other AS SELECT 1 AS id;
	  CREATE TABLE doomed AS SELECT 1 AS id;
	  CREATE TABLE loose AS SELECT 25 AS id;
	  CREATE MATERIALIZED VIEW summary AS SELECT 1 AS id;
	  CREATE TABLE parted (id int) PARTITION BY RANGE (id);
	  CREATE TABLE part1 PARTITION OF parted FOR VALUES FROM (0) TO (10);
	  CREATE TABLE part2 PARTITION OF parted FOR VALUES FROM (10) TO (20)});

# The migrations get the setting from their role alone.
my ($ddl, $ddl2) = map { LiveViews::session($node, 'SELECT', user => 'migrator') } 1 .. 2;
my ($report, $app, $app2) = map { $db->session } 1 .. 3;
my %names = (ddl => $ddl, ddl2 => $ddl2, report => $report, app => $app, app2 => $app2);

sub blockers { return $db->blockers($_[0], %names); }
sub tree { return 'SELECT state, advice FROM contention.lock_tree'; }
sub advice { return $admin->query('SELECT command, advice FROM contention.blockers'); }

sub counter
{
	my ($session, $name) = @_;

	return $admin->query("SELECT $name FROM contention.backend_stats WHERE pid = " . $session->pid);
}

subtest 'it is off by default' => sub {
	$report->query('BEGIN; TABLE t');
	$app2->block($admin, 'BEGIN; LOCK t; COMMIT');
	is($db->wait_columns($app2, 'yield_state IS NULL'), 't', 'the request does not yield');
	is($app->attempt('BEGIN; LOCK t IN ACCESS SHARE MODE NOWAIT; ROLLBACK'), '55P03', 'and blocks readers');
	$report->query('COMMIT');
	$app2->finish;
};

# The command, and what both the long holder and the application run.
my @COMMANDS = (
	[ 'ALTER TABLE t ADD note text', 'TABLE t' ],
	[ 'TRUNCATE t', 'INSERT INTO t VALUES (1)' ],
	[ 'DROP TABLE doomed', 'TABLE doomed' ],
	[ 'CREATE INDEX ON t (id)', 'INSERT INTO t VALUES (1)' ],
	[ 'ALTER TABLE parted ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)', 'TABLE loose' ],
	[ 'REFRESH MATERIALIZED VIEW summary', 'TABLE summary' ],
	[ 'BEGIN; LOCK t; COMMIT', 'TABLE t' ],
	[ 'BEGIN; LOCK t IN EXCLUSIVE MODE; COMMIT', 'SELECT FROM t FOR KEY SHARE' ],
	[ 'INSERT INTO t VALUES (1)', 'LOCK t IN SHARE MODE' ],
	[ 'ALTER TABLE parted ADD note text', 'TABLE parted' ],
	[ 'BEGIN; TABLE t; LOCK t IN SHARE MODE; LOCK t; COMMIT', 'TABLE t' ]);
for (@COMMANDS)
{
	my ($command, $use) = @$_;

	$report->query("BEGIN; $use");
	$db->stand_aside($ddl, $command);
	$app->query("BEGIN; $use");
	is(blockers($ddl), 'app report', "$command: lets the application by");
	$_->query('COMMIT') for $report, $app;
	is($ddl->finish, 'ok', 'and completes');
}

subtest 'everything agrees on a request that stands aside' => sub {
	my ($yields, $passes) = (counter($ddl, 'lock_yields'), counter($app, 'lock_yield_passes'));

	$report->query('BEGIN; TABLE t');
	$app2->query('BEGIN; LOCK t IN SHARE MODE');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	is($admin->query("SELECT mode FROM pg_locks WHERE NOT granted"), 'AccessExclusiveLock', 'pg_locks has it');
	is($app->attempt('BEGIN; LOCK t IN ACCESS SHARE MODE NOWAIT; COMMIT'), 'ok', 'NOWAIT passes it');
	is(counter($app, 'lock_yield_passes') - $passes, 1, 'which is counted');

	$app->block($admin, 'INSERT INTO t VALUES (1)');
	is(blockers($app), 'app2', 'nothing blames it');
	$app2->query('COMMIT');
	is($app->finish, 'ok', 'a waiter behind it is woken');

	is( $db->wait_columns($ddl, 'yield_count, yield_timeout, yield_timeout_needed, yield_held_locks'),
		'1|10||', 'it makes no attempt while the long holder is there');
	is($admin->settle(tree(), "idle in transaction|wait: DDL yields\nyielding|"),
		"idle in transaction|wait: DDL yields\nyielding|", 'lock_tree shows it as yielding');
	like(advice(), qr/^\|.*Nothing has to be ended.*pid ${\ $ddl->pid} is yielding/, 'blockers has nothing to end');
	$report->query('COMMIT');
	is($ddl->finish, 'ok', 'it completes');
	is(counter($ddl, 'lock_yields') - $yields, 1, 'standing aside is counted');
};

subtest 'a partitioned table' => sub {
	$report->query('BEGIN; TABLE part2');
	$db->stand_aside($ddl, 'ALTER TABLE parted ADD more text');
	is($app->attempt('TABLE part2'), 'ok', 'readers of the awaited partition pass');
	$app->block($admin, 'TABLE parted');
	is(blockers($app), 'ddl', 'readers of the parent do not, as it is held');
	is( $db->wait_columns($ddl, 'yield_held_locks'),
		join(', ', map { "AccessExclusiveLock on public.$_" } qw(loose parted part1)),
		'lock_waits shows what is held');
	like($admin->settle(tree(), "idle in transaction|terminate\nyielding|cancel\nwaiting|"),
		qr/yielding\|cancel/, 'lock_tree says to cancel it');
	like(advice(), qr/pg_cancel_backend.*short lock_timeout.*already holds .*public.parted/, 'blockers says why');
	$report->query('COMMIT');
	is($_->finish, 'ok', 'all complete') for $ddl, $app;
};

# Traffic that never leaves the table free: a transaction ends only when the
# next has begun, or is blocked.  Returns the session that has the table now.
sub relay
{
	my ($old, $new) = @_;

	$new->block($admin, 'BEGIN; LOCK t IN ACCESS SHARE MODE');
	$old->query('COMMIT');
	$new->finish;
	return $new;
}

sub other_than { return $_[0] == $app ? $app2 : $app; }

subtest 'a table that is never free' => sub {
	$report->query('BEGIN; TABLE t');
	$ddl->query("SET lock_yield_timeout = '100ms'");
	$db->stand_aside($ddl, 'ALTER TABLE t ADD busy int');

	my $holder = relay($report, $app);
	LockSession::wait_until('the ALTER', sub { $holder = relay($holder, other_than($holder)); $ddl->poll(0) });
	is($ddl->finish, 'ok', 'is got all the same');
	$holder->query('COMMIT');
	$ddl->query('RESET lock_yield_timeout');
};

subtest 'traffic that is slower than the setting' => sub {
	my ($holder, $attempts) = ($app, 1);

	# Each transaction outlasts an attempt, and goes on for so many ms more.
	my $fail_attempt = sub {
		$db->let_wait($ddl, $_[0]);
		$holder = relay($holder, other_than($holder));
		$db->await($ddl, 'yield_count = ' . ++$attempts);
	};

	$app->query('BEGIN; TABLE t');
	$db->stand_aside($ddl, 'ALTER TABLE t ADD slow int');
	$fail_attempt->(0);
	is($db->wait_columns($ddl, 'yield_timeout_needed'), '', 'one long holder suggests nothing');
	$fail_attempt->(0) for 1 .. 3;
	cmp_ok($db->wait_columns($ddl, 'wait_time'), '>=', 5 * 10 + 20 + 40 + 80 + 160, 'the pauses grow');

	LockSession::wait_until('a suggestion',
		sub {
			$fail_attempt->(300);
			$db->wait_columns($ddl, 'yield_timeout_needed > 300') eq 't'
			  && advice() =~ /run it again with lock_yield_timeout = '\d{3,}ms'/;
		});
	pass('lock_waits and blockers suggest a setting that is longer than the transactions');
	$db->await($ddl, 'yield_timeout_needed IS NULL');
	pass('and withdraws it for a holder that outlasts that too');
	$holder->query('COMMIT');
	is($ddl->finish, 'ok', 'it completes when the traffic stops');
};

subtest 'two requests on one table' => sub {
	$report->query('BEGIN; TABLE t');
	$app2->query('BEGIN; INSERT INTO t VALUES (1)');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$db->stand_aside($ddl2, 'CREATE INDEX ON t (id)');
	is($app->attempt('INSERT INTO t VALUES (1)'), 'ok', 'the application passes both');
	is(blockers($ddl2), 'app2', 'the first does not block the second');
	$app2->query('COMMIT');
	is($ddl2->finish, 'ok', 'which completes');

	$db->stand_aside($ddl2, 'BEGIN; LOCK t');
	$report->query('COMMIT');
	is($ddl->finish, 'ok', 'of two that conflict, the first keeps its place');
	is($ddl2->finish, 'ok', 'and the second follows');
	$ddl2->query('COMMIT');
};

subtest 'an ordinary request behind it keeps its place' => sub {
	my $index = $db->session;

	$report->query('BEGIN; TABLE t');
	$app2->query('BEGIN; INSERT INTO t VALUES (1)');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$index->block($admin, 'BEGIN; LOCK t IN SHARE MODE; COMMIT');
	isnt($app->block($admin, 'BEGIN; TABLE t; INSERT INTO t VALUES (1); COMMIT'),
		'no wait', 'a reader that was let by cannot write ahead of it');
	$_->query('COMMIT') for $app2, $report;
	is($_->finish, 'ok', 'all complete') for $index, $app, $ddl;
};

subtest 'a wait for an ordinary request does not put off its attempts' => sub {
	my ($index, $writer) = map { $db->session } 1 .. 2;

	$report->query('BEGIN; TABLE t');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$app2->query('BEGIN; INSERT INTO t VALUES (1)');
	$index->block($admin, 'BEGIN; LOCK t IN SHARE MODE; COMMIT');
	$writer->block($admin, 'INSERT INTO t VALUES (1)');
	$report->query('COMMIT');
	$db->await($ddl, 'yield_count = 2');
	$app2->query('COMMIT');
	is($_->finish, 'ok', 'all complete') for $ddl, $index, $writer;
};

subtest "the application's own first attempts do not put them off for ever" => sub {
	my ($index, $writer) = map { $db->session } 1 .. 2;

	$report->query('BEGIN; TABLE t');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$app2->query('BEGIN; INSERT INTO t VALUES (1)');
	$index->block($admin, "SET lock_yield_timeout = '1h'; BEGIN; LOCK t IN SHARE MODE; COMMIT");
	$writer->block($admin, 'INSERT INTO t VALUES (1)');
	$report->query('COMMIT');
	$db->await($ddl, 'yield_count >= 2');
	$app2->query('COMMIT');
	is($_->finish, 'ok', 'all complete') for $ddl, $index, $writer;
};

subtest 'an attempt does not block a holder that it is waiting for' => sub {
	my $log_start = -s $node->logfile;
	my ($migration, $upgrader) = map { $db->session } 1 .. 2;

	$_->query("SET deadlock_timeout = '1h'; SET log_lock_waits = on") for $migration, $upgrader;
	$migration->query("SET lock_yield_timeout = '10ms'");
	$report->query('BEGIN; TABLE t');
	$db->stand_aside($migration, 'BEGIN; LOCK t; COMMIT');
	$app2->query('BEGIN; INSERT INTO t VALUES (1)');
	$upgrader->block($admin, 'BEGIN; TABLE t; LOCK t IN EXCLUSIVE MODE; COMMIT');
	$report->query('COMMIT');
	ok($node->wait_for_log(qr/by rearranging queue order/, $log_start), 'the holder is moved ahead');
	$app2->query('COMMIT');
	is($_->finish, 'ok', 'both complete') for $upgrader, $migration;
};

subtest 'a prepared holder' => sub {
	$report->query('BEGIN; TABLE t');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$report->query("PREPARE TRANSACTION 'report'");
	$db->await($ddl, "blocker_gid = 'report'");
	$db->let_wait($ddl, 100);
	is($db->wait_columns($ddl, 'yield_state, yield_count'), 'standing aside|1', 'is the same holder');

	$db->stand_aside($ddl2, 'BEGIN; LOCK t; COMMIT');
	is($app->attempt('TABLE t'), 'ok', 'the application passes');
	$admin->query("COMMIT PREPARED 'report'");
	is($_->finish, 'ok', 'its commit grants the lock') for $ddl, $ddl2;
};

subtest 'ways out of the wait' => sub {
	$report->query('BEGIN; TABLE t');
	$db->stand_aside($ddl, 'TRUNCATE t');
	$admin->query('SELECT pg_cancel_backend(' . $ddl->pid . ')');
	is($ddl->finish, '57014', 'cancel');

	$ddl->query('SET lock_yield_timeout = 0');
	$ddl->block($admin, 'TRUNCATE t');
	$app->block($admin, 'TABLE t');
	is(blockers($app), 'ddl', 'its next request does not inherit the state');
	$admin->query('SELECT pg_cancel_backend(' . $ddl->pid . ')');
	$_->finish for $ddl, $app;

	my $yields = counter($ddl, 'lock_yields');
	LockSession::wait_until(
		'a timeout while standing aside',
		sub {
			$ddl->attempt('RESET ALL; SET lock_timeout = 100; TRUNCATE t; RESET lock_timeout');
			counter($ddl, 'lock_yields') > $yields;
		});
	is(($ddl->errors)[0], '55P03', 'lock_timeout');

	my $doomed = $db->stand_aside($db->session('SET lock_yield_timeout = 1'), 'TRUNCATE t');
	LiveViews::release($admin, $doomed);
	is($app->query("BEGIN; TABLE t \\g /dev/null\nSELECT fastpath FROM pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid(); COMMIT"),
		't', 'termination; and the fast path is open again');
	$report->query('COMMIT');
};

subtest 'deadlocks' => sub {
	my $log_start = -s $node->logfile;

	# Only the migration checks, and its first check is over when it logs.
	$report->query('BEGIN; TABLE t');
	$ddl->query('SET deadlock_timeout = 20; SET log_lock_waits = on; BEGIN; LOCK other');
	$db->stand_aside($ddl, 'LOCK t');
	$node->wait_for_log(qr/still waiting/, $log_start);
	$db->let_wait($ddl, 300);
	is(scalar(() = slurp_file($node->logfile, $log_start) =~ /still waiting/g), 1, 'the wait is logged once');
	$app->submit('BEGIN; TABLE t; TABLE other; COMMIT');
	is($ddl->finish, '40P01', 'it finds a deadlock with a reader that it let by');
	is($app->finish, 'ok', 'and the reader goes on');

	$ddl->query('ROLLBACK; BEGIN; LOCK t IN SHARE MODE');
	$db->stand_aside($ddl, 'LOCK t');
	$app->submit('BEGIN; TABLE t; INSERT INTO t VALUES (1); COMMIT');
	is($ddl->finish, '40P01', 'also when the lock that it holds is on the same table');
	is($app->finish, 'ok', 'and the application goes on');
	$ddl->query('ROLLBACK; RESET ALL');

	$ddl->query('BEGIN; LOCK other');
	$db->stand_aside($ddl, 'LOCK t');
	is($app->attempt('BEGIN; SET LOCAL deadlock_timeout = 1; TABLE t; TABLE other; ROLLBACK'),
		'40P01', 'so does the reader, if it checks first');
	$report->query('COMMIT');
	$ddl->finish;
	$ddl->query('COMMIT');

	# The report waits for app, which waits behind the request but not for it.
	$log_start = -s $node->logfile;
	$report->query('BEGIN; TABLE t; SET LOCAL deadlock_timeout = 1; SET LOCAL log_lock_waits = on');
	$app2->query('BEGIN; LOCK t IN SHARE MODE');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$app->block($admin, 'BEGIN; LOCK other; INSERT INTO t VALUES (1); COMMIT');
	$report->submit('TABLE other; COMMIT');
	$node->wait_for_log(qr/still waiting/, $log_start);
	unlike(slurp_file($node->logfile, $log_start), qr/avoided deadlock/, 'the detector sees no edge to it');
	$app2->query('COMMIT');
	is($_->finish, 'ok', 'and all complete') for $app, $report, $ddl;
};

subtest 'autovacuum' => sub {
	$admin->query(
		q{CREATE TABLE slow (id int) WITH (fillfactor = 10, autovacuum_vacuum_cost_delay = 100,
			autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_threshold = 1);
		  INSERT INTO slow SELECT generate_series(1, 30000); DELETE FROM slow;
		  SELECT pg_stat_force_next_flush()});
	$report->query('BEGIN; LOCK slow IN ACCESS SHARE MODE');
	$ddl->query('SET deadlock_timeout = 20');
	$db->stand_aside($ddl, 'DROP TABLE slow');
	$db->let_wait($ddl, 100);

	$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1");
	$node->reload;
	my $offset = 0;
	$offset = $node->wait_for_log(qr/canceling autovacuum task/, $offset) for 1 .. 2;
	pass('each worker that starts while it stands aside is cancelled');
	$report->query('COMMIT');
	is($ddl->finish, 'ok', 'and it completes');
};

done_testing();
