# Put processes into each narrow window of the LWLock protocol, and check the rules of a writer's turn.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time usleep);

my $node = PostgreSQL::Test::Cluster->new('race_lwlock');
$node->init;

# Turns come every 32 ms.
$node->append_conf(
	'postgresql.conf', q{
lwlock_starvation_timeout = 1ms
shared_preload_libraries = 'pg_contention'
autovacuum = off
});
$node->start;
$node->safe_psql('postgres',
	'CREATE EXTENSION lock_torture; CREATE EXTENSION pg_contention');

# How long to watch for a turn that must not come, and for one that must, in milliseconds.
my $several_turns = 150;
my $patience = 1000 * $PostgreSQL::Test::Utils::timeout_default;

my ($holder, $reader, $writer, $observer) =
  map { $node->background_psql('postgres') } 1 .. 4;
my %pid = map { $_ => run($_, 'pg_backend_pid()') } $holder, $reader, $writer;

sub run
{
	my ($session, $call) = @_;
	return $session->query_safe("SELECT $call");
}

sub await_status
{
	my ($session, $status) = @_;

	# The observer's own timeout does not run across queries.
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	until (run($observer, "lw_status($pid{$session})") eq $status)
	{
		die "session is never $status" if time > $deadline;
		usleep(2000);
	}
	return;
}

sub send_call
{
	my ($session, $call, @points) = @_;

	run($session, "lw_stop_at('lwlock-$_')") for @points;
	$session->query_until(qr/begun\n/, "\\echo begun\nSELECT $call;\n");
	return;
}

# Begin a call, and return when the session is asleep in the queue, or stopped at the first injection point.
sub begin
{
	my ($session, $call, @points) = @_;

	send_call($session, $call, @points);
	await_status($session, @points ? 'stopped' : 'asleep');
	return;
}

# Wait for the call's result. After a lost wake-up this times out.
sub result
{
	my ($session) = @_;
	return $session->query_safe('');
}

sub resume
{
	return run($observer, 'lw_resume()');
}

sub release
{
	my ($session, @locks) = @_;
	run($session, "lw_release($_)") for @locks ? @locks : 0;
	return;
}

# The session was waiting: see that it gets the lock, and let go of it.
sub gets_lock
{
	my ($session, $name, $lock) = @_;
	like(result($session), qr/^[tf]$/, $name);
	release($session, $lock // 0);
	return;
}

sub is_free
{
	my ($name) = @_;
	is(run($observer, "lw_try(0, 'exclusive')"), 't', $name);
	release($observer);
	return;
}

sub turn_comes
{
	my ($name, $lock) = @_;
	$lock //= 0;
	return is(run($observer, "lw_held_back($lock, $patience)"), 't', $name);
}

sub not_held_back
{
	my ($session, $name, $lock) = @_;
	$lock //= 0;
	return is(run($session, "lw_held_back($lock, $several_turns)"), 'f',
		$name);
}

sub starve_writer
{
	my ($point) = @_;
	run($holder, "lw_acquire(0, 'shared')");
	run($writer, "lw_stop_at('lwlock-$point')") if $point;
	begin($writer, "lw_acquire(0, 'exclusive')");
	return;
}

subtest 'a reader whose increment failed has not queued yet' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($writer, "lw_acquire(0, 'exclusive')");
	begin($reader, "lw_acquire(0, 'shared')", 'before-queue');
	release($holder);
	gets_lock($writer, 'the release wakes a writer all the same');
	is_free('the increment does not outlast the release');
	resume();
	gets_lock($reader, 'the reader notices the release');
	is_free('the reader was counted once');
};

subtest 'more failed attempts than the count can hold' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	is(run($reader, "lw_try(0, 'shared', 1100000)"), 'f', 'none succeeds');
	release($holder);
	is_free('they leave no trace');
};

subtest 'a waiter is woken before its second attempt' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($reader, "lw_acquire(0, 'shared')", 'after-queue');
	release($holder);
	resume();
	is(result($reader), 't', 'it gets the lock without sleeping');
	is(run($reader, 'lw_drain_semaphore()'), 0, 'it consumes the wake-up');
	begin($writer, "lw_acquire(0, 'exclusive')");
	release($reader);
	gets_lock($writer, 'later releases wake waiters again');
};

subtest 'a woken reader is overtaken before it runs' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	run($reader, "lw_stop_at('lwlock-after-wakeup')");
	begin($reader, "lw_acquire(0, 'shared')");
	release($holder);
	await_status($reader, 'stopped');
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($writer, "lw_acquire(0, 'exclusive')");
	release($holder);
	is(run($observer, "lw_status($pid{$writer})"),
		'asleep', 'nobody else is woken meanwhile');
	resume();
	gets_lock($reader, 'the reader gets the lock');
	gets_lock($writer, 'and passes on the wake-up');
};

