# A seeded mix of DML and DDL whose results show a wrong lock grant.
#
# Each transfer moves money between two tables and notes it in a journal.  A
# table that is rewritten, or an index that is built, beside a writer loses the
# write, and then the books or amcheck disagree.  Holders of strong locks also
# check directly that they are alone.  The seed fixes the stream of
# transactions; how they interleave is up to the scheduler.
package SqlLoad;

use strict;
use warnings FATAL => 'all';

use LockSession;
use NotifyOrder;
use Test::More;

my $SESSIONS = 8;
my $ROWS = 60;
my @TABLES = qw(plain1 plain2 plain3 parted);
my @PARTITIONS = map { "part$_" } 0 .. 19;

# Deadlock, cancel, termination, lock not available; and after one of those,
# transaction already failed or savepoint never made.
my %EXPECTED_ERRORS = map { $_ => 1 } qw(40P01 57014 57P01 55P03 25P02 3B001);

sub pick { return $_[ rand @_ ]; }
sub any_leaf { return pick(@TABLES[ 0 .. 2 ], @TABLES[ 0 .. 2 ], pick(@PARTITIONS)); }

# Weight, name and SQL of each kind of transaction, given a unique number.
my @KINDS = (
	[ 24, transfer => sub { 'BEGIN; ' . transfer(@_) . '; COMMIT' } ],
	[ 12, hot_rows => sub { 'BEGIN; ' . transfer(@_, 1) . '; COMMIT' } ],
	[ 8, savepoints => \&savepoints ],
	[ 6, two_phase => \&two_phase ],
	[ 8, read => sub { 'EXECUTE read_' . pick(@TABLES) } ],
	[ 1, parallel => \&parallel ],
	[ 3, temporary => \&temporary ],
	[ 5, frozen => sub { "SELECT check_frozen('" . pick(@TABLES) . "')" } ],
	[ 4, alone => sub { "SELECT check_alone('" . pick(any_leaf(), 'pg_shdescription') . "')" } ],
	[ 3, shared_catalog => sub { 'BEGIN; TABLE pg_shdescription; SELECT pg_sleep(0.002); COMMIT' } ],
	[ 3, impatient => \&impatient ],
	[ 4, yielding => \&yielding ],
	[ 8, notify => sub { 'BEGIN; ' . transfer(@_) . '; ' . NotifyOrder::any_announcement() . '; COMMIT' } ],
	[ 2, reload => \&reload ],
	[ 2, rewrite => \&rewrite ],
	[ 1, vacuum => sub { 'VACUUM (ANALYZE) ' . any_leaf() } ],
	[ 3, index => \&concurrent_index ]);
my @WEIGHTED_KINDS = map { ($_) x $_->[0] } @KINDS;

# Between two of the first $rows rows of any tables.
sub transfer
{
	my ($id, $rows) = (@_, $ROWS);
	my ($from, $to, $amount) = (pick(@TABLES), pick(@TABLES), pick(1 .. 99));

	return sprintf
	  "EXECUTE add_$from(%d, -$amount, $id); EXECUTE add_$to(%d, $amount, $id);
	   INSERT INTO journal VALUES ($id)",
	  pick(1 .. $rows), pick(1 .. $rows);
}

# An error inside the savepoint is rolled back with it.
sub savepoints
{
	my ($id) = @_;

	return join '; ', 'BEGIN', 'SAVEPOINT a', transfer(-$id),
	  'LOCK ' . any_leaf() . ' IN ' . pick('ROW SHARE', 'SHARE') . ' MODE NOWAIT',
	  'ROLLBACK TO a', 'SAVEPOINT b', transfer($id), 'RELEASE b', 'COMMIT';
}

sub two_phase
{
	my ($id) = @_;
	my $strong = pick('', '', 'LOCK ' . any_leaf() . ' IN SHARE MODE;');

	return "BEGIN; $strong " . transfer($id) . "; PREPARE TRANSACTION 'g$id'";
}

sub parallel
{
	return 'BEGIN; SET LOCAL debug_parallel_query = on; SELECT sum(balance) FROM '
	  . pick(@TABLES) . '; COMMIT';
}

sub temporary
{
	return 'BEGIN; CREATE TEMP TABLE scratch ON COMMIT DROP AS TABLE '
	  . pick(@TABLES) . '; CREATE INDEX ON scratch (id); COMMIT';
}

sub impatient
{
	return 'BEGIN; SET LOCAL lock_timeout = 1; LOCK ' . pick(@TABLES) . '; COMMIT';
}

# The session keeps the setting for what it does next.  Stock has none.
sub yielding
{
	return sprintf
	  q{SELECT set_config(name, '%d', false) FROM pg_settings WHERE name = 'lock_yield_timeout';
		SELECT check_alone('%s')}, pick(0, 1, 1, 5), pick(@TABLES);
}

