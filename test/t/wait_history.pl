# What the history and the totals say after each kind of lock incident.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new('history', '');
my ($holder, $waiter, $third) = map { $db->session } 1 .. 3;
my ($h, $w, $t) = map { $_->pid } $holder, $waiter, $third;

$db->query(
	q{CREATE TABLE orders (id int PRIMARY KEY, n int);
	  CREATE TABLE lines (order_id int REFERENCES orders);
	  INSERT INTO orders SELECT g, 0 FROM generate_series(1, 5) g});

sub history
{
	my ($columns, $pid) = @_;
	return "SELECT $columns FROM lock_wait_history WHERE pid = "
	  . ($pid // $w)
	  . ' ORDER BY seq';
}

subtest 'readers queue behind DDL that waits for an idle transaction' => sub {
	$db->clear;
	$holder->query('BEGIN; SELECT count(*) FROM orders');
	$db->block($third, 'ALTER TABLE orders ADD note text');
	$db->block($waiter, 'SELECT max(n) FROM orders', 50);
	$db->query("SELECT pg_cancel_backend($t)");
	is($third->finish, '57014', 'the DDL is cancelled');
	is($waiter->finish, 'ok', 'which frees the reader');
	$holder->query('COMMIT');

	$db->expect(
		history(
			'object, mode, blocker_pid, blocker_mode, blocker_reason, root_pid, outcome'),
		"public.orders|AccessShareLock|$t|AccessExclusiveLock|queued_ahead|$h|granted",
		'the reader was behind the DDL');
	$db->expect(
		history('blocker_pid, blocker_reason, blocker_state, blocker_query', $t),
		"$h|holds|idle in transaction|SELECT count(*) FROM orders;",
		'the DDL was behind the idle transaction');
	$db->expect(
		q{SELECT lock_waits, lock_wait_time >= 50, calls
		  FROM statement_stats WHERE query = 'SELECT max(n) FROM orders'},
		'1|t|1',
		"the reader's wait is under its own query id");
	$db->expect(
		history("wait_end - wait_start BETWEEN '50 ms' AND '1 h', wait_time >= 50"),
		't|t', 'the times are filled in');
};

subtest 'a passing reader is not blamed for what an old transaction does' => sub {
	for ([ $holder, $third ], [ $third, $holder ])
	{
		my ($old, $passing) = @$_;
		my $reader = $db->session;
		my $pid = $old->pid;

		$db->clear;
		$_->query('BEGIN; TABLE orders') for $old, $passing;
		$db->block($waiter, 'BEGIN; LOCK orders; COMMIT');
		$db->block($reader, 'TABLE orders');
		$_->query('COMMIT') for $passing, $old;
		$_->finish for $waiter, $reader;
		$db->expect(history('blockers, blocker_pid, root_pid'), "2|$pid|$pid", 'as the blocker');
		$db->expect(history('root_pid', $reader->pid), $pid, 'or as the root');
	}
};

subtest 'a deadlock that is found at once' => sub {
	plan skip_all => 'it is too short to sample' unless $db->exact;

	$db->clear;
	$_->query('BEGIN; LOCK orders IN SHARE MODE') for $holder, $waiter;
	$db->block($holder, 'LOCK orders; COMMIT', 0);
	is($waiter->attempt('LOCK orders; ROLLBACK'), '40P01', 'ends the second upgrade');
	$holder->finish;
	$db->expect(
		'SELECT sum(waits), sum(deadlocks), (SELECT sum(lock_waits) FROM backend_stats) FROM lock_stats',
		'2|1|2', 'and is a wait in every total');
};

subtest 'a wait in a fast-path function call' => sub {
	my $oid = $db->query('SELECT lo_create(0)');

	$db->clear;
	$waiter->query("BEGIN; SELECT lo_create(0), 'innocent'");
	$holder->query("BEGIN; SELECT lo_unlink($oid)");
	$db->block($waiter, "\\lo_unlink $oid\n");
	$holder->query('ROLLBACK');
	$waiter->finish;
	$waiter->query('ROLLBACK');
	$db->stage($holder, 'LOCK orders', $waiter, 'TABLE orders');
	$db->expect('SELECT query, lock_waits FROM statement_stats WHERE lock_waits > 0 AND queryid IS NOT NULL',
		'TABLE orders|1', 'is charged to no statement, unlike the next wait');
};

subtest 'a role is renamed afterwards' => sub {
	my $oid = $db->query("CREATE ROLE before_rename; SELECT 'before_rename'::regrole::oid");
	my $comment = "COMMENT ON ROLE before_rename IS ''";

	$db->clear;
	$db->stage($holder, $comment, $waiter, $comment);
	$db->expect(history('object'), 'role before_rename', 'named while it has that name');
	$db->query('ALTER ROLE before_rename RENAME TO after_rename');
	$db->expect(history('object'), "object $oid of pg_catalog.pg_authid", 'and then by its number');
};

subtest 'two inserts of one key, the first inside a savepoint' => sub {
	$db->clear;
	$db->stage($holder, 'SAVEPOINT s; INSERT INTO orders VALUES (9, 0)',
		$waiter, 'INSERT INTO orders VALUES (9, 0)');
	$db->expect(
		history('locktype, blocker_pid, object, operation'),
		"transactionid|$h|" . ($db->exact ? 'public.orders|insert_index' : '|'),
		'the blocker, and on a patched server the table');
};

subtest 'two foreign-key checks block a key update' => sub {
	$db->clear;
	$_->query('BEGIN; INSERT INTO lines VALUES (1)') for $holder, $third;
	$db->block($waiter, 'UPDATE orders SET id = 100 WHERE id = 1', 30);
	$db->expect('SELECT object, ctid, blocker_pid FROM lock_waits',
		"public.orders|(0,1)|$h", 'it waits for the first');
	$holder->query('ROLLBACK');
	$db->expect('SELECT object, ctid, blocker_pid FROM lock_waits',
		"public.orders|(0,1)|$t", 'and then for the second');
	$db->await_wait($w, 30);
	$third->query('ROLLBACK');
	is($waiter->finish, 'ok', 'the update ends');

	$db->expect(
		history('blocker_pid, object, ctid'),
		"$h|public.orders|(0,1)\n$t|public.orders|(0,1)",
		'both waits, with their row');
	$db->expect(
		q{SELECT lock_waits, lock_wait_time >= 60, calls FROM statement_stats
		  WHERE query LIKE 'UPDATE orders SET id%'},
		'2|t|1', 'both are charged to the one statement');
};

subtest 'CREATE INDEX CONCURRENTLY waits for an old snapshot' => sub {
	$db->clear;
	$db->stage($holder, 'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT',
		$waiter, 'CREATE INDEX CONCURRENTLY ON lines (order_id)');
	$db->expect(
		history("locktype, relid = 'lines'::regclass, blocker_pid"),
		"virtualxid|t|$h", 'the table and the blocker');
};

subtest 'advisory locks' => sub {
	$db->clear;
	for my $key ('-5000000000', '-1,42')
	{
		$db->stage($holder, "SELECT pg_advisory_xact_lock($key)",
			$waiter, "SELECT pg_advisory_xact_lock($key)");
	}
	$db->expect(history('object'), "advisory -5000000000\nadvisory (-1,42)",
		'keys as typed');

	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(-1, 42)');
	$waiter->query('SELECT pg_try_advisory_lock(-1, 42) FROM generate_series(1, 7)');
	$holder->query('COMMIT');
	$db->expect(
		"SELECT waits, nowait_failures FROM object_stats WHERE object = 'advisory (-1,42)'",
		'1|' . $db->if_exact(7),
		'failed try-locks are counted while their session is idle');
	$db->expect('SELECT count(*) FROM lock_wait_history', 2, 'but only counted');
};

subtest 'waits that end in an error' => sub {
	plan skip_all => 'a sampler misses the shortest waits' unless $db->exact;
	my $victim = $db->session;
	my $row = 'SELECT FROM orders WHERE id = 2 FOR UPDATE';

	$db->clear;
	$holder->query("BEGIN; $row");
	$waiter->attempt("BEGIN; SET LOCAL lock_timeout = 1; $row; ROLLBACK");
	$waiter->attempt("BEGIN; SET LOCAL statement_timeout = 500; $row; ROLLBACK");
	$waiter->attempt("$row NOWAIT");
	$waiter->attempt('BEGIN; LOCK orders NOWAIT; ROLLBACK');
	$waiter->query("$row SKIP LOCKED");
	$db->block($waiter, $row, 0);
	$db->query("SELECT pg_cancel_backend($w)");
	$waiter->finish;
	$db->block($victim, $row, 0);
	$db->query('SELECT pg_terminate_backend(' . $victim->pid . ', 180000)');

	# The holder never looks for a deadlock, so the waiter is the victim.
	$waiter->query("BEGIN; SET LOCAL deadlock_timeout = 10; UPDATE orders SET n = 1 WHERE id = 3");
	$db->block($holder,
		"SET LOCAL deadlock_timeout = '1h'; UPDATE orders SET n = 1 WHERE id = 3", 0);
	is($waiter->attempt("$row; ROLLBACK"), '40P01', 'a deadlock');
	$holder->finish;
	$holder->query('ROLLBACK');

	$db->expect(
		"SELECT outcome, object, blocker_pid FROM lock_wait_history WHERE pid <> $h ORDER BY seq",
		join("\n",
			map { "$_|public.orders|$h" }
			  qw(lock_timeout statement_timeout nowait nowait cancelled terminated deadlock)),
		'a row each, with outcome, table and blocker');
	$db->expect(
		q{SELECT waits, timeouts, deadlocks, cancels, nowait_failures
		  FROM object_stats WHERE object = 'public.orders'},
		'6|2|1|2|3', 'the totals of the table');
	$db->expect(
		q{SELECT sum(waits), sum(timeouts), sum(deadlocks), sum(cancels) FROM lock_stats
		  WHERE locktype = 'transactionid' AND mode = 'ShareLock'},
		'6|2|1|2', 'and of the lock type');
	$db->expect(
		"SELECT sum(waits) FROM wait_histogram WHERE wait_type = 'Lock' AND name = 'transactionid'",
		6, 'the histogram has every wait');
};

subtest 'a lock in a database cloned from the same template' => sub {
	$db->query('CREATE DATABASE one');
	$db->node->safe_psql('one', 'CREATE TABLE first (); CREATE EXTENSION pg_contention');
	$db->query('CREATE DATABASE two TEMPLATE one');
	$db->node->safe_psql('two', 'ALTER TABLE first RENAME TO second');
	$db->clear;
	$db->stage($db->session('two'), 'LOCK second', $db->session('two'), 'TABLE second');

	my $elsewhere = $db->session('one');
	for my $view (qw(lock_wait_history object_stats))
	{
		is( $elsewhere->settle(
				qq{SELECT datname, coalesce(object, 'public.second') FROM contention.$view
				   WHERE relid = 'first'::regclass},
				'two|public.second'),
			'two|public.second',
			"$view has the right name or none");
	}
};

subtest 'a parallel query is one blocker' => sub {
	$db->query(
		q{CREATE TABLE wide WITH (parallel_workers = 2) AS SELECT generate_series(1, 2000) g;
		  CREATE FUNCTION gate() RETURNS bool PARALLEL SAFE LANGUAGE plpgsql
		  AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(5); RETURN true; END'});
	$db->clear;
	$third->query('SELECT pg_advisory_lock(5)');
	$db->block(
		$holder, q{SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		SELECT count(*) FROM wide WHERE gate(); RESET ALL});
	$db->expect("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted",
		3, 'the leader and two workers hold the table');
	$db->await_wait($_, 1)
	  for split /\n/, $db->query("SELECT pid FROM lock_waits WHERE leader_pid = $h");
	$db->block($waiter, 'TRUNCATE wide');
	$third->query('SELECT pg_advisory_unlock(5)');
	$_->finish for $holder, $waiter;

	$db->expect(history('blockers, blocker_pids, root_pid') . ' LIMIT 1',
		"1|{$h}|$t", 'one blocker for the lock group');
	$db->expect(
		"SELECT lock_waits FROM statement_stats WHERE query LIKE '%FROM wide WHERE gate()'",
		3, "the workers' waits are charged to the leader's statement");
};

subtest 'the table is renamed or dropped afterwards' => sub {
	$db->query('CREATE TABLE before_rename (); CREATE TABLE before_drop ()');
	$db->clear;
	$db->stage($holder, "LOCK $_", $waiter, "TABLE $_") for qw(before_rename before_drop);
	$db->expect(history('object'), "public.before_rename\npublic.before_drop",
		'named while they exist');

	$db->query(
		q{ALTER TABLE before_rename RENAME TO after_rename;
		  DROP TABLE before_drop; CREATE TABLE before_drop ()});
	my $then = $db->exact ? "public.before_rename\npublic.before_drop" : "none\nnone";
	$db->expect(history("coalesce(object, 'none')"), $then, 'the old names, or none');
	$db->expect("SELECT coalesce(object, 'none') FROM object_stats WHERE waits > 0 ORDER BY relid",
		$then, 'in the totals too');
	$db->expect('SELECT present_name FROM object_stats WHERE present_name IS NOT NULL',
		'public.after_rename', 'beside the present name');
};

subtest 'a later waiter does not know the name' => sub {
	plan skip_all => 'a sampler knows no names' unless $db->exact;
	my $oid = $db->query("CREATE TABLE by_oid (); SELECT 'by_oid'::regclass::oid");

	$db->clear;
	$db->stage($holder, 'LOCK by_oid', $waiter, 'TABLE by_oid');
	$db->stage($holder, 'LOCK by_oid', $db->session, "SELECT pg_relation_size($oid)");
	$db->query('DROP TABLE by_oid');
	$db->expect("SELECT waits, object FROM object_stats WHERE relid = $oid",
		'2|public.by_oid', 'the totals keep it');
};

subtest 'the monitor is inside a transaction, and catalogs are locked' => sub {
	my $monitor = $db->session;
	my $count = join ' UNION ALL ',
	  map { "SELECT count(*) > 0 FROM contention.$_" }
	  qw(lock_wait_history lock_stats object_stats statement_stats);

	$db->clear;
	$monitor->query("BEGIN ISOLATION LEVEL REPEATABLE READ; $count");
	$db->stage($holder, 'LOCK orders', $waiter, 'TABLE orders');
	is($monitor->settle($count, "t\nt\nt\nt"), "t\nt\nt\nt", 'rows are fresh');
	$monitor->query("COMMIT; $count; TABLE contention.diagnosis; $count");

	for my $table (qw(orders pg_authid pg_class))
	{
		$holder->query("BEGIN; LOCK $table");
		is($monitor->query($count), "t\nt\nt\nt", "an answer with $table locked");
		is($monitor->attempt('TABLE contention.diagnosis'), 'ok', 'from diagnosis too');
		$holder->query('ROLLBACK');
	}
	$db->expect(
		"SELECT count(*) FROM object_stats WHERE relid IN ('pg_class'::regclass, 'pg_authid'::regclass)",
		0, "the reader's own attempts are not counted");
};

subtest 'a plain role learns nothing that core hides' => sub {
	$db->query(
		q{CREATE ROLE plain LOGIN; CREATE ROLE watcher LOGIN IN ROLE pg_monitor;
		  GRANT ALL ON orders TO plain});
	my ($plain, $watcher) = map { $db->session_as($_) } qw(plain watcher);
	my $p = $plain->pid;

	$db->clear;
	$db->stage($holder, 'LOCK orders /* secret */', $waiter, "SELECT 'secret' FROM orders");
	$db->stage($holder, 'LOCK orders /* secret */', $plain, 'SELECT n FROM orders', 1200);
	$db->settle('SELECT count(*) FROM lock_wait_history', 2);

	is( $plain->query(
			q{SELECT pid, query, blocker_pid, blocker_query LIKE '%secret%' IS TRUE,
			         num_nonnulls(blocker_queryid, blocker_state, blocker_xact_start)
			  FROM contention.lock_wait_history}),
		"$p|SELECT n FROM orders;|$h|f|0",
		'its own waits, with the blocker masked');
	is( $plain->query('SELECT DISTINCT userid::regrole FROM contention.statement_stats'),
		'plain', 'its own statements');
	is( $plain->query(
			qq{SELECT pid = $p, num_nonnulls(backend_type, lock_wait_time)
			   FROM contention.backend_stats WHERE pid IN ($p, $w) ORDER BY 1}),
		"f|0\nt|2",
		'its own counters');
	is( $plain->query("SELECT finding, d::text ~ 'secret|idle' FROM contention.diagnosis d"),
		'DDL queue|f', 'findings from those alone');
	is( $watcher->query(
			"SELECT count(*) FROM contention.lock_wait_history WHERE blocker_query LIKE '%secret%'"),
		2, 'pg_monitor sees everything');
	is($_->attempt('SELECT contention.reset()'), '42501', 'reset() is not granted')
	  for $plain, $watcher;

	# Two inserts of one key: pg_locks shows only a transaction ID.
	my $objects = 'SELECT object, present_name, relid IS NULL, waits FROM contention.object_stats ORDER BY 1';
	my $apart = "public.orders|public.orders|f|2\n||t|1";
	my $insert = 'INSERT INTO orders VALUES (77)';

	$db->stage($holder, $insert, $waiter, "BEGIN; $insert; ROLLBACK");
	is($plain->settle($objects, $apart), $apart, 'the totals do not give away the table of such a wait');
	is($watcher->query($objects), $db->exact ? 'public.orders|public.orders|f|3' : $apart,
		'except to pg_monitor');
};

subtest 'an autovacuum worker blocks' => sub {
	$db->query(
		q{CREATE TABLE slow WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1,
		                          fillfactor = 10) AS SELECT generate_series(1, 30000) g;
		  SELECT pg_stat_force_next_flush()});
	$db->clear;
	$db->query(
		"ALTER SYSTEM SET autovacuum = on; ALTER SYSTEM SET autovacuum_naptime = 1; SELECT pg_reload_conf()");
	$db->settle("SELECT count(*) FROM pg_stat_progress_vacuum WHERE relid = 'slow'::regclass", 1);
	$waiter->query('SET deadlock_timeout = 300; DROP TABLE slow; RESET ALL');
	$db->expect(history('blocker_kind') . ' LIMIT 1', 'autovacuum', 'of the kind that yields');
	$db->query('ALTER SYSTEM RESET ALL');
};

subtest 'a forgotten prepared transaction, after a restart' => sub {
	$holder->query("BEGIN; LOCK orders; PREPARE TRANSACTION 'it''s forgotten'");
	$db->node->restart;
	$db->reconnect;
	$db->query('SELECT contention.reset()');
	$waiter = $db->session;
	$db->block($waiter, 'TABLE orders', 550);
	$db->settle('SELECT count(*) FROM diagnosis', 1);
	$db->query("COMMIT PREPARED 'it''s forgotten'");
	$waiter->finish;

	$db->expect(
		history('blocker_kind, blocker_gid, blocker_pid, blocker_pids', $waiter->pid),
		"prepared|it's forgotten||{0}", 'its gid outlives it');
	$db->expect('SELECT finding, subject FROM diagnosis',
		"prepared transaction|'it''s forgotten'", 'and is a finding');
};

done_testing();
