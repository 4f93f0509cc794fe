# Sessions and waits for the tests of lock_yield_timeout.
package YieldNode;

use strict;
use warnings FATAL => 'all';

use Carp;
use LockSession;

# $node must be running, with the extension created.
sub new
{
	my ($class, $node) = @_;

	return bless { node => $node, admin => LockSession->new($node) }, $class;
}

sub admin { return $_[0]{admin}; }

# A new session that has run $sql.
sub session
{
	my ($self, $sql) = @_;
	my $session = LockSession->new($self->{node});

	$session->query($sql // 'SELECT');
	return $session;
}

# Columns of a session's first row in lock_waits, which has the blocker most to blame.
sub wait_columns
{
	my ($self, $session, $columns) = @_;

	return $self->{admin}
	  ->query("SELECT $columns FROM contention.lock_waits WHERE pid = " . $session->pid . ' LIMIT 1');
}

# Return once a session's row in lock_waits meets $condition.
sub await
{
	my ($self, $session, $condition) = @_;

	LockSession::wait_until(
		$condition,
		sub {
			croak "no wait with $condition: " . $session->output if $session->poll(0.002);
			return $self->wait_columns($session, $condition) eq 't';
		});
	return;
}

# Return once a session's wait has gone on for $ms more: its timers need that.
sub let_wait
{
	my ($self, $session, $ms) = @_;

	return $self->await($session, "wait_time > $ms + " . $self->wait_columns($session, 'wait_time'));
}

# Submit $sql, and return the session once its request stands aside.
sub stand_aside
{
	my ($self, $session, $sql) = @_;

	$session->submit($sql);
	$self->await($session, "yield_state = 'standing aside'");
	return $session;
}

# Those of %sessions, by name, that block $session.  lock_waits must agree
# with pg_blocking_pids(), which it does where at most one is merely queued.
sub blockers
{
	my ($self, $session, %sessions) = @_;
	my %names = (0 => 'prepared', map { $sessions{$_}->pid => $_ } keys %sessions);
	my $pid = $session->pid;
	my ($core, $view) =
	  map { join ' ', sort map { $names{$_} // $_ } $self->{admin}->query($_) =~ /\d+/g }
	  "SELECT pg_blocking_pids($pid)",
	  "SELECT coalesce(blocker_pid, 0) FROM contention.lock_waits WHERE pid = $pid";

	return $core eq $view ? $core : "$core, but lock_waits says $view";
}

1;
