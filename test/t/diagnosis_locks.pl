# Findings about heavyweight locks and about waits for old transactions.
#
# The incidents of a subtest are staged side by side.  Each is the others'
# look-alike, so every subtest ends by checking the whole list of findings.
use strict;
use warnings FATAL => 'all';

use Findings qw(findings finding_like findings_are wait_event_of);
use StatsNode;
use Test::More;

my $db = StatsNode->new(
	'locks', q{
max_connections = 40
max_locks_per_transaction = 10
wal_level = logical
max_wal_senders = 2
deadlock_timeout = 50ms
max_parallel_workers_per_gather = 0});
my @pool = map { $db->session } 1 .. 18;
my (@holders, @waiters);

# A session that has run $sql and keeps its locks until release_all().
sub holder
{
	my ($sql) = @_;
	my $session = shift @pool;

	push @holders, $session;
	$session->query($sql);
	return $session;
}

sub waiter
{
	my ($sql) = @_;
	my $session = shift @pool;

	push @waiters, $session;
	$session->submit($sql);
	LockSession::wait_until("a wait in: $sql", sub { wait_event_of($db, $session->pid) !~ /^(ClientRead|)$/ });
	return $session;
}

sub release_all
{
	$_->query('ROLLBACK; SELECT pg_advisory_unlock_all()') for @holders;
	$_->finish for @waiters;
	$_->query('ROLLBACK; RESET ALL') for @holders, @waiters;
	push @pool, splice(@holders), splice(@waiters);
	return;
}

sub run_until
{
	my ($finding, $script, @options) = @_;

	LockSession::wait_until(
		$finding,
		sub {
			$db->load($script, '-T2', @options) && grep { $_ eq $finding } findings($db);
		});
	return;
}

$db->query(
	q{CREATE TABLE parent (id int PRIMARY KEY, n int); INSERT INTO parent VALUES (1, 0), (2, 0), (3, 0);
	  CREATE TABLE child (parent int REFERENCES parent);
	  CREATE TABLE keys (id int PRIMARY KEY); CREATE TABLE profiles (id int); CREATE TABLE orders (id int);
	  CREATE TABLE stock AS SELECT 0 AS n;
	  CREATE ROLE plain LOGIN; GRANT ALL ON stock TO plain});

subtest 'roots that do not move' => sub {
	$db->clear;
	my $leaker = holder("SET application_name = 'deploy'; SELECT pg_advisory_lock(42); SELECT 1")->pid;
	waiter('SELECT pg_advisory_xact_lock(42)');

	my $dump = holder("SET application_name = 'pg_dump'; BEGIN; LOCK profiles IN ACCESS SHARE MODE")->pid;
	my $migration = waiter('ALTER TABLE profiles ADD note text')->pid;
	waiter('TABLE profiles');

	$db->query("BEGIN; LOCK orders; PREPARE TRANSACTION 'it''s'");
	waiter("SELECT FROM orders WHERE 'password=hunter2' <> ''");

	my $worker = waiter('BEGIN; UPDATE stock SET n = 1; SELECT pg_sleep(600)')->pid;
	waiter('UPDATE stock SET n = 2') for 1 .. 5;

	finding_like(
		$db, "idle advisory lock: pid $leaker",
		qr/advisory 42.*\(deploy\), idle.*pg_advisory_lock\(42\).* => .*pg_terminate_backend/,
		'the lock, the statement that took it, and the command');
	finding_like($db, "backup: pid $dump", qr/ => .*Let the backup finish.*pg_cancel_backend.*$migration/,
		'the migration is cancelled');
	unlike($db->query("SELECT advice FROM diagnosis WHERE finding IN ('backup', 'DDL queue')"),
		qr/terminate/, 'and the backup is not ended');
	finding_like(
		$db,
		'DDL queue: public.profiles in postgres',
		qr/AccessExclusiveLock, which was only queued, for: ALTER TABLE profiles/,
		'the DDL');
	finding_like($db, "prepared transaction: 'it''s'", qr/public\.orders.*COMMIT PREPARED/, 'the table');
	unlike($db->query('TABLE diagnosis'), qr/hunter2/, 'a password is not quoted');
	finding_like($db, "long transaction: pid $worker", qr/Up to 5 sessions.*public\.stock.*active, waiting for PgSleep/,
		'what it is doing');

	$db->query("COMMIT PREPARED 'it''s'; SELECT pg_cancel_backend($worker)");
	LockSession::wait_until('the cancel', sub { $waiters[4]->poll(0.1) });
	release_all();
	findings_are(
		$db,
		[
			"idle advisory lock: pid $leaker",
			"backup: pid $dump",
			'DDL queue: public.profiles in postgres',
			"prepared transaction: 'it''s'",
			"long transaction: pid $worker"
		],
		'a stuck row is no hot row, nor is an idle holder or a backup an idle transaction');
	unlike($db->query('SELECT advice FROM diagnosis'), qr/_backend/, 'afterwards there is nobody to end');
	is( $db->query(
			q{SELECT bool_and(first_seen < last_seen AND last_seen <= clock_timestamp() AND share > 0 AND share < 1)
			  FROM diagnosis}),
		't',
		'each has its times and its share');
};

