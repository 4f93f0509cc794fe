# Plays a seeded random schedule on one hot row, and writes down who waits and
# what each statement returns.
#
# Stock gives the row to its waiters in no set order.  The transcript depends on
# the seed alone all the same, because
#  - the members of the crowd all run one statement, so only their number counts;
#  - the visitor, who runs other statements, is cancelled if it has to wait.
package RowSchedule;

use strict;
use warnings FATAL => 'all';

use LockSession;
use RowWaiters;

my $CROWD = 5;
my $UPDATE = 'UPDATE hot SET n = n + 1 WHERE id = 1 RETURNING n';

my @CROWD_STATEMENTS = (
	$UPDATE,
	'SELECT n FROM hot WHERE id = 1 FOR UPDATE',
	'INSERT INTO hot VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET n = hot.n + 1 RETURNING n',
	'SELECT n FROM hot WHERE id = 1 FOR NO KEY UPDATE',
	'MERGE INTO hot USING (SELECT) s ON id = 1 WHEN MATCHED THEN UPDATE SET n = n + 1 RETURNING n',
	'DELETE FROM hot WHERE id = 1 RETURNING n');

my @VISITS = (
	$UPDATE,
	('INSERT INTO hot VALUES (1, 0) ON CONFLICT DO NOTHING RETURNING n') x 3,
	map {
		my $mode = $_;
		map { "SELECT n FROM hot WHERE id = 1 FOR $mode $_" } '', 'NOWAIT', 'SKIP LOCKED'
	} 'KEY SHARE', 'KEY SHARE', 'SHARE', 'UPDATE');

# What the member that has the row does next.  The last two need a strong lock.
my @MOVES = (
	("$UPDATE; COMMIT") x 4, 'COMMIT', 'ROLLBACK', $UPDATE,
	"SAVEPOINT s; $UPDATE; ROLLBACK TO s",
	"$UPDATE; PREPARE TRANSACTION 'hot'; COMMIT PREPARED 'hot'",
	'DELETE FROM hot WHERE id = 1',
	'UPDATE hot SET id = (SELECT max(id) + 1 FROM hot) WHERE id = 1');

sub pick { return $_[ rand @_ ]; }

sub record
{
	my ($self, $line) = @_;

	push @{ $self->{transcript} }, $line;
	return;
}

sub result
{
	my ($session) = @_;

	return join ' ', $session->finish, $session->output =~ /^(\d+)$/mg;
}

sub cancel
{
	my ($self, $session) = @_;

	$self->{rows}->observer->query('SELECT pg_cancel_backend(' . $session->pid . ')');
	return result($session);
}

sub waiters { return grep { $_->busy } @{ $_[0]{crowd} }; }

# Let the crowd come to rest.  A member that found no row may still have locked
# it, so it commits at once.  One that found it becomes the holder.
sub settle
{
	my ($self) = @_;
	my @results;

	while (1)
	{
		my @waiters = $self->waiters;
		my @places = $self->{rows}->places(@waiters);
		my @ended = @waiters[ grep { $places[$_] eq 'done' } 0 .. $#waiters ];

		$self->{queued}++ if grep { $_ eq 'queue' } @places;
		last unless @ended;
		for my $member (@ended)
		{
			push @results, result($member);
			if ($results[-1] =~ /^ok \d/) { push @{ $self->{holders} }, $member; }
			else { $member->query('COMMIT'); }
		}
	}
	$self->record(
		sprintf '%d hold, %d wait; ended: %s; rows: %s',
		scalar @{ $self->{holders} }, scalar $self->waiters, join(', ', sort @results),
		$self->{rows}->observer->query('SELECT array_agg(hot ORDER BY id) FROM hot'));
	return;
}

sub arrive
{
	my ($self) = @_;
	my %holds = map { $_->pid => 1 } @{ $self->{holders} };
	my ($member) = grep { !$_->busy && !$holds{ $_->pid } } @{ $self->{crowd} } or return;

	$self->record('a member arrives');
	$member->submit("BEGIN; $self->{statement}");
	return;
}

sub give_up
{
	my ($self) = @_;
	my $member = pick($self->waiters) or return;

	$self->record('a member is cancelled: ' . $self->cancel($member));
	$member->query('ROLLBACK');
	return;
}

sub move
{
	my ($self, $sql) = @_;
	my $holder = $self->{holders}[0] or return;

	$sql //= pick(@MOVES[ 0 .. $#MOVES - ($self->{visiting} ? 2 : 0) ]);
	$holder->submit($sql);
	$self->record("the holder: $sql: " . result($holder));
	shift @{ $self->{holders} } if $sql =~ /COMMIT|ROLLBACK$/;
	return;
}

sub visit
{
	my ($self) = @_;
	my ($visitor, $sql) = ($self->{visitor}, pick(@VISITS));

	$visitor->query($self->{visiting}++ ? 'SAVEPOINT v' : 'BEGIN; SAVEPOINT v');
	my $result = $self->{rows}->start($visitor, $sql) eq 'done'
	  ? result($visitor) : 'waits, ' . $self->cancel($visitor);
	$visitor->query('ROLLBACK TO v') if $result !~ /^ok/;
	$self->record("the visitor: $sql: $result");
	return;
}

sub end_visit
{
	my ($self) = @_;

	return unless delete $self->{visiting};
	$self->record('the visitor commits');
	$self->{visitor}->query('COMMIT');
	return;
}

# Returns the transcript, and after how many steps somebody was in a row's queue.
sub play
{
	my ($node, $seed, $steps) = @_;
	my $self = bless {
		rows => RowWaiters->new($node),
		visitor => LockSession->new($node),
		crowd => [ map { LockSession->new($node) } 1 .. $CROWD ],
		holders => [],
		queued => 0
	}, __PACKAGE__;
	my @steps = ((\&arrive) x 8, (\&move) x 5, (\&visit) x 4, (\&end_visit) x 3, \&give_up);
	my $observer = $self->{rows}->observer;

	srand $seed;
	for my $statement (@CROWD_STATEMENTS)
	{
		$self->{statement} = $statement;
		$self->record("the crowd runs: $statement");
		$observer->query('CREATE TABLE hot (id int PRIMARY KEY, n int); INSERT INTO hot VALUES (1, 0)');
		for (1 .. $steps / @CROWD_STATEMENTS)
		{
			pick(@steps)->($self);
			$self->settle;
		}
		$self->end_visit;
		$self->settle;
		$self->move('COMMIT'), $self->settle while @{ $self->{holders} };
		$observer->query('DROP TABLE hot');
	}
	return ($self->{transcript}, $self->{queued});
}

1;
