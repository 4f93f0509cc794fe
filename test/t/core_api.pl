# The extension's copy of the server's interface matches the server's header.
use strict;
use warnings FATAL => 'all';

use FindBin;
use PostgreSQL::Test::Utils;
use Test::More;

# The words between the markers, whatever their layout.
sub interface
{
	my ($file) = @_;
	my ($text) = slurp_file($file) =~ /BEGIN INTERFACE(.+)END INTERFACE/s
	  or die "$file has no interface";

	return [ $text =~ /\w+|[^\s\w]/g ];
}

my ($include) = run_command([ 'pg_config', '--includedir-server' ]);

is_deeply(
	interface("$FindBin::RealBin/../../extension/compat/core_api.h"),
	interface("$include/storage/lockstats_api.h"),
	'extension/compat/core_api.h repeats storage/lockstats_api.h');

done_testing();
