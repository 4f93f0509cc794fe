# Makes a TAP test that hangs fail, with a stack trace of where it was.
# tools/testing/run-tests loads this into every test.
package TestDeadline;

use strict;
use warnings FATAL => 'all';

use Carp;

# Some tests have more than one part that lasts TORTURE_SECONDS.
my $seconds = 5 * (($ENV{PG_TEST_TIMEOUT_DEFAULT} || 180) + ($ENV{TORTURE_SECONDS} || 0));

$SIG{ALRM} = sub {
	# Stopping the servers can hang too.  The next alarm then kills the test.
	$SIG{ALRM} = 'DEFAULT';
	alarm 120;
	confess "the test has not ended after $seconds s; on a slow machine, raise PG_TEST_TIMEOUT_DEFAULT";
};
alarm $seconds;

1;
