# A released script never changes: databases that ran it would differ from new ones.
use strict;
use warnings FATAL => 'all';

use Digest::SHA;
use PostgreSQL::Test::Utils;
use Test::More;

my ($sharedir) = run_command([ 'pg_config', '--sharedir' ]);

is( Digest::SHA->new(256)->addfile("$sharedir/extension/pg_contention--1.0.sql")->hexdigest,
	'625d970f940cbb43983567289ee5b3e4e33b158d7ad15d0bad5f3cc8d99b58cc',
	'the installed script of 1.0 is the released one');

done_testing();