subtest 'a reader disturbs an exclusive release, and then queues' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($holder, 'lw_release(0)', 'before-release', 'release-disturbed');

	# The reader increments and stops. That resumes the holder, whose
	# compare-and-exchange fails and sees no waiter. It stops again, which
	# resumes the reader.
	send_call($reader, "lw_acquire(0, 'shared')", 'before-queue');
	await_status($reader, 'asleep');
	is(run($observer, "lw_status($pid{$holder})"),
		'stopped', 'the release does not try again');
	resume();
	result($holder);
	isnt(run($observer, "lw_status($pid{$reader})"),
		'asleep', 'it sees the waiter all the same')
	  or BAIL_OUT('a wake-up was lost');
	gets_lock($reader, 'the reader gets the lock');
	is_free('the failed increment is gone');
};

subtest 'the lock changes hands before a disturbed release reads the flags' =>
  sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($holder, 'lw_release(0)', 'before-release', 'after-release');
	begin($writer, 'lw_wait_for_var(0, 0) IS NULL');
	resume();
	await_status($holder, 'stopped');
	is(run($reader, "lw_try(0, 'shared')"), 't', 'the lock is free');
	resume();
	result($holder);
	is(result($writer), 't', 'the waiter is woken despite the new holder');
	release($reader);
	is_free('the count is exact');
  };

subtest 'somebody else posts the semaphore of a waiter' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($reader, "lw_acquire(0, 'shared')");
	run($observer, "lw_post_semaphore($pid{$reader})") for 1 .. 2;
	release($holder);
	gets_lock($reader, 'it gets the lock');
	is(run($reader, 'lw_drain_semaphore()'), 2, 'the posts are kept');
};

subtest 'another process releases, after failed increments' => sub {
	run($holder, "lw_acquire(0, 'exclusive'), lw_disown(0)");
	begin($reader, "lw_acquire(0, 'shared')");
	begin($writer, "lw_acquire_or_wait(0, 'exclusive')");
	run($observer, "lw_release_disowned(0, 'exclusive')");
	is(result($writer), 'f', 'LWLockAcquireOrWait returns without the lock');
	gets_lock($reader, 'the reader gets it');
	is_free('the count is exact');
};

subtest 'waiting for a variable, beside failed increments' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($reader, "lw_acquire(0, 'shared')");
	begin($writer, 'lw_wait_for_var(0, 0)');
	run($holder, 'lw_update_var(0, 7)');
	is(result($writer), 7, 'an update ends the wait');
	begin($writer, 'lw_wait_for_var(0, 7) IS NULL');
	release($holder);
	is(result($writer), 't', 'so does a release');
	gets_lock($reader, 'which the reader sees too');
};

subtest 'a writer is queued behind a reader that stays' => sub {
	starve_writer();
	turn_comes('new readers are held back, and let in when the turn ends');
	turn_comes('the turn comes again');
	not_held_back($holder, 'a recursive acquisition is not held back');
	is(run($reader, "lw_held_back(0, $several_turns, conditional => true)"),
		'f', 'nor is a conditional one');
	release($holder);
	gets_lock($writer, 'the writer gets the lock');
	not_held_back($reader, 'which ends the turns');
};

# Repeat a call for a third of a second. The reader may give way $times in each $period seconds.
sub gives_way_at_most
{
	my ($call, $times, $period, $name) = @_;

	run($reader, 'contention.reset()');
	my $began = time;
	run($reader, $call) while time - $began < 0.3;
	my $allowed = $times * (2 + int((time - $began) / $period));

	return cmp_ok(
		run($reader,
			"turn_waits FROM contention.lwlock_stats WHERE name = 'LockTorture'"),
		'<=', $allowed, $name);
}

subtest 'a turn cannot help the writer' => sub {
	starve_writer();
	turn_comes('the writer has turns');
	is(run($reader, 'lw_brief_reader_held_back(0, 600, 200)'),
		'f', 'a brief reader is not held back beside one holder');
	gives_way_at_most('lw_held_back(0, 20)', 1, 0.256,
		'a slower one seldom tries that');

	run($observer, "lw_try(0, 'shared')");
	is(run($reader, "lw_brief_reader_held_back(0, $patience, 0)"),
		't', 'a brief reader is held back as one of a crowd');
	gives_way_at_most('lw_brief_reader_held_back(0, 20, 0)', 2, 0.032,
		'but in vain only twice a turn');
	release($_) for $observer, $holder;
	gets_lock($writer, 'the writer gets the lock');
};

