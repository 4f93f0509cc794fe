# Plays a seeded random schedule of lock operations and writes down all that
# can be seen of it.
#
# The transcript depends on the seed alone, because
#  - one step runs at a time, and it can wait for only one lock, so sessions
#    that wake together do not race for another;
#  - a step that waits is over only when its deadlock check has run, which
#    log_lock_waits reports, so a deadlock's victim is always the last to come;
#  - pg_locks is read only when every session is idle or waiting.
package LockSchedule;

use strict;
use warnings FATAL => 'all';

use List::Util qw(uniq);
use LockSession;
use NotifyOrder qw(payloads);
use SafetyNodes qw(install_probe);

my @DATABASES = qw(postgres postgres postgres postgres other other);
my @TABLES = qw(t1 t2 t3 pg_shdescription pg_shseclabel);
my @MODES = (
	undef, 'ACCESS SHARE', 'ROW SHARE', 'ROW EXCLUSIVE',
	'SHARE UPDATE EXCLUSIVE', 'SHARE', 'SHARE ROW EXCLUSIVE', 'EXCLUSIVE',
	'ACCESS EXCLUSIVE');
my $FIRST_FILLER = 1_000_000;

# One strong lock closes a table's fast path, so they come in bursts, and weak
# locks pile up in between.
our $strong_share;

sub pick { return $_[ rand @_ ]; }
sub any_mode { return rand() < $strong_share ? pick(4 .. 8) : pick(1 .. 3); }
sub any_table { return "'" . pick(@TABLES) . "'::regclass"; }
sub any_bool { return pick('true', 'false', 'false'); }

# Weight and SQL of each kind of step, given the schedule and the player.
my @STEPS = (
	[   30,
		sub {
			sprintf 'LOCK %s IN %s MODE %s', pick(@TABLES),
			  $MODES[ any_mode() ], pick('', '', '', '', 'NOWAIT');
		}
	],
	[ 14, \&probe_lock ],
	[ 8, \&probe_unlock ],
	[ 2, \&lock_fillers ],
	[ 6, sub { 'SELECT probe_conflicts(' . any_table() . ', ' . pick(1 .. 8) . ')' } ],
	[ 5, \&wait_for_vxid ],
	[ 6, sub { $_[1]{savepoints}++; 'SAVEPOINT s' } ],
	[ 3, sub { $_[1]{savepoints} ? 'ROLLBACK TO s' : undef } ],
	[ 2, sub { $_[1]{savepoints} or return; $_[1]{savepoints}--; 'RELEASE s' } ],
	[ 7, sub { end_with($_[1], 'COMMIT') } ],
	[ 3, sub { end_with($_[1], 'ROLLBACK') } ],
	[ 3, sub { pick('LISTEN c', 'LISTEN c', 'UNLISTEN c', ("NOTIFY c, 'n" . ++$_[0]{notes} . "'") x 4) } ],
	[ 5, \&prepare ]);
my @WEIGHTED_STEPS = map { ($_->[1]) x $_->[0] } @STEPS;

sub probe_lock
{
	my (undef, $player) = @_;
	my $lock = join ', ', any_table(), any_mode(), any_bool();

	push @{ $player->{taken} }, $lock;
	$player->{weak_session_lock} = 1 if $lock =~ /, [123], true/;
	return "SELECT probe_lock($lock, " . any_bool() . ')';
}

# The lock may be gone by now, or belong to an outer subtransaction.
sub probe_unlock
{
	my (undef, $player) = @_;
	my $taken = $player->{taken};

	return unless @$taken;
	return 'SELECT probe_unlock(' . splice(@$taken, -pick(1 .. @$taken), 1) . ')';
}

# Uncontended locks, which fill slots and make the tables grow.
sub lock_fillers
{
	return sprintf
	  'SELECT count(probe_lock(%d + i * %d, %d, false, false)) FROM generate_series(1, %d) i',
	  $FIRST_FILLER, pick(1, 16, 1024), pick(1 .. 3), pick(3, 20, 90);
}

# The target's transaction may have ended, or be prepared.
sub wait_for_vxid
{
	my ($self, $player) = @_;
	my $target = pick(grep { $_ != $player } @{ $self->{players} });
	my $vxid = $target->{vxids}[ pick(-1, -1, -2) ] // return;

	return "SELECT probe_vxid(<$self->{names}{$vxid}>, " . pick('true', 'true', 'false') . ')';
}

