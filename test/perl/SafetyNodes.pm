# Servers and settings for the tests that compare stock with patched.
package SafetyNodes;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(prefix pg_config new_node switch_binaries
  install_probe fast_path_switches torture_seed log_is_clean);

# The optimised install of 'stock' or 'patched'.
sub prefix
{
	my $variable = uc($_[0]) . '_PREFIX';

	return $ENV{$variable}
	  || BAIL_OUT("$variable is not set: run this test through \"make test\"");
}

# Ask an install's pg_config; with no prefix, that of the server under test.
sub pg_config
{
	my ($option, $prefix) = @_;
	my ($answer) =
	  run_command([ $prefix ? "$prefix/bin/pg_config" : 'pg_config', $option ]);

	return $answer;
}

# An initialised node, of the server under test unless $prefix is given.
sub new_node
{
	my ($name, $prefix) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, install_path => $prefix);

	# A template was made by the server under test, not by this one.
	$node->init(allows_streaming => 1, force_initdb => defined $prefix);
	$node->append_conf(
		'postgresql.conf', q{
log_statement = none
max_connections = 30
max_prepared_transactions = 20
shared_buffers = 16MB
});
	return $node;
}

# Make a stopped node start with other binaries.  Cluster has no method for it.
sub switch_binaries
{
	my ($node, $prefix) = @_;

	$node->{_install_path} = $prefix;
	return;
}

# Declare lock_probe's functions by the library's full path, since it is
# installed only in the server under test.
sub install_probe
{
	my ($node, $dbname) = @_;
	my $script =
	  slurp_file(pg_config('--sharedir') . '/extension/lock_probe--1.0.sql');
	my $library = pg_config('--pkglibdir') . '/lock_probe';

	$library =~ s/'/''/g;
	$script =~ s/^\\echo.*//;
	$script =~ s/MODULE_PATHNAME/$library/g;
	$node->safe_psql($dbname, $script);
	return;
}

# Settings that turn some of the fast path's shortcuts off, for every third seed.
sub fast_path_switches
{
	my ($seed) = @_;
	my @names = qw(gate filters batches shared_catalogs lazy_vxid);
	my $off = $seed % 3 ? 0 : ~($seed / 3 - 1);

	return join '', map { "fast_path_$names[$_] = " . ($off >> $_ & 1 ? "off\n" : "on\n") } 0 .. $#names;
}

# Quick runs repeat; long runs explore, and say how to repeat them.
sub torture_seed
{
	my $seed = $ENV{TORTURE_SEED} || ($ENV{TORTURE_SECONDS} ? time : 1);

	for my $name (qw(TORTURE_SEED TORTURE_SECONDS))
	{
		BAIL_OUT("$name must be a whole number, not \"$ENV{$name}\"")
		  if ($ENV{$name} // '') =~ /\D/;
	}
	diag "TORTURE_SEED=$seed" if $ENV{TORTURE_SECONDS};
	return $seed;
}

sub log_is_clean
{
	my ($node) = @_;
	my @complaints = grep {
		/TRAP:|PANIC:|terminated by signal|you don't own a lock|lock table corrupt|was not closed/
	} split /\n/, slurp_file($node->logfile);

	return is(join("\n", @complaints), '', $node->name . ': the log is clean');
}

1;