subtest 'keys' => sub {
	$db->clear;
	my $locker = holder('BEGIN; SELECT FROM parent WHERE id = 1 FOR UPDATE; INSERT INTO keys VALUES (1); SELECT 1')->pid;
	waiter('INSERT INTO child VALUES (1)');
	waiter('INSERT INTO keys VALUES (1) ON CONFLICT DO NOTHING');
	my $keys = 'duplicate key: ' . ($db->exact ? 'public.keys' : 'an unknown table') . ' in postgres';

	finding_like($db, 'foreign key: public.parent in postgres', qr/INSERT INTO child.* => .*FOR NO KEY UPDATE/, 'the fix');
	finding_like($db, $keys, qr/same key.*INSERT INTO keys/, 'the statement');
	finding_like($db, "idle transaction: pid $locker", qr/Up to 2 sessions/, 'is in the way of both');
	release_all();
	findings_are($db, [ 'foreign key: public.parent in postgres', $keys, "idle transaction: pid $locker" ], 'and nothing else');
};

subtest 'waits for old transactions' => sub {
	$db->query('CREATE TABLE ranges (id int) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF ranges FOR VALUES IN (1)');
	$db->clear;
	my $old = waiter(
		q{SET application_name = 'batch'; BEGIN ISOLATION LEVEL SERIALIZABLE;
		  INSERT INTO orders VALUES (1); TABLE ranges; SELECT pg_sleep(600)})->pid;
	waiter("SELECT pg_create_logical_replication_slot('feed', 'pgoutput', true)");
	waiter('BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE; TABLE keys; COMMIT');
	waiter('CREATE INDEX CONCURRENTLY ON orders (id)');
	waiter('ALTER TABLE ranges DETACH PARTITION one CONCURRENTLY');

	my @expected = (
		'slot creation: logical replication slot',
		'deferrable reader: SafeSnapshot',
		'concurrent index build: public.orders in postgres',
		'concurrent detach: ' . ($db->exact ? 'public.ranges' : 'an unknown table') . ' in postgres');
	finding_like($db, $_, qr/In the way: pid $old \(batch\)/, 'the transaction') for @expected;
	findings_are($db, \@expected, 'and no claim about rows');
	$db->query("SELECT pg_cancel_backend($old)");
	$waiters[0]->finish;
	$waiters[0]->query('ROLLBACK');
	push @pool, shift @waiters;
	release_all();
};

