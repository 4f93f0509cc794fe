# Lines sessions up behind a row, and says where each of them waits.
package RowWaiters;

use strict;
use warnings FATAL => 'all';

use LockSession;

sub new
{
	my ($class, $node) = @_;

	return bless { observer => LockSession->new($node) }, $class;
}

sub observer { return $_[0]{observer}; }

# Wait until each busy session has ended or is asleep, all at one moment.  Then
# return a word for each: done, queue, an injection point, or a type of lock.
sub places
{
	my ($self, @sessions) = @_;
	my @places;

	LockSession::wait_until(
		'the sessions to end or wait',
		sub {
			my %done = map { $_->pid => 1 } grep { !$_->busy || $_->poll(0) } @sessions;
			my %waits = split /[|\n]/, $self->{observer}->query(
				q{SELECT pid, CASE WHEN tuple = 0 THEN 'queue' ELSE locktype END
				  FROM pg_locks WHERE NOT granted
				  UNION ALL
				  SELECT pid, wait_event FROM pg_stat_activity WHERE wait_event_type = 'InjectionPoint'});

			@places = map { $done{ $_->pid } ? 'done' : $waits{ $_->pid } } @sessions;
			return !grep { !defined } @places;
		});
	return wantarray ? @places : "@places";
}

# Submit statements, and return the place that the session comes to.
sub start
{
	my ($self, $session, $sql) = @_;

	$session->submit($sql);
	return scalar $self->places($session);
}

# Let each [session, statements] in turn wait for $writer's update, and commit
# that.  The first of them gets the row, and the others form its queue.
# Returns the places of all.
sub line_up
{
	my ($self, $writer, $update, @waiters) = @_;

	$writer->query("BEGIN; $update");
	$self->start(@$_) for @waiters;
	$writer->query('COMMIT');
	return scalar $self->places(map { $_->[0] } @waiters);
}

1;
