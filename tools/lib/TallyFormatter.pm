# prove's usual output, and each test file's counts in the file $ENV{TAP_COUNTS},
# as lines of "PASSED FAILED SKIPPED FILE REASONS" for tally.sh.
package TallyFormatter;

use strict;
use warnings FATAL => 'all';

use List::Util qw(uniq);
use parent 'TAP::Formatter::File';

sub open_test
{
	my ($self, $file, $parser) = @_;
	my @reasons;

	$parser->callback(
		test => sub {
			push @reasons, $_[0]->explanation
			  if $_[0]->has_directive && !$_[0]->todo_passed;
		});
	$parser->callback(EOF => sub { record($file, $parser, @reasons) });
	return $self->SUPER::open_test($file, $parser);
}

# A file that dies, or ends without a plan, counts as one failure.
sub record
{
	my ($file, $parser, @reasons) = @_;
	my $passed = $parser->passed - @reasons;
	my $failed = $parser->failed || ($parser->has_problems ? 1 : 0);

	push @reasons, $parser->skip_all || ();
	open my $counts, '>>', $ENV{TAP_COUNTS} or die "$ENV{TAP_COUNTS}: $!";
	printf $counts "%d %d %d %s %s\n", $passed, $failed, scalar @reasons,
	  $file, join '; ', uniq @reasons;
	close $counts or die "$ENV{TAP_COUNTS}: $!";
	return;
}

1;