subtest 'a deadlock through a wait for a snapshot' => sub {
	my $writer = shift @pool;
	my $pid = $writer->pid;

	$writer->query('BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO orders VALUES (2)');
	waiter('BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY DEFERRABLE; LOCK keys IN ACCESS SHARE MODE; TABLE keys');
	$db->settle('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $waiters[0]->pid, 'SafeSnapshot');
	$db->block($writer, 'LOCK keys');
	$db->clear;
	finding_like($db, 'deferrable reader: SafeSnapshot', qr/In the way: pid $pid\b/, 'the writer, not the reader itself');
	$db->query("SELECT pg_cancel_backend($pid)");
	$writer->finish;
	push @holders, $writer;
	release_all();
};

subtest 'a standby that has gone' => sub {
	$db->query("ALTER SYSTEM SET synchronous_standby_names = 'gone'; SELECT pg_reload_conf()");
	$db->clear;
	LockSession::wait_until(
		'a commit that waits',
		sub {
			my $session = $pool[0];

			$session->submit('UPDATE stock SET n = 3');
			1 until $session->poll(0.01) || wait_event_of($db, $session->pid) eq 'SyncRep';
			return !$session->poll(0) || !$session->finish;
		});
	push @waiters, shift @pool;
	waiter('UPDATE stock SET n = 4') for 1 .. 8;

	finding_like($db, 'synchronous standby: synchronous_standby_names', qr/Up to 9 sessions.*pg_stat_replication/,
		'those behind the commit count too');
	$db->settle("SELECT max(wait_time) > 1200 FROM lock_waits", 't');
	unlike($db->query('SELECT advice FROM diagnosis'), qr/_backend/, 'nobody is to be cancelled');
	$db->query('ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()');
	release_all();
	findings_are($db, ['synchronous standby: synchronous_standby_names'], 'the row is not blamed');
};

subtest 'a pinned buffer' => sub {
	$db->query('CREATE TABLE pinned AS SELECT generate_series(1, 10) n; DELETE FROM pinned WHERE n = 1');
	$db->clear;
	holder('BEGIN; DECLARE c CURSOR FOR TABLE pinned; FETCH c');
	waiter('VACUUM FREEZE pinned');
	finding_like($db, 'buffer pin: BufferPin', qr/VACUUM FREEZE pinned.*cursor/, 'the statement');
	findings_are($db, ['buffer pin: BufferPin'], 'with no guess at the holder');
	release_all();
};

subtest 'a vacuum in the way' => sub {
	$db->query(
		q{CREATE TABLE slow WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1, fillfactor = 10)
		  AS SELECT generate_series(1, 30000) g;
		  SELECT pg_stat_force_next_flush()});
	$db->query('ALTER SYSTEM SET autovacuum = on; ALTER SYSTEM SET autovacuum_naptime = 1; SELECT pg_reload_conf()');
	my $vacuum = "FROM pg_stat_progress_vacuum WHERE relid = 'slow'::regclass";
	$db->settle("SELECT count(*) $vacuum", 1);
	my $pid = $db->query("SELECT pid $vacuum");

	$db->clear;
	waiter("SET deadlock_timeout = '1h'; DROP TABLE slow");
	finding_like($db, "autovacuum: pid $pid", qr/public\.slow.* => Autovacuum yields/, 'is not to be ended');
	findings_are($db, ["autovacuum: pid $pid"], 'and is no long transaction');
	$db->query("ALTER SYSTEM RESET ALL; SELECT pg_reload_conf(), pg_cancel_backend($pid)");
	release_all();
};

subtest 'queues that move' => sub {
	my $script = <<'END';
\if :client_id = 0
BEGIN;
SELECT FROM parent WHERE id = 2 FOR MODE;
\sleep 40 ms
COMMIT;
\elif :client_id < 4
INSERT INTO child VALUES (2);
\sleep 20 ms
\elif :client_id < 8
SELECT pg_advisory_xact_lock(7), pg_sleep(0.03);
\else
BEGIN;
UPDATE stock SET n = n + 1;
\sleep 30 ms
COMMIT;
\endif
END
	my @others = ('advisory lock: advisory 7 in postgres', 'hot row: public.stock in postgres');

	$db->clear;
	run_until($_, $script =~ s/MODE/NO KEY UPDATE/r, '-c12') for @others;
	finding_like($db, $others[1], qr/holder was often idle in transaction.*UPDATE stock/, 'what holds it up');
	findings_are($db, \@others, 'FOR NO KEY UPDATE lets foreign keys be, and a passing idle holder is no culprit');
	unlike($db->query('SELECT advice FROM diagnosis'), qr/_backend|SKIP LOCKED/, 'nobody is to be ended');

	$db->clear;
	run_until('foreign key: public.parent in postgres', $script =~ s/MODE/UPDATE/r, '-c4');
	finding_like($db, 'foreign key: public.parent in postgres', qr/ => Lock the parent row FOR NO KEY UPDATE instead/,
		'FOR UPDATE is named');
};

