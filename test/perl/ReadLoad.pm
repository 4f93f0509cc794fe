# Sessions that read the tables of ReadTables on a primary and its standby,
# while other sessions change them in phases.
#
# A phase gives each writer a list of jobs, and the readers go on until those
# are done and replayed.  The sessions last through all the phases, so that
# what they remember of an index gets out of date.  The seed fixes the writers'
# jobs; how they interleave is up to the scheduler.
package ReadLoad;

use strict;
use warnings FATAL => 'all';

use List::Util qw(shuffle);
use LockSession;
use ReadTables;

my @LEVELS = ('read committed', 'repeatable read', 'serializable');

sub pick { return $_[ rand @_ ]; }

# A job is a name, under which its outcomes are counted, and SQL.
sub vacuum
{
	my ($table, $truncate) = @_;

	return [ vacuum => "VACUUM (INDEX_CLEANUP on, TRUNCATE $truncate) ${table}_rows; VACUUM ${table}_bands" ];
}

# A VACUUM frees the pages that an earlier one has deleted.
sub churn
{
	my ($table, $times) = @_;

	return map { ([ churn => "CALL ${table}_churn(6)" ], vacuum($table, 'off')) } 1 .. $times;
}

sub drain_and_regrow
{
	my ($table) = @_;

	return (
		[ drain => "CALL ${table}_resize_all(0)" ],
		(vacuum($table, 'off')) x 2,
		vacuum($table, 'on'),
		[ regrow => "CALL ${table}_resize_all(20)" ]);
}

# A new index lacks the rows that only a standby's snapshots can see, on stock
# as well.  So the standby's readers are locked out of its table meanwhile.
sub replace_files
{
	my ($table) = @_;
	my $index = "${table}_" . pick(qw(key id band));
	my $truncate = ReadTables::truncate_twice($table);

	return shuffle(
		[ truncate => "BEGIN; $truncate; " . pick('COMMIT', 'COMMIT', 'ROLLBACK') ],
		[ recreate => 'BEGIN; ' . ReadTables::drop_and_create($table) . '; COMMIT' ],
		[   reindex => $table eq 'moving'
			? "BEGIN; LOCK ${table}_rows; REINDEX TABLE ${table}_rows; COMMIT"
			: 'REINDEX INDEX ' . pick('', 'CONCURRENTLY ') . $index
		]);
}

# Only a temporary table's own session can read it.
sub with_reads
{
	return map { ($_, [ 'temporary reads' => 'CALL temporary_read(4)' ]) } @_;
}

sub transfers
{
	my ($times) = @_;
	my $prepared = q{BEGIN; SELECT transfer(2); PREPARE TRANSACTION 'transfer'; COMMIT PREPARED 'transfer'};

	return map { ([ transfers => 'CALL transfers(30)' ], [ 'two-phase' => $prepared ]) } 1 .. $times;
}

sub claims
{
	my $sql = 'SET default_transaction_isolation = serializable; CALL claims(3); RESET default_transaction_isolation';

	return ([ claims => $sql ]) x $_[0];
}

# Each phase names what the readers read, the jobs of the three writers, and
# any jobs for the standby.  The first writer has the temporary table.
my %PHASES = (
	calm => sub {
		my @jobs = ([ transfers => 'CALL transfers(2); SELECT pg_sleep(0.05)' ]) x 4;
		return ([qw(steady moving unlogged)], [ with_reads([ checkpoint => 'CHECKPOINT' ]) ], \@jobs, []);
	},

	# With buffers to spare, an evicted page comes back in another one, and its old buffer stays as it was.
	eviction => sub {
		my @jobs = ([ evict => 'SELECT jitter_evict(), pg_sleep(0.02)' ]) x 4;
		return ([qw(steady moving unlogged)], [], [@jobs], [], [@jobs]);
	},
	snapshots => sub {
		return ([qw(ledger)], [ claims(12) ], [ transfers(6) ], [ claims(12), [ vacuum => 'VACUUM ledger, seats' ] ]);
	},
	recycling => sub {
		return ([qw(steady)], [ with_reads(churn('temporary', 2)) ], [ churn('steady', 4) ], [ churn('steady', 4) ]);
	},
	roots => sub {
		return (
			[qw(moving unlogged)],
			[ with_reads(drain_and_regrow('temporary')) ],
			map { [ drain_and_regrow($_), churn($_, 2) ] } qw(moving unlogged));
	},
	files => sub {
		return (
			[qw(moving unlogged steady ledger)],
			[ with_reads(replace_files('temporary')), transfers(1) ],
			map { [ replace_files($_) ] } qw(moving unlogged));
	});

sub phases { return qw(calm eviction recycling snapshots roots files); }

