# Whatever bytes other sessions have written, every view answers every client.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new(
	'encodings', 'track_activity_query_size = 1MB
max_connections = 12', extra => [ '--encoding=UTF8', '--locale=C' ]);
my $e_acute = "\xc3\xa9";
my $zhe = "\xd0\xb6";

$db->query("CREATE DATABASE raw TEMPLATE template0 ENCODING 'SQL_ASCII'");
$db->node->safe_psql('raw', 'CREATE EXTENSION pg_contention; CREATE EXTENSION pg_stat_statements');

sub client
{
	my ($dbname, $encoding) = @_;
	my $session = $db->session($dbname);

	$session->query("SET client_encoding = '$encoding'; SET search_path = contention");
	return $session;
}

# What a query prints, be it an error.
sub shown
{
	my ($session, $sql) = @_;

	$session->attempt($sql);
	return $session->output;
}

sub all_views_answer
{
	my ($session, $name) = @_;
	my @views = split /\n/, $db->query("SELECT viewname FROM pg_views WHERE schemaname = 'contention'");

	is(join(' ', grep { $session->attempt("TABLE $_") ne 'ok' } @views), '', "no view fails $name");
	return;
}

# Leave a finished wait and a current one, both for a table of this name.
sub stage_waits
{
	my ($dbname, $encoding, $table) = @_;
	my ($holder, $waiter) = map { client($dbname, $encoding) } 1 .. 2;

	$holder->query(qq{CREATE TABLE public."$table" ()});
	$db->clear;
	$db->stage($holder, qq{LOCK public."$table"}, $waiter, qq{TABLE public."$table"});
	$db->settle('SELECT count(*) FROM lock_wait_history', 1);
	$holder->query(qq{BEGIN; LOCK public."$table"});
	$db->block($waiter, qq{TABLE public."$table"});
	return sub { $holder->query('COMMIT'); $waiter->finish };
}

subtest 'a character that the client lacks' => sub {
	my $release = stage_waits('postgres', 'UTF8', "$e_acute$zhe");
	my $reader = client('postgres', 'LATIN1');

	all_views_answer($reader, 'a LATIN1 client');
	is( shown($reader, 'SELECT object, query FROM lock_wait_history'),
		qq{public."\xe9?"|TABLE public."\xe9?";},
		'only that character is replaced');
	is( shown(client('raw', 'LATIN1'), 'SELECT query FROM lock_wait_history'),
		qq{TABLE public."\xe9?";},
		'in an SQL_ASCII database too');
	$release->();
};

subtest 'a byte that is not valid for the client' => sub {
	my $release = stage_waits('raw', 'LATIN1', "caf\xe9");

	for my $dbname ('raw', 'postgres')
	{
		my $reader = client($dbname, 'UTF8');

		all_views_answer($reader, "a UTF8 client of database $dbname");
		is( shown($reader, 'SELECT query FROM statement_stats WHERE lock_waits > 0'),
			'TABLE public."caf?"', 'pg_stat_statements still gives its text');
	}
	$release->();
};

subtest 'lock_tree cuts between the characters of an SQL_ASCII database' => sub {
	my ($holder, $waiter, $reader) = map { client('raw', 'UTF8') } 1 .. 3;

	for my $padding ('', 'x')
	{
		$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
		$db->block($waiter, "SELECT '$padding" . ($zhe x 200) . "', pg_advisory_xact_lock(1)");
		like(shown($reader, 'SELECT tree FROM lock_tree WHERE depth = 1'),
			qr/^-> SELECT '$padding($zhe)+\.\.\.$/, "after '$padding'");
		$holder->query('COMMIT');
		$waiter->finish;
	}
};

# At quadratic cost this takes minutes, and the test gives up.
subtest 'a megabyte of invalid bytes' => sub {
	my ($holder, $waiter) = map { client('raw', 'LATIN1') } 1 .. 2;

	$holder->query('BEGIN; SELECT pg_advisory_xact_lock(1)');
	$db->block($waiter, "SELECT pg_advisory_xact_lock(1), length('" . ("\xe9" x 1_000_000) . "')");
	is( $db->query(
			q{SELECT sum((SELECT length(query) - length(replace(query, '?', '')) FROM lock_waits WHERE n > 0))
			  FROM generate_series(1, 5) n}),
		5_000_000,
		'each becomes a question mark');
	$holder->query('COMMIT');
	$waiter->finish;
};

done_testing();
