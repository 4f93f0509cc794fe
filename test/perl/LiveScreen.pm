# monitoring/watch.psql, started as its user would, but writing to a pipe.
package LiveScreen;

use strict;
use warnings FATAL => 'all';

use Encode;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time usleep);

my $CLEAR = "\e[H\e[2J";

# The options are dbname, role, size and seconds.
sub command
{
	my ($node, %options) = @_;

	return [
		$node->installed_command('psql'), '-X',
		'--file' => 'monitoring/watch.psql',
		'--set' => 'seconds=' . ($options{seconds} // 0.2),
		'--set' => 'size=' . ($options{size} // '24 80'),
		'--username' => $options{role} // 'contention_monitor',
		'--dbname' => $options{dbname} // $node->connstr('postgres')
	];
}

# It gets a process group of its own, as a terminal's foreground job has.
sub start
{
	my ($class, $node, %options) = @_;
	my $self = bless { output => '' }, $class;

	$self->{psql} = IPC::Run::start(command($node, %options),
		\undef, '>&', \$self->{output}, init => sub { setpgrp or die "setpgrp: $!" });
	$self->{pid} = $self->{psql}{KIDS}[0]{PID};
	return $self;
}

# Return the next whole screen that matches, or else all that was printed last.
sub await
{
	my ($self, $pattern) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $screen = '';

	while ($self->{psql}->pumpable && time < $deadline)
	{
		$self->{psql}->pump_nb;
		while ($self->{output} =~ s/\Q$CLEAR\E(.*?)(?=\Q$CLEAR\E)//s)
		{
			$screen = decode('UTF-8', "$1");
			return $screen if $screen =~ $pattern;
		}
		usleep(20_000);
	}
	return "failed: $screen$self->{output}";
}

# The page faults of the processes that the shell has started and seen end.
sub helpers_faults
{
	my ($self) = @_;

	for my $path (glob '/proc/[0-9]*/stat')
	{
		my $stat = eval { slurp_file($path) } // next;

		return $1 if $stat =~ /\(bash\) \S $self->{pid} (?:\S+ ){6}(\d+)/;
	}
	die 'the screen has no shell';
}

# Press Ctrl-C.  Returns once every process that could still draw has gone.
sub stop
{
	my ($self) = @_;
	my $psql = $self->{psql} or return;
	local ($?, $@);

	kill 'INT', -$self->{pid};
	$psql->finish;
	delete $self->{psql};
	return $psql->full_result == 0;
}

sub DESTROY
{
	my ($self) = @_;

	kill 'TERM', -$self->{pid} if $self->{psql};
	return;
}

1;
