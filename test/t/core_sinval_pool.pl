# How databases share the pool of pages for invalidation messages.  At the
# smallest queue size it has 768 pages of 2 messages, and a reader is woken at
# a lag of 64.
use strict;
use warnings FATAL => 'all';

use LockSession;
use SinvalNode qw(start_node watched with_plans stall resume freeze thaw
  await_logged resets send_messages);
use Test::More;

my $node = start_node('sinval_pool');
$node->append_conf('postgresql.conf', 'max_connections = 130');
my $sender;
my $created = 0;

# Empty the pool, and return the names of so many databases.
sub start_again
{
	my ($count, $settings) = @_;

	$node->append_conf('postgresql.conf',
		$settings // "sinval_queue_size = 128\nsinval_catchup_timeout = 0");
	$node->restart;
	$sender = LockSession->new($node);
	$sender->query('CREATE DATABASE d' . ++$created . ' STRATEGY file_copy')
	  while $created < $count;
	return map { "d$_" } 1 .. $count;
}

# A session that cannot run, with $count messages unread.
sub frozen_behind
{
	my ($count, $database) = @_;
	my $session = watched($node, $database);

	freeze($session, $sender);
	send_messages(LockSession->new($node, $database), $count);
	return $session;
}

# How often a session is reset if it must take in $count messages at once.
sub resets_after
{
	my ($reader, $count, $meanwhile) = @_;

	stall($reader, $sender);
	send_messages($sender, $count);
	$meanwhile->() if $meanwhile;
	resume($reader, $sender);
	$reader->query('SELECT 1');
	return resets($reader);
}

subtest 'short backlogs of idle sessions in many databases' => sub {
	my @databases = start_again(32);
	my @idle = map { watched($node, $_) } @databases;

	# 28 pages each: too few to wake anybody, and 896 in all.
	for my $i (0 .. $#databases)
	{
		send_messages(LockSession->new($node, $databases[$i]), 56);
		await_logged($idle[ $i - 18 ], 'catchup complete') if $i >= 18;
	}
	$_->query('SELECT 1') for @idle;
	is(scalar(grep { resets($_) } @idle), 0, 'are read before they are lost');
};

subtest 'messages that everyone has read' => sub {
	my @quiet = map { LockSession->new($node, $_) } start_again(18);

	# These would leave room for 96 messages.
	for my $session (@quiet)
	{
		send_messages($session, 80);
		$session->query('SELECT 1');
	}
	is(resets_after(watched($node, 'postgres'), 120),
		0, 'make room for a large commit');
};

subtest 'the backlogs of dozing sessions' => sub {
	my @databases =
	  start_again(12, "sinval_queue_size = 8192\nsinval_catchup_timeout = 1ms");
	my @sleepers = (with_plans($node, 'TABLE pg_am'), map { watched($node, $_) } @databases);

	# Each takes 132 of the 3072 pages.
	for my $database ('postgres', @databases)
	{
		my $sleeper = shift @sleepers;

		freeze($sleeper, $sender);
		send_messages(LockSession->new($node, $database), 4200);
		thaw($sleeper);
		await_logged($sleeper, 'catchup declined');
		push @sleepers, $sleeper;
	}
	$sleepers[0]->query('SELECT 1');
	is(resets($sleepers[0]), 1, 'are given up once half the pool is in use');
};

subtest 'a pool full of small backlogs that cannot be read' => sub {

	# Each takes seven of the 768 pages, and the reader eight.
	my @stuck = map { frozen_behind(14, $_) } start_again(110);
	my $overflow = sub { push @stuck, frozen_behind(14, 'template1') };

	is(resets_after(watched($node, 'postgres'), 16, $overflow),
		0, 'the longest, which is recent, is kept');
	thaw(@stuck);
	$stuck[0]->query('SELECT 1');
	is(resets($stuck[0]), 1, 'the oldest gives way');
};

done_testing();