sub reload
{
	my $table = any_leaf();

	return "BEGIN; LOCK $table IN EXCLUSIVE MODE;
		CREATE TEMP TABLE copy ON COMMIT DROP AS TABLE $table;
		TRUNCATE $table; INSERT INTO $table TABLE copy; " . pick('COMMIT', 'COMMIT', 'ROLLBACK');
}

sub rewrite
{
	my $table = pick(@TABLES[ 0 .. 2 ]);

	return pick('VACUUM FULL ' . any_leaf(),
		"ALTER TABLE $table ALTER balance TYPE bigint USING balance + 0");
}

sub concurrent_index
{
	my $table = any_leaf();

	return "DROP INDEX CONCURRENTLY IF EXISTS ${table}_balance;
		CREATE INDEX CONCURRENTLY IF NOT EXISTS ${table}_balance ON $table (balance)";
}

sub set_up
{
	my ($node) = @_;
	my $columns = '(id int PRIMARY KEY, balance bigint NOT NULL)';

	NotifyOrder::set_up($node);
	$node->safe_psql(
		'postgres', join ";\n",
		'CREATE EXTENSION amcheck',
		'CREATE TABLE journal (id bigint, account text, amount int)',
		(map { "CREATE TABLE $_ $columns" } @TABLES[ 0 .. 2 ]),
		"CREATE TABLE parted $columns PARTITION BY HASH (id)",
		(   map {
				"CREATE TABLE part$_ PARTITION OF parted FOR VALUES WITH (MODULUS "
				  . @PARTITIONS . ", REMAINDER $_)"
			} 0 .. $#PARTITIONS),
		(map { "INSERT INTO $_ SELECT generate_series(1, $ROWS), 0" } @TABLES),
		q{CREATE FUNCTION check_frozen(tab regclass) RETURNS void LANGUAGE plpgsql AS $$
		DECLARE
			digest text := format('SELECT sum(id * balance) FROM %s', tab);
			before numeric;
			after numeric;
		BEGIN
			EXECUTE format('LOCK %s IN SHARE MODE', tab);
			EXECUTE digest INTO before;
			PERFORM pg_sleep(0.003);
			EXECUTE digest INTO after;
			ASSERT before = after, format('%s changed under a share lock', tab);
		END $$},
		q{CREATE FUNCTION check_alone(tab regclass) RETURNS void LANGUAGE plpgsql AS $$
		BEGIN
			EXECUTE format('LOCK %s', tab);
			ASSERT NOT EXISTS (SELECT FROM pg_locks WHERE relation = tab AND granted
							   AND pid IS DISTINCT FROM pg_backend_pid()),
				format('%s has another holder', tab);
		END $$});
	return;
}

sub new
{
	my ($class, $node) = @_;

	return bless { node => $node, sessions => [], serial => 0, committed => [], faults => [] },
	  $class;
}

sub connect_session
{
	my ($self) = @_;
	my $session = LockSession->new($self->{node});

	$session->query(
		join ';',
		'SET deadlock_timeout = 20; SET plan_cache_mode = force_generic_plan',
		'SET client_min_messages = error');

	# Preparing takes locks, so it is left to the session's first turn.  A
	# statement whose snapshot is older than a rewrite rightly finds no row, so
	# the journal notes only what was really updated.
	$session->submit(
		join ';',
		map {
			(   "PREPARE add_$_ (int, int, bigint) AS
				 WITH done AS (UPDATE $_ SET balance = balance + \$2 WHERE id = \$1 RETURNING id)
				 INSERT INTO journal SELECT \$3, '$_', \$2 FROM done",
				"PREPARE read_$_ AS SELECT count(*) FROM $_")
		} @TABLES);
	$self->{jobs}{ $session->pid } = [ 'connect', 0 ];
	return $session;
}

# CREATE INDEX CONCURRENTLY unlocks its table just before its last commit.  DDL
# that rewrites the index's catalog row in that moment fails, on stock as well.
sub met_uncommitted_build
{
	my ($kind, $session) = @_;

	return $kind =~ /^(?:index|rewrite|reload)$/
	  && 1 == grep({ !$EXPECTED_ERRORS{$_} } $session->errors)
	  && $session->output =~ /XX000: tuple concurrently updated/;
}

sub collect
{
	my ($self, $session) = @_;
	my ($kind, $id, $beside_build) = @{ delete $self->{jobs}{ $session->pid } };
	my $state = $session->finish;

	$self->{outcomes}{ $state eq 'ok' ? $kind : $state }++;
	push @{ $self->{committed} }, $id if $state eq 'ok' && $kind eq 'transfer';
	push @{ $self->{faults} }, "$kind: " . $session->output
	  if grep({ !$EXPECTED_ERRORS{$_} } $session->errors)
	  && !($beside_build && met_uncommitted_build($kind, $session));

	# The error may have hit the COMMIT before it ended the transaction block.
	return if $state eq 'ok' || $session->lost;
	$self->{jobs}{ $session->pid } = [ 'rollback', 0 ];
	$session->submit('ROLLBACK');
	return;
}

sub finish_prepared
{
	my ($self) = @_;
	my $observer = $self->{observer};

	for my $gid (split /\n/, $observer->query(q{SELECT gid FROM pg_prepared_xacts WHERE gid ~ '^g\d'}))
	{
		# It is listed a moment before its session lets go of it.
		my $state = $observer->attempt(
			(substr($gid, 1) % 4 ? 'COMMIT' : 'ROLLBACK') . " PREPARED '$gid'");
		die $observer->output if $state ne 'ok' && $state ne '55000';
	}
	return;
}

sub submit_next
{
	my ($self, $session) = @_;
	my (undef, $kind, $generate) = @{ pick(@WEIGHTED_KINDS) };
	my $id = ++$self->{serial};
	my ($dice, $victim) = (rand, pick(@{ $self->{sessions} }));

	my @running = values %{ $self->{jobs} };
	$_->[2] ||= $kind eq 'index' for @running;
	$self->{jobs}{ $session->pid } = [ $kind, $id, scalar grep { $_->[0] eq 'index' } @running ];

	# If BEGIN is cancelled, the rest must not run as separate transactions.
	$session->submit($generate->($id) =~
		  s/^BEGIN;(.*)/BEGIN;\n\\if :ERROR\n\\else\n$1;\n\\endif\n/sr);

	my $victim_job = $self->{jobs}{ $victim->pid };
	return if $dice > 0.05 || ($victim_job && $victim_job->[0] eq 'connect');
	my $signal = $dice < 0.005 ? 'terminate' : 'cancel';
	$self->{observer}->query("SELECT pg_${signal}_backend(" . $victim->pid . ')');
	return;
}

# Start $count more transactions, and return with the last ones still running.
sub run
{
	my ($self, $count) = @_;
	my $sessions = $self->{sessions};
	my $last = $self->{serial} + $count;

	$self->{observer} //= LockSession->new($self->{node});
	while ($self->{serial} < $last)
	{
		@$sessions = grep { !$_->lost } @$sessions;
		push @$sessions, $self->connect_session while @$sessions < $SESSIONS;
		$self->submit_next($_) for grep { !$_->busy } @$sessions;
		$self->collect_some;
	}
	return;
}

sub collect_some
{
	my ($self) = @_;
	my @ended;

	LockSession::wait_until(
		'any transaction to end',
		sub {
			@ended = LockSession::ended(0.01, @{ $self->{sessions} });
			$self->finish_prepared if !@ended || ++$self->{turns} % 4 == 0;
			return scalar @ended;
		});
	$self->collect($_) for @ended;
	return;
}

# Let all transactions end.  Nothing is cancelled now, so a lost wake-up hangs.
sub drain
{
	my ($self) = @_;

	$self->{observer} //= LockSession->new($self->{node});
	$self->collect_some while grep { $_->busy } @{ $self->{sessions} };
	$self->finish_prepared;
	return;
}

# Stop the server under the running load.
sub stop_server
{
	my ($self, $mode) = @_;

	$self->{node}->stop($mode);
	$self->collect($_) for grep { $_->busy } @{ $self->{sessions} };
	@$self{qw(sessions observer)} = ([], undef);
	return;
}

# How often each kind of transaction succeeded, and each error happened.
sub outcomes { return $_[0]{outcomes}; }

# Check a drained load's results, on its own server or on a promoted copy.
sub verify
{
	my ($self, $name, $node) = @_;
	my $session = LockSession->new($node // $self->{node});
	my $committed = join ',', splice @{ $self->{committed} };
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return subtest $name => sub {
		is(join("\n", splice @{ $self->{faults} }), '', 'no unexpected error');
		is( $session->query(
				"SELECT count(*), sum(balance) -
					(SELECT coalesce(sum(amount), 0) FROM journal WHERE account = '$_') FROM $_"),
			"$ROWS|0",
			"$_ has its rows, and agrees with the journal") for @TABLES;
		is( $session->query(
				"SELECT unnest('{$committed}'::bigint[]) EXCEPT SELECT id FROM journal"),
			'',
			'no commit is lost');
		is($session->query('SELECT id FROM journal WHERE id < 0'),
			'', 'no rollback is kept');
		is( $session->query(
				q{SELECT count(bt_index_parent_check(indexrelid, true)) >= 23
				  FROM pg_index JOIN pg_class c ON c.oid = indexrelid
				  WHERE indisvalid AND relkind = 'i' AND relpersistence = 'p'
					AND (relnamespace = 'public'::regnamespace OR indrelid = 'pg_class'::regclass);
				  SELECT v.* FROM pg_class c, verify_heapam(c.oid) v
				  WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace}),
			't',
			'amcheck finds nothing');
	};
}

1;