sub end_with
{
	my ($player, $command) = @_;

	$player->{savepoints} = 0;
	$player->{weak_session_lock} = 0 if $command eq 'ROLLBACK';
	splice @{ $player->{taken} }, 0, -2 if @{ $player->{taken} } > 2;
	return "$command; BEGIN";
}

# Stock cannot prepare while it has a session lock on the fast path: it fails
# an assertion, or forgets the lock.  Only C code can get there.
sub prepare
{
	my ($self, $player) = @_;

	return if @{ $self->{prepared} } >= 3 || $player->{weak_session_lock};
	my $gid = 'g' . ++$self->{gids};
	push @{ $self->{prepared} }, [ $gid, $player->{dbname} ];
	return end_with($player, "PREPARE TRANSACTION '$gid'");
}

# Create the objects.  The tables get the same OIDs in both databases.
sub set_up
{
	my ($node) = @_;

	install_probe($node, 'postgres');
	$node->safe_psql(
		'postgres', q{
		CREATE TABLE t1 (); CREATE TABLE t2 (); CREATE TABLE t3 ();
		CREATE DATABASE other TEMPLATE postgres});
	return;
}

sub connect_player
{
	my ($self, $player) = @_;
	my $session = LockSession->new($self->{node}, $player->{dbname});

	$session->query(
		q{SET deadlock_timeout = 1; SET log_lock_waits = on;
		  SET client_min_messages = log; BEGIN});
	@$player{qw(session savepoints taken failed)} = ($session, 0, [], 0);
	$self->{names}{ $session->pid } = $player->{name};
	return;
}

sub record
{
	my ($self, $line) = @_;

	push @{ $self->{transcript} }, $line;
	return;
}