subtest 'lwlock_stats tells the kinds of wait apart' => sub {
	my $counts = q{waits, turn_waits, untimed_waits, turn_wait_time > 0,
		wait_time > turn_wait_time FROM contention.lwlock_stats WHERE name = 'LockTorture'};

	for my $case ([ on => '2|1|0|t|t' ], [ off => '2|1|2||' ])
	{
		my ($timing, $expected) = @$case;

		$_->query_safe("SET track_lwlock_timing = $timing") for $observer, $writer;
		run($observer, 'contention.reset()');
		starve_writer();
		turn_comes('a reader gives way');
		release($holder);
		gets_lock($writer, 'the writer gets the lock');
		is(run($observer, $counts), $expected, "one of each, timing $timing");
	}
};

subtest 'two readers take two locks in opposite order' => sub {
	my $second_writer = $node->background_psql('postgres');
	$pid{$second_writer} = run($second_writer, 'pg_backend_pid()');

	starve_writer();
	run($reader, "lw_acquire(1, 'shared')");
	begin($second_writer, "lw_acquire(1, 'exclusive')");
	turn_comes("lock $_ is owed to a writer", $_) for 0, 1;
	not_held_back($holder, 'the holder of lock 0 gets lock 1', 1);
	not_held_back($reader, 'the holder of lock 1 gets lock 0', 0);
	release($holder, 0);
	release($reader, 1);
	gets_lock($writer, 'the writer gets lock 0', 0);
	gets_lock($second_writer, 'the other gets lock 1', 1);
	$second_writer->quit;
};

subtest 'a reader takes a lock again that it has disowned' => sub {
	starve_writer();
	run($holder, 'lw_disown(0)');
	is(run($holder, "lw_held_back(0, $patience)"),
		't', 'it waits for a writer that waits for it, but not for ever');
	run($holder, "lw_release_disowned(0, 'shared')");
	gets_lock($writer, 'the writer gets the lock');
};

subtest 'the last holder leaves as a reader gives way' => sub {
	starve_writer();
	begin($reader, "lw_held_back(0, $patience)",
		'before-giving-way', 'after-giving-way');
	release($holder);
	is(run($observer, "lw_status($pid{$writer})"),
		'asleep', 'the holder wakes nobody');
	run($observer, "lw_post_semaphore($pid{$reader})");
	resume();
	await_status($reader, 'stopped');
	gets_lock($writer, 'the reader wakes the writer before it naps');
	resume();
	is(result($reader), 't', 'and gets the lock in the end');
	is(run($reader, 'lw_drain_semaphore()'), 1, 'its semaphore is intact');
};

subtest 'a woken writer is slow to run' => sub {
	starve_writer('after-wakeup');
	turn_comes('its turn comes');
	release($holder);
	await_status($writer, 'stopped');
	turn_comes('it keeps the turn, though no longer queued');
	is_free('a conditional writer can have the lock meanwhile');
	resume();
	gets_lock($writer, 'the writer gets the lock');
};

subtest 'a writer fell asleep behind another writer' => sub {
	run($holder, "lw_acquire(0, 'exclusive')");
	begin($reader, "lw_acquire(0, 'shared')");
	begin($writer, "lw_acquire(0, 'exclusive')");
	release($holder);
	is(result($reader), 'f', 'the reader ahead of it gets the lock');
	turn_comes('readers start the clock for it');
	release($reader);
	gets_lock($writer, 'the writer gets the lock');
};

subtest 'the waiter leaves without taking the lock' => sub {
	run($holder, "lw_acquire(0, 'shared')");
	begin($writer, "lw_acquire_or_wait(0, 'exclusive')");
	turn_comes('LWLockAcquireOrWait gets a turn');
	release($holder);
	is(result($writer), 'f', 'it returns');
	not_held_back($reader, 'no turn is left behind');
};

subtest 'turns are switched off while one is pending' => sub {
	starve_writer();
	turn_comes('the turn comes');
	$node->append_conf('postgresql.conf', 'lwlock_starvation_timeout = 0');
	$node->reload;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	usleep(2000)
	  while run($reader, "current_setting('lwlock_starvation_timeout')")
	  && time < $deadline;
	not_held_back($reader, 'readers are admitted');
	release($holder);
	gets_lock($writer, 'the writer gets the lock');
};

$_->quit for $holder, $reader, $writer, $observer;
$node->stop;
done_testing();
