# Version 1.0's SQL works on this library, and updating it breaks nothing that users built on it.
use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $db = StatsNode->new('update', '');

$db->query('CREATE DATABASE old; CREATE ROLE on_call');
my ($admin, $holder, $writer, $reader) = map { $db->session('old') } 1 .. 4;
$admin->query(
	q{CREATE EXTENSION pg_contention VERSION '1.0';
	  CREATE EXTENSION pg_stat_statements;
	  CREATE TABLE t AS SELECT 1 AS n;
	  CREATE TABLE u ()});

my $ours = "relnamespace = 'contention'::regnamespace";
my @views = split /\n/, $admin->query("SELECT relname FROM pg_class WHERE $ours ORDER BY 1");
is(scalar @views, 13, 'version 1.0 has its views');

$admin->query("CREATE VIEW my_$_ AS TABLE contention.$_") for @views;
$admin->query(
	q{GRANT EXECUTE ON FUNCTION contention.reset() TO on_call;
	  REVOKE SELECT ON contention.lock_waits FROM PUBLIC});

# Finished waits and current ones, for a row and for a table: most views are empty without.
$db->stage($holder, 'LOCK u', $reader, 'TABLE u', 1100);
$holder->query('BEGIN; UPDATE t SET n = 2; LOCK u');
$db->block($writer, 'UPDATE t SET n = 3');
$db->block($reader, 'TABLE u');
my ($h, $w, $r) = map { $_->pid } $holder, $writer, $reader;

sub check_users_views
{
	my ($when) = @_;

	is(join(' ', grep { $admin->attempt("TABLE my_$_") ne 'ok' } @views), '', "every view answers $when");
	for my $case (
		[
			'SELECT pid, object, blocker_pid, blocker_state, root_pid FROM my_lock_waits ORDER BY object',
			"$w|public.t|$h|idle in transaction|$h\n$r|public.u|$h|idle in transaction|$h"
		],
		[ 'SELECT pid, waiters FROM my_lock_tree WHERE depth = 0', "$h|2" ],
		[ "SELECT object, blocker_pid, root_pid FROM my_lock_wait_history WHERE pid = $r", "public.u|$h|$h" ],
		[ "SELECT waits FROM my_object_stats WHERE object = 'public.u'", 1 ],
		[ "SELECT lock_waits FROM my_statement_stats WHERE query = 'TABLE u'", 1 ],
		[ 'SELECT enabled FROM my_info', 't' ])
	{
		is($admin->settle(@$case), $case->[1], "$when: $case->[0]");
	}
	return;
}

sub columns_of
{
	return $admin->query(
		qq{SELECT attname, atttypid::regtype FROM pg_attribute
		   WHERE attrelid = '$_[0]'::regclass AND attnum > 0 ORDER BY attnum});
}

# Declare each C function of the extension with a wrong result, and call it.
sub check_mismatches
{
	my ($when) = @_;
	my @symbols = split /\n/,
	  $admin->query(
		q{SELECT prosrc FROM pg_proc
		  WHERE probin = '$libdir/pg_contention' AND proretset AND pronargs = 0});

	my @accepted = grep {
		$admin->attempt(
			qq{BEGIN;
			   CREATE FUNCTION wrong(OUT a date, OUT b date) RETURNS SETOF record AS 'pg_contention', '$_' LANGUAGE C;
			   SELECT wrong();
			   ROLLBACK}) ne '42804'
	} @symbols;
	cmp_ok(scalar @symbols, '>', 10, "there are functions to check $when");
	is("@accepted", '', 'each refuses a wrong declaration, even if it has no rows');
	return;
}

check_users_views('before the update');
check_mismatches('before the update');

is($admin->attempt('ALTER EXTENSION pg_contention UPDATE'), 'ok', 'the update runs while sessions wait')
  or diag $admin->output;
check_users_views('after the update');
is(join(' ', grep { index(columns_of("contention.$_") . "\n", columns_of("my_$_") . "\n") != 0 } @views),
	'', 'new columns come after the old ones');
is( $admin->query(
		q{SELECT has_function_privilege('on_call', 'contention.reset()', 'EXECUTE'),
		         has_table_privilege('on_call', 'contention.lock_waits', 'SELECT')}),
	't|f',
	"the user's grants stay");

$holder->query('COMMIT');
$_->finish for $writer, $reader;
check_mismatches('after the update');

$admin->query(
	q{REVOKE EXECUTE ON FUNCTION contention.reset() FROM on_call;
	  GRANT SELECT ON contention.lock_waits TO PUBLIC});
my $definitions = qq{
	SET search_path = pg_catalog;
	SELECT extversion FROM pg_extension WHERE extname = 'pg_contention';
	SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
	WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_contention') ORDER BY 1;
	SELECT relname, pg_get_viewdef(oid), reloptions, obj_description(oid, 'pg_class'),
	       ARRAY(SELECT unnest(relacl)::text ORDER BY 1),
	       ARRAY(SELECT col_description(oid, n) FROM generate_series(1, relnatts) n)
	FROM pg_class WHERE $ours ORDER BY 1;
	SELECT pg_get_functiondef(oid), obj_description(oid, 'pg_proc'), ARRAY(SELECT unnest(proacl)::text ORDER BY 1)
	FROM pg_proc WHERE pronamespace = 'contention'::regnamespace AND prokind <> 'a' ORDER BY 1};
is_deeply(
	[ split /\n/, $admin->query($definitions) ],
	[ split /\n/, $db->query($definitions) ],
	'the updated extension is the same as a new one');

done_testing();
