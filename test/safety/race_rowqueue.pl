# A row's queue keeps order, and adds no wait, timeout or deadlock.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use RowWaiters;
use SafetyNodes qw(new_node log_is_clean);
use Test::More;
use Time::HiRes qw(time);

my $node = new_node('rowqueue');

# A wait that should not be there then shows as a wait, and is not cut short.
$node->append_conf('postgresql.conf', "autovacuum = off\ndeadlock_timeout = 1h");
$node->start;

my $rows = RowWaiters->new($node);
my $admin = $rows->observer;
$admin->query(
	q{CREATE EXTENSION injection_points;
	  CREATE TABLE t (id int PRIMARY KEY, log text);
	  CREATE TABLE indexed (LIKE t INCLUDING ALL);
	  CREATE INDEX ON indexed (log)});

my @all = my ($writer, $holder, $head, $second, $third, $other, $sharer) =
  map { LockSession->new($node) } 1 .. 7;
$_->query('SELECT injection_points_set_local(); SET client_min_messages = error') for @all;

sub update { return "UPDATE t SET log = log || '$_[0]' WHERE id = " . ($_[1] // 1); }
sub upsert { return "INSERT INTO t VALUES (1, '$_[0]') ON CONFLICT (id) DO UPDATE SET log = t.log || '$_[0]'"; }
sub row_log { return $admin->query('SELECT string_agg(log, \' \' ORDER BY id) FROM ' . ($_[0] // 't')); }
sub places { return scalar $rows->places(@_); }
sub outcomes { return join ' ', map { $_->finish } @_; }

sub turnstiles
{
	return $admin->query('SELECT count(*) FROM pg_locks WHERE tuple = 0');
}

# $holder gets row 1 and keeps it; the other two sessions queue with these.
sub queue_up
{
	my ($first, $next, $holds) = @_;
	my $places = $rows->line_up(
		$writer, update('w'),
		[ $holder, 'BEGIN; ' . ($holds // update('h')) ],
		[ $head, $first // update(1) ],
		[ $second, $next // update(2) ]);

	$holder->finish if $places =~ /^done/;
	return $places;
}

sub stop_at
{
	my ($session, $point) = @_;

	return $session->query("SELECT injection_points_attach('$point', 'wait')");
}

sub wake
{
	my ($point) = @_;

	$admin->query("SELECT injection_points_detach('$point'), injection_points_wakeup('$point')");
	return $admin->settle("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '$point'", 0);
}

sub cancel
{
	my ($session) = @_;

	$admin->query('SELECT pg_cancel_backend(' . $session->pid . ')');
	return $session->finish;
}

# Each scene starts with rows 1 and 2, and must leave no queue behind, even in
# sessions whose transaction is still open.
sub scene
{
	my ($name, $body) = @_;

	$admin->query(
		q{TRUNCATE t, indexed; INSERT INTO t VALUES (1, ''), (2, ''); INSERT INTO indexed TABLE t});
	subtest $name => sub {
		$body->();
		is(turnstiles(), 0, 'no queue is left');
	};
	cancel($_) for grep { $_->busy } @all;
	$_->query('ROLLBACK; RESET lock_timeout; RESET deadlock_timeout') for @all;
	return;
}

my %statements = (
	'UPDATE' => \&update,
	'UPDATE that is not HOT' => sub { update(@_) =~ s/ t / indexed /r },
	'FOR UPDATE' => sub { 'BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE; ' . update(@_) },
	'MERGE' => sub { "MERGE INTO t USING (SELECT) s ON id = 1 WHEN MATCHED THEN UPDATE SET log = log || '$_[0]'" },
	'ON CONFLICT' => \&upsert);
for my $name (sort keys %statements)
{
	my $sql = $statements{$name};
	my @line = ($holder, $head, $second, $third, $other);

	scene "$name is served in order" => sub {
		my $places = $rows->line_up($writer, $sql->('w'),
			map { [ $line[$_], 'BEGIN; ' . $sql->($_) ] } 0 .. 3);

		# FOR UPDATE's first waiter looks ahead with the old tuple lock still held.
		$places =~ s/tuple/queue/g if $name eq 'FOR UPDATE';
		is($places, 'done transactionid queue queue', 'only the head waits for the holder');
		$holder->finish;
		$holder->query('COMMIT');
		is(places(@line[ 1 .. 3 ]), 'done transactionid queue', 'the queue moves up');
		is($rows->start($other, 'BEGIN; ' . $sql->(4)), 'queue', 'a newcomer joins it');

		my $since = 'SELECT waitstart FROM pg_locks WHERE NOT granted AND pid = ' . $other->pid;
		$admin->settle("SELECT ($since) IS NULL", 'f');
		my $before = $admin->query($since);
		$head->finish;
		$head->query('COMMIT');
		places(@line);
		is($admin->query($since), $before, 'a commit does not wake the tail');

		$_->finish, $_->query('COMMIT') for @line[ 2 .. 4 ];
		is(row_log($name =~ /HOT/ ? 'indexed' : 't'), 'w01234 ', 'all came in their order');
	};
}

scene 'a waiter keeps its tuple lock until it has its place' => sub {
	stop_at($head, 'row-queue-joined');
	is(queue_up(), 'done row-queue-joined tuple', 'so the next one cannot pass it');
	wake('row-queue-joined');
	is(places($head, $second), 'transactionid queue', 'and no longer');
	$holder->query('COMMIT');
	is(outcomes($head, $second) . ' ' . row_log(), 'ok ok wh12 ', 'order is kept');
};

scene 'newcomers overtake a slow head four times' => sub {
	stop_at($head, 'row-queue-at-head');
	queue_up();
	$holder->query('COMMIT');
	is($rows->start($other, update('n')) . ' ' . $other->finish, 'done ok', 'a newcomer takes the free row')
	  for 1 .. 4;
	is($rows->start($other, update(3)), 'queue', 'the fifth has to queue');
	wake('row-queue-at-head');
	is(outcomes($head, $second, $other) . ' ' . row_log(), 'ok ok ok whnnnn123 ', 'and comes last');
};

scene 'a session that holds a lock goes round the queue' => sub {
	# Deleters with an old snapshot follow the chain, and so begin a queue.
	$writer->query('SELECT pg_advisory_lock(1)');
	$rows->start($_, 'DELETE FROM t WHERE id = (SELECT 1 FROM pg_advisory_xact_lock_shared(1))')
	  for $head, $second;
	$admin->query(update('a'));
	$sharer->query('BEGIN; SELECT FROM t WHERE id = 1 FOR KEY SHARE');
	$writer->query('SELECT pg_advisory_unlock(1)');
	is(join(' ', sort $rows->places($head, $second)), 'queue transactionid', 'deleters queue behind a key-share lock');

	is($rows->start($other, join ';', (update('u')) x 6), 'done', 'updaters, which do not conflict with it, pass');
	is($rows->start($sharer, 'SELECT FROM t WHERE id = 1 FOR UPDATE'), 'done', 'and so does its upgrade');
	outcomes($other, $sharer);
	$sharer->query('COMMIT');
	is(outcomes($head, $second) . ' ' . row_log(), 'ok ok ', 'then the row is deleted');
};

scene 'the queue moves on beside a key-share locker' => sub {
	$sharer->query('BEGIN; SELECT FROM t WHERE id = 1 FOR KEY SHARE');
	queue_up('BEGIN; ' . update(1));
	$holder->query('COMMIT');
	is(places($head, $second), 'done transactionid', 'the next head follows the row');
	is($rows->start($other, update(3)), 'queue', 'and a newcomer finds the queue');
	$head->finish;
	$head->query('COMMIT');
	is(outcomes($second, $other) . ' ' . row_log(), 'ok ok wh123 ', 'order is kept');
};

scene 'a session\'s own lock may be on a later version than its target' => sub {
	$other->query('SELECT pg_advisory_lock(1)');
	is( queue_up(
			undef, undef, q{UPDATE t SET log = log || 'h' WHERE id =
				(SELECT id + length(pg_advisory_xact_lock(1)::text)
				 FROM (SELECT id FROM t WHERE id = 1 FOR NO KEY UPDATE) locked)}) =~ s/tuple/queue/r,
		'advisory transactionid queue',
		'the subquery has locked the new version');
	$other->query('SELECT pg_advisory_unlock(1)');
	is(places($holder), 'done', 'the update of the old version does not queue');
	$holder->finish;
	$holder->query('COMMIT');
	is(outcomes($head, $second) . ' ' . row_log(), 'ok ok wh12 ', 'all are served');
};

scene 'the head does not wait behind a deleter' => sub {
	$sharer->query('BEGIN; SELECT FROM t WHERE id = 1 FOR KEY SHARE');
	stop_at($head, 'row-queue-at-head');
	queue_up(undef, undef, q{UPDATE t SET log = 'never' WHERE id = 1 AND log = ''});
	is($rows->start($other, 'DELETE FROM t WHERE id = 1'), 'transactionid', 'a deleter has the tuple lock');
	wake('row-queue-at-head');
	is(places($head, $second), 'transactionid queue', 'the head waits for the holder alone');
	$holder->query('COMMIT');
	is(places($head, $second, $other), 'done done transactionid', 'the updaters end while the deleter waits');
};

my %endings = (
	'a failed recheck' => [ update(1) . " AND log = ''", 'ok', 'wh2 ' ],
	'an error in the update' => [ "UPDATE t SET log = 1 / (2 - length(log)) WHERE id = 1", '22012', 'wh2 ' ],

	# Updaters have another queue, with no order between the two, so all three must be in the deleter's.
	'a deletion' => [
		'DELETE FROM t WHERE id = 1', 'ok', '',
		'DELETE FROM t WHERE id = 1', 'SELECT FROM t WHERE id = 1 FOR UPDATE; ' . update('h')
	]);
for my $name (sort keys %endings)
{
	my ($sql, $state, $log, @others) = @{ $endings{$name} };

	scene "the queue is left after $name" => sub {
		queue_up("BEGIN; $sql", @others);
		$holder->query('COMMIT');
		is($head->finish, $state, 'the head has its turn');
		places($second);
		is($admin->query('SELECT count(*) FROM pg_locks WHERE tuple = 0 AND pid = ' . $head->pid), 0, 'and leaves');
		$head->query('COMMIT');
		is($second->finish . ' ' . row_log(), "ok $log", 'the next is served');
	};
}

scene 'the queue is left by a cancelled subtransaction' => sub {
	queue_up('BEGIN; SAVEPOINT s; ' . update(1), 'BEGIN; SAVEPOINT s; ' . update(2));
	$rows->start($third, update(3));
	is(cancel($second) . ' ' . cancel($head), '57014 57014', 'a member and the head are cancelled');
	is(places($third), 'transactionid', 'the next becomes the head');
	is($rows->start($head, 'ROLLBACK TO s; ' . update(1)), 'queue', 'a retry joins at the tail');
	$holder->query('COMMIT');
	is(outcomes($third, $head), 'ok ok', 'both are served');
};

scene 'the queue is left by a terminated head' => sub {
	my $doomed = LockSession->new($node);

	$rows->line_up($writer, update('w'), [ $holder, 'BEGIN; ' . update('h') ], [ $doomed, update(1) ], [ $second, update(2) ]);
	$holder->finish;
	$admin->query('SELECT pg_terminate_backend(' . $doomed->pid . ', 180000)');
	is(places($second), 'transactionid', 'the next becomes the head');
	$holder->query('COMMIT');
	is($second->finish . ' ' . row_log(), 'ok wh2 ', 'and is served');
};

scene 'the queue is left before a trigger runs' => sub {
	$admin->query(
		q{CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			ASSERT NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'tuple' AND pid = pg_backend_pid());
			RETURN CASE WHEN new.log NOT LIKE '%1' THEN new END;
		  END $$;
		  CREATE TRIGGER refuse BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION refuse()});
	is(queue_up(), 'done transactionid queue', 'updaters of a table with a trigger queue');
	$holder->query('COMMIT');
	is(outcomes($head, $second) . ' ' . row_log(), 'ok ok wh2 ', 'one update is refused');
	$admin->query('DROP FUNCTION refuse CASCADE');
};

scene 'a row that moves to another partition' => sub {
	my $update = 'UPDATE parted SET id = id WHERE id = 1';

	$admin->query(
		q{CREATE TABLE parted (id int) PARTITION BY LIST (id);
		  CREATE TABLE part1 PARTITION OF parted FOR VALUES IN (1);
		  CREATE TABLE part2 PARTITION OF parted DEFAULT;
		  INSERT INTO parted VALUES (1)});
	is($rows->line_up($writer, $update, [ $holder, "BEGIN; $update" ], [ $head, $update ], [ $second, $update ]),
		'done transactionid queue', 'has a queue');
	$holder->finish;
	$holder->query('UPDATE parted SET id = 2; COMMIT');
	is(outcomes($head, $second), '40001 40001', 'whose members all get the usual error');
};

scene 'a reused TID does not lead to the queue' => sub {
	my $update = sub { "UPDATE wide SET log = log || '$_[0]' WHERE id = $_[1]" };

	# One version fills a page, so that no waiter's pin keeps VACUUM away.
	$admin->query(
		q{CREATE TABLE wide (LIKE t INCLUDING ALL, pad text STORAGE PLAIN DEFAULT repeat('x', 5000));
		  INSERT INTO wide VALUES (1, '')});
	stop_at($head, 'row-queue-at-head');
	$rows->line_up($writer, $update->('w', 1),
		[ $head, $update->(1, 1) ]);
	my $tid = $holder->query('BEGIN; ' . $update->('h', 1) . ' RETURNING ctid; ROLLBACK');
	$admin->query('VACUUM (TRUNCATE off, INDEX_CLEANUP on) wide');
	is($admin->query("INSERT INTO wide VALUES (2, '') RETURNING ctid"),
		$tid, 'another row has the TID of a version that was rolled back');

	$writer->query('BEGIN; ' . $update->('x', 2));
	is($rows->start($other, $update->('y', 2)), 'transactionid', 'its waiter does not queue');
	$writer->query('COMMIT');
	wake('row-queue-at-head');
	is(outcomes($head, $other), 'ok ok', 'both rows are updated');
	is(row_log('wide'), 'w1 xy', 'each by its own sessions');
};

scene 'a rolled-back subtransaction makes the old version current' => sub {
	queue_up(undef, undef, 'SAVEPOINT s; ' . update('h'));
	$holder->query(update('h') . '; ROLLBACK TO s');
	is(outcomes($head, $second) . ' ' . row_log(), 'ok ok w12 ', 'and the queue is served from there');
};

scene 'nobody joins a head that waits for a transaction without the row' => sub {
	# The head must begin its wait after the inner savepoint is released.
	stop_at($head, 'row-queue-at-head');
	queue_up(undef, undef, 'SAVEPOINT a; SAVEPOINT b; ' . update('h') . '; RELEASE b');
	wake('row-queue-at-head');
	places($head);
	$holder->query('ROLLBACK TO a');
	is(places($head), 'transactionid', 'the head sleeps on, as a waiter does on stock');
	is($rows->start($other, join ';', (update('n')) x 6), 'done', 'newcomers get the row');
	is($rows->start($holder, update('h')), 'done', 'and so does the one that rolled back');
	outcomes($other, $holder);
	$holder->query('COMMIT');
	is(outcomes($head, $second) . ' ' . row_log(), 'ok ok wnnnnnnh12 ', 'then the queue is served');
};

scene 'those who never queue' => sub {
	queue_up();
	is($other->attempt('SELECT FROM t WHERE id = 1 FOR NO KEY UPDATE NOWAIT'), '55P03', 'NOWAIT fails');
	is($other->query('SELECT id FROM t FOR NO KEY UPDATE SKIP LOCKED'), 2, 'SKIP LOCKED skips');
	is($sharer->query('BEGIN; SELECT log FROM t WHERE id = 1 FOR KEY SHARE'), 'w', 'a key-share locker passes');
	is($rows->start($other, 'BEGIN ISOLATION LEVEL REPEATABLE READ; ' . update('r')),
		'transactionid', 'REPEATABLE READ waits for the holder');
	is($rows->start($third, 'SET row_lock_queues = off; ' . update('o') . '; RESET row_lock_queues'),
		'tuple', 'and a session with the setting off waits behind it');
	cancel($third);
	$holder->query('COMMIT');
	is(outcomes($other, $head, $second), '40001 ok ok', 'it fails at the first commit');
	is($other->attempt('ROLLBACK; SELECT FROM t WHERE id = 1 FOR UPDATE NOWAIT'),
		'55P03', 'the key-share lock has followed the row');
};

scene 'DO NOTHING does not wait for a locker' => sub {
	is(queue_up(upsert(1), upsert(2), upsert('h') . ' WHERE false'),
		'done transactionid queue', 'upserts queue behind one');
	is($rows->start($other, "INSERT INTO t VALUES (1, '') ON CONFLICT DO NOTHING"), 'done', 'DO NOTHING returns');
	$holder->query('COMMIT');
	is(outcomes($other, $head, $second) . ' ' . row_log(), 'ok ok ok w12 ', 'and the upserts follow');
};

scene 'upserts do not follow a row that loses their key' => sub {
	$admin->query('CREATE UNIQUE INDEX t_first ON t (left(log, 1)) WHERE log <> \'\'');
	my $upsert = "INSERT INTO t VALUES (%d, 'w') ON CONFLICT (left(log, 1)) WHERE log <> '' DO UPDATE SET log = t.log || '+'";

	$writer->query(update('w'));
	$holder->query("BEGIN; UPDATE t SET log = 'moved' WHERE id = 1");
	$rows->start($other, 'BEGIN; ' . update('o'));
	is($rows->start($head, sprintf $upsert, 3) . ' ' . $rows->start($second, sprintf $upsert, 4),
		'transactionid queue', 'they queue for the key');
	$holder->query('COMMIT');
	is(places($other, $head, $second), 'done done done', 'and do not wait for the next holder of the row');
	is(outcomes($other, $head, $second) . ' ' . row_log(), 'ok ok ok moved  w+', 'one inserts, and one updates');
	$other->query('ROLLBACK');
	$admin->query('DROP INDEX t_first');
};

scene 'a deleter leaves the queue before it runs a subquery' => sub {
	my $delete = 'DELETE FROM t WHERE id = 1';

	$other->query('SELECT pg_advisory_lock(1)');
	is( $rows->line_up(
			$writer, update('w'),
			[ $head, "$delete AND (log = '' OR (SELECT pg_advisory_xact_lock(1) IS NULL))" ],
			[ $other, $delete ]),
		'advisory done',
		'so the session that it waits for gets the row');
	$other->finish;
	$other->query('SELECT pg_advisory_unlock(1)');
	is($head->finish, 'ok', 'and there is no deadlock');
};

scene 'upserts do not wait for a key-share lock on a row that left their index' => sub {
	my $upsert = "INSERT INTO t VALUES (%d, 'w') ON CONFLICT (length(log)) WHERE log <> '' DO UPDATE SET id = t.id";

	$admin->query(update('w') . q{; CREATE UNIQUE INDEX t_length ON t (length(log)) WHERE log <> ''});
	$sharer->query('BEGIN; SELECT FROM t WHERE id = 1 FOR KEY SHARE');
	$rows->line_up($writer, update(''), [ $head, sprintf $upsert, 3 ]);
	$holder->query("BEGIN; UPDATE t SET log = '' WHERE id = 1");
	$rows->start($second, sprintf $upsert, 4);
	$holder->query('COMMIT');
	is(places($head, $second), 'transactionid done', 'one that came later inserts');
	$sharer->query('COMMIT');
	is(outcomes($head, $second), 'ok ok', 'both succeed');
	$admin->query('DROP INDEX t_length');
};

scene 'catalog rows have no queue' => sub {
	my $update = "UPDATE pg_description SET description = description WHERE objoid = 'now'::regproc";

	unlike($rows->line_up($writer, $update, map { [ $_, "BEGIN; $update" ] } $holder, $head, $second),
		qr/queue/, 'their waiters go on as before');
};

scene 'a deadlock through the queue spares its head' => sub {
	$second->query('BEGIN; ' . update('s', 2));
	$_->query('SET deadlock_timeout = 1') for $head, $second;
	stop_at($head, 'row-queue-at-head');
	queue_up();
	is($rows->start($holder, update('h', 2)), 'transactionid', 'the holder waits for a member');

	# The member has made its check, and the holder's is an hour away.
	wake('row-queue-at-head');
	LockSession::wait_until('a victim', sub { LockSession::ended(1, $head, $second) });
	ok(!$head->poll(0), 'the head, whose wait closes the cycle, waits on');
	is($second->finish, '40P01', 'the member is the victim');
	my ($member, $blocker) = ($second->pid, $holder->pid);
	like($second->output, qr/Process $member waits for ShareLock on transaction \d+; blocked by process $blocker\./,
		'and its report names the holder');
	is($holder->finish, 'ok', 'which goes on');
	$holder->query('COMMIT');
	is($head->finish . ' ' . row_log(), 'ok wh1 h', 'there is no second victim');
};

scene 'lock_timeout starts again when the row changes hands' => sub {
	my $timeout = 1;

	queue_up('BEGIN; ' . update(1), 'BEGIN; ' . update(2));
	$rows->start($third, "SET lock_timeout = '${timeout}s'; " . update(3));
	$admin->settle(
		"SELECT count(*) FROM pg_locks WHERE pid = @{[ $third->pid ]} AND waitstart < clock_timestamp() - interval '300 ms'
		 HAVING count(*) > 0 UNION SELECT 1 FROM pg_stat_activity WHERE pid = @{[ $third->pid ]} AND state = 'idle'", 1);
	my $changed_hands = time;
	$holder->query('COMMIT');
	$head->finish;
	my $was_in_time = places($third) eq 'queue';
	is($third->finish, '55P03', 'a member of a stalled queue times out');
  SKIP:
	{
		skip 'the machine was too slow to pass the row on in time', 1 unless $was_in_time;
		cmp_ok(time - $changed_hands, '>=', $timeout, 'but only a whole lock_timeout after the last change');
	}
	$head->query('COMMIT');
	is($second->finish, 'ok', 'the others are served');
};

$_->quit for @all, $admin;
$node->stop;
log_is_clean($node);
done_testing();