# Write down how a player's statement ended.
sub collect
{
	my ($self, $player) = @_;
	my $session = $player->{session};
	my $state = $session->finish;
	my @values = map { $self->{names}{$_} // $_ }
	  map { split ' ' } $session->output =~ m{^([tf]|[\d/ ]+)$}mg;

	die "$player->{name} lost its server: " . $session->output if $session->lost;
	push @values, 'warning' if $session->output =~ /^WARNING/m;
	$player->{failed} = $state ne 'ok' && $player->{sql} !~ /BEGIN$/;
	$self->record("$player->{name} ends: $state " . join ' ', sort(@values), payloads($session->output));
	return;
}

# Rows of pid, what is locked, mode, granted, count and blockers.
sub read_locks
{
	my ($self) = @_;

	return map { [ split /\|/, $_, -1 ] } split /\n/,
	  $self->{observers}{postgres}->query('EXECUTE locks');
}

# Wait until all players are idle or waiting, and write down the locks.
sub observe
{
	my ($self) = @_;
	my @busy = grep { $_->{session}->busy } @{ $self->{players} };
	my (@locks, @ended);

	LockSession::wait_until(
		'the players to end or wait',
		sub {
			@ended = grep { $_->{session}->poll(0) } @busy;
			@locks = $self->read_locks;
			my %waits = map { $_->[0] => 1 } grep { $_->[3] eq 'f' } @locks;
			return @ended + keys %waits == @busy;
		});
	$self->name_transactions(@locks);
	$self->collect($_) for @ended;
	$self->record(join "\n  ", 'locks:', sort map { $self->describe(@$_) } @locks);
	return;
}

# Give new virtual transactions names that are the same on every server.
sub name_transactions
{
	my ($self, @locks) = @_;

	for my $lock (grep { $_->[1] =~ m{/} && $_->[2] eq 'ExclusiveLock' } @locks)
	{
		my ($pid, $vxid) = @$lock;
		my ($player) = grep { $_->{session}->pid eq $pid } @{ $self->{players} };

		next if !$player || $self->{names}{$vxid};
		push @{ $player->{vxids} }, $vxid;
		$self->{names}{$vxid} = "$player->{name}." . @{ $player->{vxids} };
		$self->{vxids}{ $self->{names}{$vxid} } = $vxid;
	}
	return;
}

sub describe
{
	my ($self, $pid, $object, $mode, $granted, $count, $blockers) = @_;
	my $names = $self->{names};
	my @blockers = uniq sort map { $names->{$_} // $_ } $blockers =~ /\d+/g;

	return join ' ', $names->{$pid} // $pid, $names->{$object} // $object,
	  $mode, "x$count", $granted eq 't' ? () : "waits for @blockers";
}

sub run_statement
{
	my ($self, $player) = @_;
	my $session = $player->{session};
	my $sql;

	$sql = $player->{savepoints} ? 'ROLLBACK TO s' : end_with($player, 'ROLLBACK')
	  if $player->{failed};
	$sql = pick(@WEIGHTED_STEPS)->($self, $player) until defined $sql;
	$player->{sql} = $sql;
	$self->record("$player->{name}: $sql");

	$sql =~ s{<(.*)>}{join ', ', split '/', $self->{vxids}{$1}}e;
	$session->submit($sql);
	LockSession::wait_until("an end or a wait in: $sql",
		sub { $session->poll(1) || $session->output =~ /still waiting/ });
	return;
}

sub cancel
{
	my ($self, $player) = @_;
	my $session = $player->{session};

	$self->record("$player->{name} is cancelled");
	$self->{observers}{postgres}->query('SELECT pg_cancel_backend(' . $session->pid . ')');
	LockSession::wait_until('a cancel', sub { $session->poll(1) });
	return;
}

# End a player's backend, waiting or not, and wait until its locks are gone.
sub disconnect
{
	my ($self, $player) = @_;
	my $observer = $self->{observers}{postgres};
	my $pid = $player->{session}->pid;

	$self->record("$player->{name} is terminated");
	$observer->query("SELECT pg_terminate_backend($pid)");
	$observer->settle("SELECT count(*) FROM pg_stat_activity WHERE pid = $pid", 0);
	$player->{session}->quit;
	return;
}

sub finish_prepared
{
	my ($self) = @_;
	my ($gid, $dbname) = @{ shift @{ $self->{prepared} } };
	my $sql = pick('COMMIT', 'ROLLBACK') . " PREPARED '$gid'";

	$self->record("$sql: " . $self->{observers}{$dbname}->attempt($sql));
	return;
}

sub step
{
	my ($self) = @_;
	my @players = @{ $self->{players} };
	my @idle = grep { !$_->{session}->busy } @players;
	my @waiting = grep { $_->{session}->busy } @players;
	my $dice = rand;

	if (@{ $self->{prepared} } && $dice < 0.06)
	{
		$self->finish_prepared;
	}
	elsif (@waiting && (!@idle || $dice > 0.97))
	{
		$self->cancel(pick(@waiting));
	}
	elsif ($dice > 0.5 && $dice < 0.51)
	{
		my $player = pick(@players);
		$self->disconnect($player);
		$self->connect_player($player);
	}
	else
	{
		$self->run_statement(pick(@idle));
	}
	$self->observe;
	return;
}

# Returns the transcript, and leaves no session or prepared transaction behind.
sub play
{
	my ($node, $seed, $steps) = @_;
	my $self = bless {
		node => $node,
		names => { 0 => 'prepared' },
		prepared => [],
		observers => { map { $_ => LockSession->new($node, $_) } uniq @DATABASES },
		players => [
			map { { name => "s$_", dbname => $DATABASES[$_], vxids => [] } }
			  0 .. $#DATABASES
		]
	}, __PACKAGE__;

	$self->{observers}{postgres}->query(
		qq{PREPARE locks AS
		   SELECT coalesce(pid, 0),
				  CASE WHEN relation > $FIRST_FILLER THEN 'fillers'
					   WHEN relation > 0 THEN relation::regclass ||
							CASE database WHEN 0 THEN '' WHEN 5 THEN '\@postgres' ELSE '\@other' END
					   ELSE coalesce(virtualxid, locktype) END,
				  mode, granted, count(*), CASE WHEN NOT granted THEN pg_blocking_pids(pid) END
		   FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid()
		   GROUP BY pid, 2, mode, granted});
	$self->connect_player($_) for @{ $self->{players} };
	$self->observe;

	srand $seed;
	for my $step (1 .. $steps)
	{
		local $strong_share = $step % 200 < 120 ? 0.02 : 0.5;
		$self->step;
	}
	$self->disconnect($_) for @{ $self->{players} };
	$self->finish_prepared while @{ $self->{prepared} };
	return $self->{transcript};
}

1;
