# Sessions change three hot rows in every way there is, as fast as they can,
# while some are cancelled or time out.  Each transaction takes the rows in
# ascending order, so there must be no deadlock, however often the detector
# runs.  Afterwards the rows must agree with a journal of the changes.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl";
use LockSession;
use SafetyNodes qw(new_node torture_seed log_is_clean);
use Test::More;

my $SESSIONS = 12;
my $CALLS = 120;

my $node = new_node('rows');
$node->append_conf('postgresql.conf', "deadlock_timeout = 2ms\nautovacuum_naptime = 1");
$node->start;

my $admin = LockSession->new($node);
$admin->query(
	q{CREATE TABLE hot (id int PRIMARY KEY, n bigint, moved bigint DEFAULT 0);
	  CREATE INDEX ON hot (moved);
	  INSERT INTO hot SELECT generate_series(1, 3), 0;
	  CREATE TABLE journal (id int);

	  -- Returns whether it added 1 to the row.
	  CREATE FUNCTION change(target int, way int) RETURNS bool LANGUAGE plpgsql AS $$
	  DECLARE
		seen bigint;
	  BEGIN
		CASE way
		WHEN 0, 1, 2 THEN UPDATE hot SET n = n + 1 WHERE id = target;
		WHEN 3 THEN UPDATE hot SET n = n + 1, moved = moved + 1 WHERE id = target;
		WHEN 4, 5 THEN
			SELECT n INTO seen FROM hot WHERE id = target FOR UPDATE;
			IF FOUND THEN UPDATE hot SET n = seen + 1 WHERE id = target; END IF;
		WHEN 6, 7 THEN
			INSERT INTO hot VALUES (target, NULL) ON CONFLICT (id) DO UPDATE SET n = hot.n + 1;
		WHEN 8 THEN
			MERGE INTO hot USING (SELECT) s ON id = target WHEN MATCHED THEN UPDATE SET n = n + 1;
		WHEN 9 THEN UPDATE hot SET n = n + 1 WHERE id = target AND n % 2 = 0;
		WHEN 10 THEN PERFORM FROM hot WHERE id = target FOR KEY SHARE; RETURN false;
		WHEN 11 THEN PERFORM FROM hot WHERE id = target FOR SHARE; RETURN false;
		WHEN 12 THEN
			BEGIN
				BEGIN
					UPDATE hot SET n = n + 1000 WHERE id = target;
				EXCEPTION WHEN lock_not_available THEN NULL;
				END;
				RAISE division_by_zero;
			EXCEPTION WHEN division_by_zero THEN RETURN false;
			END;
		WHEN 13 THEN
			IF random() < 0.8 THEN RETURN false; END IF;
			DELETE FROM hot WHERE id = target RETURNING n INTO seen;
			IF FOUND THEN INSERT INTO hot VALUES (target, seen + 1); END IF;
		END CASE;
		RETURN FOUND;
	  END $$;

	  CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
	  BEGIN
		FOR i IN 1 .. 25 LOOP
			FOR id IN 1 .. 3 LOOP
				IF random() < 0.6 AND change(id, random(0, 13)) THEN
					INSERT INTO journal VALUES (id);
				END IF;
			END LOOP;
			IF random() < 0.9 THEN COMMIT; ELSE ROLLBACK; END IF;
		END LOOP;
	  END $$});

my @sessions = map { LockSession->new($node) } 1 .. $SESSIONS;
my (%outcomes, $queued);

# An UPDATE fails like this on stock too, if it finds a key-share lock and an
# updater that has recorded its abort but is still in the proc array.  With any
# other earlier updater, the error would mean that two sessions had the row.
sub is_stock_abort_race
{
	my ($session) = @_;
	my ($updater) = $session->output =~
	  /^ERROR:  XX000: new multixact has more than one updating member: .*?(\d+) \((?:nokey)?upd\)/m;

	return $updater && $admin->query("SELECT pg_xact_status('$updater')") eq 'aborted';
}

sub collect
{
	my @ended;

	LockSession::wait_until(
		'any call to end',
		sub {
			$queued += $admin->query('SELECT count(*) FROM pg_locks WHERE tuple = 0 AND NOT granted');
			return @ended = LockSession::ended(0.02, @sessions);
		});
	for my $session (@ended)
	{
		$session->finish;
		$outcomes{ $_ eq 'XX000' && is_stock_abort_race($session) ? 'as on stock' : $_ }++ for $session->errors;
	}
	return;
}

srand torture_seed();
my $deadline = time + ($ENV{TORTURE_SECONDS} || 0);
for (my $calls = 0; $calls < $CALLS || time < $deadline; collect())
{
	for my $session (grep { !$_->busy } @sessions)
	{
		$calls++;
		$session->submit(
			sprintf 'SELECT setseed(%f); SET lock_timeout = %d; SET row_lock_queues = %s; CALL churn()',
			rand, rand() < 0.2 ? 3 : 0, rand() < 0.1 ? 'off' : 'on');
		$admin->query('SELECT pg_cancel_backend(' . $sessions[ rand @sessions ]->pid . ')') if rand() < 0.2;
	}
}

# Nothing is cancelled now, so a lost wake-up hangs.
collect() while grep { $_->busy } @sessions;

note explain \%outcomes;
ok($queued, 'sessions waited in queues');
ok(delete $outcomes{57014}, 'some were cancelled');
delete @outcomes{ '55P03', 'as on stock' };
is_deeply(\%outcomes, {}, 'there was no deadlock, and no other error');
is( $admin->query(
		'SELECT id, n > 0, n - (SELECT count(*) FROM journal WHERE id = hot.id) FROM hot ORDER BY id'),
	"1|t|0\n2|t|0\n3|t|0",
	'each row has all its committed changes, and no others');
is($admin->query("SELECT count(*) FROM pg_locks WHERE locktype = 'tuple'"), 0, 'no queue is left');

$_->quit for @sessions, $admin;
$node->stop;
log_is_clean($node);
done_testing();