subtest 'errors' => sub {
	my ($one, $other) = @pool;

	$db->clear;
	$one->query('BEGIN; UPDATE parent SET n = 1 WHERE id = 1');
	is($other->attempt('SELECT FROM parent FOR UPDATE NOWAIT'), '55P03', 'NOWAIT fails');
	is($other->attempt("DO \$\$ BEGIN RAISE 'out of shared memory' USING ERRCODE = '53200', HINT = 'max_locks_per_transaction'; END \$\$"),
		'53200', 'and so does something else');
	findings_are($db, [], 'which are neither a deadlock nor a full lock table');

	$other->query("SET deadlock_timeout = '1h'; BEGIN; UPDATE parent SET n = 2 WHERE id = 3");
	$db->block($other, 'UPDATE parent SET n = 2 WHERE id = 1', 1);
	is($one->attempt('UPDATE parent SET n = 1 WHERE id = 3'), '40P01', 'a deadlock');
	$_->query('ROLLBACK; RESET ALL') for $one, ($other->finish && $other);
	like(
		$db->query("SELECT subject, evidence FROM diagnosis WHERE finding = 'deadlock'"),
		qr/^public\.parent in postgres\|1 deadlock.*n = 1 WHERE id = 3.*n = 2 WHERE id = 1/,
		'is there at once, with both statements');

	is($one->attempt('SELECT count(pg_advisory_xact_lock(g)) FROM generate_series(1, 1000000) g'),
		'53200', 'the lock table fills');
	finding_like(
		$db,
		'lock table full: max_locks_per_transaction',
		qr/pg_advisory_xact_lock\(g\).* => .*raise max_locks_per_transaction/,
		'the statement and the setting');
	is($db->session_as('plain')->query('TABLE contention.diagnosis'), '', "another role is told of neither");
};

subtest 'a role that may not see the root' => sub {
	my $plain = $db->session_as('plain');

	$db->clear;
	my $root = holder("BEGIN; UPDATE stock SET n = 0 /* secret */")->pid;
	$plain->submit('UPDATE stock SET n = 9');
	finding_like($db, "idle transaction: pid $root", qr/up to 1\.\d s.*secret/, 'a superuser sees it');
	release_all();
	$plain->finish;
	is( $plain->query("SELECT finding, d::text ~ 'n = 9', d::text ~ 'secret|idle' FROM contention.diagnosis d"),
		'lock wait|t|f', 'it learns only of its own wait');
};

subtest 'more fast-path locks than the lock table would hold' => sub {
	plan skip_all => "a stock server's fast path is too small for that" unless $db->exact;

	$db->query(q{SELECT format('CREATE TABLE p%s ()', g) FROM generate_series(1, 200) g \gexec
	             SELECT});
	my $lock = 'BEGIN; LOCK ' . join(', ', map { "p$_" } 1 .. 200) . ' IN ACCESS SHARE MODE';

	$db->clear;
	holder($lock) for 1 .. 2;
	findings_are($db, [], 'two readers fit');
	holder($lock) for 1 .. 8;
	finding_like(
		$db,
		'lock table overcommitted: max_locks_per_transaction',
		qr/up to 20\d\d locks.* => .*raise max_locks_per_transaction/,
		'ten do not');
	release_all();
};

done_testing();
