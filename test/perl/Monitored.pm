# A server with the roles of docs/monitoring.md, and incidents for it to see.
package Monitored;

use strict;
use warnings FATAL => 'all';

use parent 'StatsNode';

use CPAN::Meta::YAML;
use PostgreSQL::Test::Utils;

sub start
{
	my ($class) = @_;
	my $self = $class->new(
		'monitored',
		"shared_buffers = 16MB\ndeadlock_timeout = 20ms",
		extra => [ '--no-locale', '--encoding=UTF8' ]);

	$self->query($_) for grep { /^CREATE ROLE/ } examples('sql');

	# The page's statement_timeout is too short for an overloaded test machine.
	$self->query('ALTER ROLE contention_monitor RESET statement_timeout');
	$self->query('CREATE TABLE orders (id int)');
	return $self;
}

# The page's code blocks in one language.
sub examples
{
	my ($language) = @_;

	return slurp_file('docs/monitoring.md') =~ /^```$language\n(.*?)^```$/msg;
}

# The metrics of the collector definition.
sub metrics
{
	my $file = 'monitoring/pg_contention.collector.yml';

	return @{ CPAN::Meta::YAML->read($file)->[0]{metrics} };
}

# Either session may be the victim.  Their exit publishes core's count.
sub stage_deadlock
{
	my ($self) = @_;
	my ($one, $other) = map { $self->session } 1 .. 2;

	$one->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
	$other->query('BEGIN; SELECT pg_advisory_xact_lock(2)');
	$self->block($one, 'SELECT pg_advisory_xact_lock(2)', 50);
	$other->attempt('SELECT pg_advisory_xact_lock(1)');
	$one->finish;
	$_->quit for $one, $other;
	$self->settle('SELECT sum(deadlocks) FROM pg_stat_database', 1);
	$self->settle('SELECT count(*) > 0 FROM lock_wait_history', 't');
	return;
}

# An idle transaction, DDL that waits for it, and a session behind that for each statement.
sub stage_queue
{
	my ($self, @statements) = @_;
	my $root = $self->session;

	$root->query('BEGIN; TABLE orders');
	$self->{queue} = [$root];
	for my $sql ('ALTER TABLE orders ADD note text', @statements)
	{
		push @{ $self->{queue} }, $self->session;
		$self->block($self->{queue}[-1], $sql, 1);
	}
	$self->await_wait($self->{queue}[1]->pid, 1000);
	return $root;
}

sub end_queue
{
	my ($self) = @_;
	my ($root, @waiters) = @{ delete $self->{queue} };

	$root->query('COMMIT');
	$_->finish for @waiters;
	return;
}

1;
