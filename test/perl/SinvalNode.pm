# A server with the smallest sinval queues, whose sessions can be kept from
# reading their messages and asked afterwards what became of them.
package SinvalNode;

use strict;
use warnings FATAL => 'all';

use Carp;
use Exporter 'import';
use LockSession;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(start_node watched with_plans stall resume freeze thaw
  logged await_logged resets send_messages flood_tables flood_roles);

sub start_node
{
	my ($name, @init) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(@init);
	$node->append_conf(
		'postgresql.conf', q{
		sinval_queue_size = 128
		autovacuum = off
		max_connections = 50
		shared_buffers = 1MB
		bgwriter_lru_maxpages = 0
		log_statement = none
		log_line_prefix = '[%p] '});
	$node->start;
	return $node;
}

# A session that logs its resets and catchup signals.
sub watched
{
	my ($node, $dbname) = @_;
	my $session = LockSession->new($node, $dbname);

	$session->query('SET log_min_messages = debug4');
	$session->{log_start} = -s $node->logfile;
	return $session;
}

# A watched session with $query prepared as plan1 to plan4000.  With so much
# to lose, it gets the longest time to replay a backlog before it resets.
sub with_plans
{
	my ($node, $query) = @_;
	my $session = watched($node, 'postgres');

	$session->query(
		qq{SET log_min_messages = warning;
		  DO 'BEGIN FOR n IN 1..4000 LOOP
			EXECUTE ''PREPARE plan'' || n || '' AS $query'';
		  END LOOP; END';
		  EXECUTE plan1; SET log_min_messages = debug4});
	return $session;
}

# Make a session sleep on an advisory lock, where it reads no messages, until
# resume().  $keeper, in the same database, holds the lock meanwhile.
sub stall
{
	my ($session, $keeper) = @_;
	my $key = $session->pid;

	$keeper->query("SELECT pg_advisory_lock($key)");
	$session->block($keeper, "SELECT pg_advisory_xact_lock_shared($key)");
	$session->{log_start} = -s $session->{node}->logfile;
	return;
}

sub resume
{
	my ($session, $keeper) = @_;

	$keeper->query('SELECT pg_advisory_unlock(' . $session->pid . ')');
	croak 'the stalled session failed: ' . $session->output
	  if $session->finish ne 'ok';
	return;
}

# Keep an idle session from running, as a shortage of CPU would, until thaw().
my %frozen;

sub freeze
{
	my ($session, $observer) = @_;
	my $pid = $session->pid;

	$observer->settle("SELECT wait_event FROM pg_stat_get_activity($pid)",
		'ClientRead');
	kill 'STOP', $pid or croak "cannot stop process $pid: $!";
	$frozen{$pid} = 1;
	return;
}

sub thaw
{
	my @pids = map { $_->pid } @_;

	delete @frozen{@pids};
	return kill 'CONT', @pids;
}

END { kill 'CONT', keys %frozen; }

# How often a watched session has logged $text since it was last stalled.
sub logged
{
	my ($session, $text) = @_;
	my $pid = $session->pid;
	my @lines = slurp_file($session->{node}->logfile, $session->{log_start}) =~
	  /^\[$pid\] DEBUG: .*\Q$text\E/mg;

	return scalar @lines;
}

# Wait until a watched session has logged $text more than $before times.
sub await_logged
{
	my ($session, $text, $before) = @_;

	return LockSession::wait_until("\"$text\" in the log",
		sub { usleep(2000); logged($session, $text) > ($before // 0) });
}

sub resets { return logged($_[0], 'cache state reset'); }

# One commit that sends $count messages to the sender's database.
sub send_messages
{
	my ($sender, $count) = @_;

	return $sender->query(
		"DO 'BEGIN FOR n IN 1..$count / 2 LOOP ALTER FUNCTION pi COST 2; END LOOP; END'"
	);
}

# Overrun the database's queue and the smgr queue.  Run by a role other than
# the bootstrap superuser, it overruns the snapshot queue too.
sub flood_tables
{
	return $_[0]->query(
		q{DO $$ BEGIN FOR n IN 1..40 LOOP
			CREATE TABLE flood (a int); ANALYZE flood; DROP TABLE flood;
		  END LOOP; END $$});
}

# Overrun the shared catalogs' queue.
sub flood_roles
{
	return $_[0]->query(
		q{DO $$ BEGIN FOR n IN 1..80 LOOP
			CREATE ROLE regress_flood; DROP ROLE regress_flood;
		  END LOOP; END $$});
}

1;
