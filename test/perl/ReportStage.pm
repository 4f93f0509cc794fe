# An outage and a deadlock in which every name and statement is full of markup,
# for the tests of the report.
package ReportStage;

use strict;
use warnings FATAL => 'all';

our $APPLICATION = q{</bdi><script>alert("app")</script>&amp;};
our $ROLE = q{<img src=x onerror=alert(1)>};
our $DATABASE = q{<u>shop<!--};
our $TABLE = q{</code><iframe src=y>%s\1};
our $CONSTANT = q{Ann </code><script>alert(2)</script>};

# Returns the times, as an SQL argument list, between which it all happened.
sub stage
{
	my ($stats) = @_;
	my $since = $stats->query('SELECT clock_timestamp()');

	$stats->query(qq{CREATE ROLE "$ROLE" LOGIN SUPERUSER; CREATE DATABASE "$DATABASE"});
	my ($holder, $ddl, $left, $right, @readers) = do
	{
		local $ENV{PGUSER} = $ROLE;
		map { $stats->session($DATABASE) } 1 .. 6;
	};
	$_->query("SET application_name = '$APPLICATION'") for $holder, $left, $right;
	$_->query("SET application_name = '<s>reader'") for @readers;
	$ddl->query(
		qq{SET application_name = ''; CREATE TABLE "$TABLE" (name text);
		   CREATE TABLE "<left>" (); CREATE TABLE "<right>" ()});

	$holder->query(qq{BEGIN; SELECT FROM "$TABLE" WHERE name = '$CONSTANT'; SELECT 1 AS "<em>\x01"});
	$stats->block($ddl, qq{ALTER TABLE "$TABLE" ADD "<ins>" text});
	$stats->block($_, qq{TABLE "$TABLE"}) for @readers;

	$left->query(q{SET deadlock_timeout = '1h'; BEGIN; LOCK "<left>"});
	$right->query(q{SET deadlock_timeout = '300ms'; BEGIN; LOCK "<right>"});
	$stats->block($left, 'LOCK "<right>"');
	$right->attempt('LOCK "<left>"');
	$left->finish;
	$_->query('ROLLBACK') for $left, $right;

	$stats->settle(
		q{SELECT pg_sleep(0.1), count(*) FROM diagnose()
		  WHERE finding = 'deadlock' OR (finding IN ('idle transaction', 'DDL queue') AND wait_time > 5000)},
		'|3');
	my $until = $stats->query('SELECT clock_timestamp()');
	$holder->query('COMMIT');
	$_->finish for $ddl, @readers;
	return "'$since', '$until'";
}

1;
