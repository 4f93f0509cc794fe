# When idle sessions are woken for invalidation messages, when they doze, and
# when a long backlog is traded for a reset.  The queues have their default size.
use strict;
use warnings FATAL => 'all';

use LockSession;
use SinvalNode qw(start_node watched with_plans stall resume freeze thaw
  logged await_logged resets send_messages);
use Test::More;

# A reader is woken at a lag of 2048, which senders look for every 256 messages.
my $enough_to_wake = 2400;

my $node = start_node('sinval_idle');
$node->append_conf('postgresql.conf',
	"sinval_queue_size = 32768\nsinval_catchup_timeout = 1ms\nshared_buffers = 16MB"
);
$node->restart;
my $sender = LockSession->new($node);
$sender->query(
	q{CREATE DATABASE neighbour STRATEGY file_copy;
	  CREATE TABLE t AS SELECT 1 AS a;
	  CREATE FUNCTION f() RETURNS int IMMUTABLE RETURN 0});
my $version = 0;

sub redefine_f
{
	$version++;
	return $sender->query(
		"CREATE OR REPLACE FUNCTION f() RETURNS int IMMUTABLE RETURN $version");
}

subtest 'while waking keeps up' => sub {
	my $idle = watched($node, 'postgres');
	my $busy = watched($node, 'postgres');

	$idle->query('SET lock_timeout = 500; TABLE t; TABLE t');

	# Without this setting, a long statement looks as old as idleness.
	$busy->query('SET track_activities = off');
	stall($busy, $sender);
	for my $round (0 .. 2)
	{
		send_messages($sender, $enough_to_wake);
		await_logged($idle, 'catchup complete', $round);
	}
	is(logged($idle, 'catchup declined'),
		0, 'a long-idle session reads on, though a busy one is far behind');

	$sender->query('BEGIN; LOCK pg_attribute');
	is($idle->attempt('TABLE t'), 'ok', 'it answers with a catalog locked');
	$sender->query('COMMIT');
	is(resets($idle), 0, 'having kept its caches');
	resume($busy, $sender);
	await_logged($busy, 'sinval catchup ');
	is(logged($busy, 'catchup declined'), 0, 'the busy one reports no overload');
};

subtest 'once an idle session cannot be woken in time' => sub {
	my $late = with_plans($node, 'SELECT f() FROM t');
	my $other = watched($node, 'postgres');
	my $elsewhere = watched($node, 'neighbour');

	freeze($late, $sender);
	redefine_f();
	send_messages($sender, $enough_to_wake);
	$other->query('SELECT 1');
	freeze($other, $sender);
	send_messages($sender, $enough_to_wake);
	for my $session ($late, $other)
	{
		thaw($session);
		await_logged($session, 'catchup declined');
	}
	pass('it dozes, and so does one that is less far behind');

	my $signals = logged($late, 'ProcessCatchupEvent');
	send_messages($sender, $enough_to_wake);
	is($late->query('EXECUTE plan1'), $version, 'its next query sees the DDL');
	is(logged($late, 'catchup declined'), 1, 'it was not woken again');
	is(resets($late), 0, 'nor reset');

	send_messages($sender, $enough_to_wake);
	await_logged($late, 'ProcessCatchupEvent', $signals);
	is(logged($late, 'catchup declined'), 1, 'after that it is kept current');

	is(logged($elsewhere, 'catchup'), 0, 'no other database was woken');
	send_messages(LockSession->new($node, 'neighbour'), $enough_to_wake);
	await_logged($elsewhere, 'catchup complete');
	is(logged($elsewhere, 'catchup declined'), 0, 'nor made to doze');
};

subtest "another database's dropped files" => sub {
	my $idle = watched($node, 'neighbour');
	my $tables = join ', ', map { "file$_" } 1 .. 100;

	$sender->query("CREATE UNLOGGED TABLE file$_ ()") for 1 .. 100;
	$sender->query("TRUNCATE $tables") for 1 .. $enough_to_wake / 100;
	await_logged($idle, 'catchup complete');
	is(resets($idle), 0, 'wake an idle session, so that it closes them');
};

subtest 'a long backlog' => sub {
	my ($cheap, $costly) = map { with_plans($node, 'SELECT f() FROM t') } 1 .. 2;

	# Without the filter, each message is compared with each plan.
	$costly->query('SET filter_invalidations = off');
	stall($_, $sender) for $cheap, $costly;
	send_messages($sender, 4400);
	redefine_f();
	resume($_, $sender) for $cheap, $costly;

	is($_->query('EXECUTE plan1'), $version, 'the DDL at its end is seen')
	  for $cheap, $costly;
	is(resets($cheap), 0, 'it is replayed, however many plans are saved');
	is(resets($costly), 1, 'unless that proves slower than a reset');

	stall($costly, $sender);
	send_messages($sender, 4000);
	resume($costly, $sender);
	$costly->query('SELECT 1');
	is(resets($costly), 0, 'what stock would replay is always replayed');
};

subtest 'sinval_catchup_timeout = 0' => sub {
	$node->append_conf('postgresql.conf', 'sinval_catchup_timeout = 0');
	$node->restart;
	$sender = LockSession->new($node);
	my $idle = watched($node, 'postgres');

	freeze($idle, $sender);
	send_messages($sender, 2 * $enough_to_wake);
	thaw($idle);
	await_logged($idle, 'catchup complete');
	is(logged($idle, 'catchup declined'), 0, 'nobody dozes');
};

done_testing();