sub connect_session
{
	my ($node) = @_;
	my $session = LockSession->new($node);

	$session->query(
		'SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
		 SET jit = off; SET client_min_messages = warning; SELECT setseed(' . rand() . ')');
	return $session;
}

# A reader that naps reads only in the calm phase, and so misses all the changes in between.
sub new
{
	my ($class, $primary, $standby) = @_;
	my $self = bless { primary => $primary, outcomes => {}, faults => [] }, $class;

	$self->{writers} = [ map { { session => connect_session($primary) } } 1 .. 3 ];
	$self->{writers}[0]{session}->query(ReadTables::create('temporary'));
	$self->{on_standby} = { session => connect_session($standby) };
	for my $node ($primary, $standby)
	{
		push @{ $self->{readers} },
		  map { { session => connect_session($node), server => $node->name, naps => $_ } } 0, 0, 1;
	}
	return $self;
}

# A standby has no unlogged rows and no serializable transactions.
sub next_read
{
	my ($reader, $subjects) = @_;
	my $on_standby = $reader->{server} eq 'standby';
	my $subject = pick(grep { !$on_standby || $_ ne 'unlogged' } @$subjects);
	my $level = pick(@LEVELS[ 0 .. ($on_standby ? 1 : 2) ]);

	return [
		"$reader->{server} reads $subject in $level",
		"SET default_transaction_isolation = '$level';"
		  . ($subject eq 'ledger' ? 'CALL audits(40)' : "CALL ${subject}_read(8)")
	];
}

sub start_job
{
	my ($actor, $job) = @_;

	$actor->{job} = $job->[0];
	$actor->{session}->submit($job->[1]);
	return;
}

# Serialization failures and deadlocks are expected, and the errors that follow
# them in a transaction that has failed.  await_replay() may cancel a standby's reader.
sub collect
{
	my ($self, $actor) = @_;
	my $session = $actor->{session};
	my $state = $session->finish;
	my %expected = map { $_ => 1 } qw(40001 40P01 25P02), $actor->{job} =~ /^standby reads/ ? '57014' : ();

	$self->{outcomes}{ $state eq 'ok' ? $actor->{job} : $state }++;
	push @{ $self->{faults} }, "$actor->{job}: " . $session->output
	  if $session->lost || grep { !$expected{$_} } $session->errors;
	return;
}

# Run the actors' lists of jobs, with the readers reading until they are done or something is wrong.
sub run_jobs
{
	my ($self, $readers, $subjects, @actors) = @_;
	my @everybody = (@{ $self->{writers} }, $self->{on_standby}, @{ $self->{readers} });

	while (!@{ $self->{faults} } && grep { @{ $_->{jobs} } || $_->{session}->busy } @actors)
	{
		start_job($_, shift @{ $_->{jobs} }) for grep { @{ $_->{jobs} } && !$_->{session}->busy } @actors;
		start_job($_, next_read($_, $subjects)) for grep { !$_->{session}->busy } @$readers;
		LockSession::wait_until('any job to end', sub { LockSession::ended(1, map { $_->{session} } @everybody) });
		$self->collect($_) for grep { $_->{session}->busy && $_->{session}->poll(0) } @everybody;
	}
	return;
}

# VACUUM leaves its WAL unwritten.  Returns where the flushed WAL ends.
sub flush_wal
{
	my ($self) = @_;

	return $self->{primary}->safe_psql('postgres', q{SELECT pg_logical_emit_message(false, 'flush', '', true)});
}

# Replay can wait for the snapshot of a reader that waits for replay's lock.  PostgreSQL
# leaves that deadlock to max_standby_streaming_delay, which is off here, so cancel the reader.
sub await_replay
{
	my ($lsn) = @_;

	return [
		replay => qq{DO \$\$ BEGIN
			WHILE pg_last_wal_replay_lsn() < '$lsn' LOOP
				PERFORM pg_cancel_backend(reader.pid) FROM pg_stat_activity reader, pg_stat_activity replay
				WHERE reader.wait_event_type = 'Lock' AND reader.backend_xmin IS NOT NULL
					AND replay.wait_event = 'RecoveryConflictSnapshot';
				COMMIT;
				PERFORM pg_sleep(0.005);
			END LOOP; END \$\$}
	];
}

sub run_phase
{
	my ($self, $phase) = @_;
	my ($subjects, @lists) = $PHASES{$phase}->();
	my @readers = grep { $phase eq 'calm' || !$_->{naps} } @{ $self->{readers} };
	my @actors = (@{ $self->{writers} }, $self->{on_standby});

	$_->{jobs} = shift @lists // [] for @actors;
	$self->run_jobs(\@readers, $subjects, @actors);
	return if @{ $self->{faults} };

	$self->{on_standby}{jobs} = [ await_replay($self->flush_wal) ];
	$self->run_jobs(\@readers, $subjects, $self->{on_standby});
	return;
}

# Let the running jobs end, and disconnect.
sub finish
{
	my ($self) = @_;

	for my $actor (@{ $self->{readers} }, @{ $self->{writers} }, $self->{on_standby})
	{
		$self->collect($actor) if $actor->{session}->busy;
		$actor->{session}->quit;
	}
	return;
}

# How often each job succeeded, and each error happened.
sub outcomes { return $_[0]{outcomes}; }

# The wrong answers and unexpected errors.
sub faults { return @{ $_[0]{faults} }; }

1;
