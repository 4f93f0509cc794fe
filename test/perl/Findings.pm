# Reading contention.diagnosis on a StatsNode.
package Findings;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(findings finding_like findings_are wait_event_of);

# The findings as "finding: subject", sorted.
sub findings
{
	my ($db) = @_;
	my @found = sort split /\n/, $db->query("SELECT finding || ': ' || subject FROM diagnosis");

	return @found;
}

# Wait for a finding, and match its evidence and advice, joined by " => ".
sub finding_like
{
	my ($db, $finding, $pattern, $name) = @_;
	my $sql = "SELECT evidence || ' => ' || advice FROM diagnosis WHERE finding || ': ' || subject = \$f\$$finding\$f\$";
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $text;

	while (($text = $db->query($sql)) !~ $pattern && time < $deadline)
	{
		usleep(100_000);
	}
	return like($text, $pattern, "$finding: $name") || diag $db->query('TABLE diagnosis');
}

# Check that there are these findings and no others.
sub findings_are
{
	my ($db, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is_deeply([ findings($db) ], [ sort @$expected ], $name) || diag $db->query('TABLE diagnosis');
}

# This takes no lock on a catalog, unlike pg_stat_activity.
sub wait_event_of
{
	my ($db, $pid) = @_;

	return $db->query("SELECT wait_event FROM pg_stat_get_activity($pid)");
}

1;
