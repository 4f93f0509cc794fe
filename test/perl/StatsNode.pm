# A server with pg_contention preloaded, for testing its statistics.
#
# The same test must hold where waits are counted and where they are sampled,
# so waits are staged until the server has noticed them, and results are polled.
package StatsNode;

use strict;
use warnings FATAL => 'all';

use LockSession;
use PostgreSQL::Test::Cluster;
use Test::More;

sub new
{
	my ($class, $name, $settings, @init) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(@init);
	$node->append_conf(
		'postgresql.conf', qq{
shared_preload_libraries = 'pg_stat_statements, pg_contention'
max_prepared_transactions = 5
autovacuum = off
log_statement = none
pg_contention.sample_interval = 5ms
$settings});
	$node->start;
	$node->safe_psql('postgres',
		'CREATE EXTENSION pg_contention; CREATE EXTENSION pg_stat_statements');
	return $class->attach($node);
}

# Wrap a server that is already running.
sub attach
{
	my ($class, $node) = @_;
	my $self = bless { node => $node }, $class;

	$self->reconnect;
	$self->{exact} = $self->query('SELECT source FROM info') eq 'exact';
	return $self;
}

sub node { return $_[0]{node}; }

# True on a patched server.
sub exact { return $_[0]{exact}; }

# What a column that only a patched server knows should print.
sub if_exact { return $_[0]{exact} ? $_[1] : ''; }

# Replace the superuser's session that query() and expect() use.
sub reconnect
{
	my ($self) = @_;

	delete $self->{marker};
	$self->{observer} = LockSession->new($self->{node});
	$self->{observer}->query('SET search_path = public, contention');
	return;
}

sub session { return LockSession->new($_[0]{node}, $_[1]); }

sub session_as
{
	my ($self, $role) = @_;
	local $ENV{PGUSER} = $role;

	return $self->session;
}

sub query { return $_[0]{observer}->query($_[1]); }

sub settle { return $_[0]{observer}->settle($_[1], $_[2]); }

sub expect
{
	my ($self, $sql, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is($self->settle($sql, $expected), $expected, $name);
}

# Start from zero, once the sampler has recorded the waits that have ended.
sub clear
{
	my ($self) = @_;

	$self->await_sampler unless $self->{exact};
	$self->query('SELECT contention.reset()');
	return;
}

# The sampler ends old waits no later than it sees a new one.
sub await_sampler
{
	my ($self) = @_;
	my $session = $self->{marker};

	$session = $self->{marker} = $self->session
	  if !$session || $session->attempt('SELECT') ne 'ok';
	$self->query('SELECT contention.reset(), pg_advisory_lock(-1)');
	$self->block($session, 'SELECT pg_advisory_xact_lock(-1)', 1);
	$self->query('SELECT pg_advisory_unlock(-1)');
	$session->finish;
	$self->settle("SELECT waits FROM object_stats WHERE object = 'advisory -1'",
		1);
	return;
}

# Return once a process has been in its present lock wait for $ms, and a
# sampler has seen that much of it.
sub await_wait
{
	my ($self, $pid, $ms) = @_;
	my $sampled = "SELECT lock_wait_time FROM backend_stats WHERE pid = $pid";
	my $waiting = "FROM pg_locks WHERE pid = $pid AND waitstart IS NOT NULL";

	$self->settle("SELECT true $waiting", 't') eq 't'
	  or die "process $pid does not wait";
	my $goal = $self->query($sampled) + $ms;
	$self->settle("SELECT clock_timestamp() - waitstart >= '$ms ms' $waiting",
		't');
	return if $self->{exact};

	$self->settle("SELECT ($sampled) >= $goal", 't');

	# The second sample from now cannot have looked at the clock before we did.
	$self->settle("SELECT ($sampled) > " . $self->query($sampled), 't') for 1 .. 2;
	return;
}

# Submit statements that must wait for a lock, and let them wait for $ms.
sub block
{
	my ($self, $session, $sql, $ms) = @_;

	$session->submit($sql);
	$self->await_wait($session->pid, $ms // 20);
	return;
}

# Stage one wait from start to end.  Returns the waiter's SQLSTATE, or 'ok'.
sub stage
{
	my ($self, $holder, $holder_sql, $waiter, $waiter_sql, $ms) = @_;

	$holder->query("BEGIN; $holder_sql");
	$self->block($waiter, $waiter_sql, $ms);
	$holder->query('ROLLBACK');
	return $waiter->finish;
}

# Run a pgbench script.  Returns whether no client failed.
sub load
{
	my ($self, $script, @options) = @_;
	my $node = $self->{node};
	my $file = $node->basedir . '/load.sql';

	unlink $file;
	PostgreSQL::Test::Utils::append_to_file($file, "$script\n");
	return $node->run_log([ 'pgbench', '-n', '-f', $file, @options, 'postgres' ]);
}

1;
