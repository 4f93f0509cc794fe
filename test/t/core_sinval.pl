# Who receives which invalidation messages, and what losing them costs.
use strict;
use warnings FATAL => 'all';

use LockSession;
use PostgreSQL::Test::Utils;
use SinvalNode
  qw(start_node watched stall resume resets flood_tables flood_roles);
use Test::More;

my $node = start_node('sinval');
my $admin = LockSession->new($node);
$admin->query(
	q{CREATE ROLE regress_tenant;
	  CREATE ROLE regress_group;
	  CREATE DATABASE neighbour OWNER regress_tenant STRATEGY file_copy;
	  CREATE TABLE t AS SELECT 1 AS a;
	  CREATE TABLE filler (a int, b text) WITH (fillfactor = 10);
	  CREATE FUNCTION f() RETURNS int IMMUTABLE RETURN 0});
my $neighbour = LockSession->new($node, 'neighbour');
my $tenant = LockSession->new($node, 'neighbour');
$tenant->query('SET ROLE regress_tenant');
my $session = watched($node, 'postgres');
$session->query('PREPARE plan AS SELECT f() FROM t');

sub redefine_f
{
	return $admin->query(
		"CREATE OR REPLACE FUNCTION f() RETURNS int IMMUTABLE RETURN $_[0]");
}

# Run $changes while the session cannot read its messages.
sub unseen
{
	my ($changes) = @_;

	stall($session, $admin);
	$changes->();
	return resume($session, $admin);
}

subtest 'the setting' => sub {
	for ([ 64, qr/128 \.\. 1048576/ ], [ 1000, qr/must be a power of two/ ])
	{
		my ($value, $error) = @$_;
		$admin->attempt("ALTER SYSTEM SET sinval_queue_size = $value");
		like($admin->output, $error, "$value is refused");
	}
};

subtest 'DDL in the same database' => sub {
	$session->query('EXECUTE plan');
	unseen(sub { redefine_f(1) });
	is($session->query('EXECUTE plan'), 1, 'a cached plan follows it');
	is(resets($session), 0, 'without a reset');

	$session->query(q{TABLE t; SELECT to_regclass('fresh')});
	unseen(
		sub {
			redefine_f(2);
			$admin->query(
				'ALTER TABLE t ADD b int DEFAULT 7; CREATE TABLE fresh ()');
			flood_tables($admin);
		});
	is( $session->query(q{EXECUTE plan; TABLE t; SELECT to_regclass('fresh')}),
		"2\n1|7\nfresh",
		'a lapped session sees the new function, column and table');
	is(resets($session), 1, 'after one reset');
};

subtest 'a flood in another database, by an ordinary role' => sub {
	$session->query('EXECUTE plan');
	unseen(sub { redefine_f(3); flood_tables($tenant) });
	is($session->query('EXECUTE plan'), 3, 'an unread message survives it');
	is(resets($session), 0, 'it causes no reset');
};

subtest 'shared catalogs changed from another database' => sub {
	my $is_member =
	  q{SELECT pg_has_role('regress_tenant', 'regress_group', 'MEMBER')};

	is($session->query($is_member), 'f', 'a membership is cached');
	unseen(sub { $neighbour->query('GRANT regress_group TO regress_tenant') });
	is($session->query($is_member), 't', 'a grant arrives');
	is(resets($session), 0, 'without a reset');

	unseen(
		sub {
			$neighbour->query('REVOKE regress_group FROM regress_tenant');
			flood_roles($neighbour);
		});
	is($session->query($is_member), 'f', 'a lapped session sees a revoke');
	is(resets($session), 1, 'after one reset');

	my $filenode = q{SELECT pg_relation_filenode('pg_authid')};
	my $before = $session->query($filenode);
	unseen(sub { $neighbour->query('VACUUM FULL pg_authid') });
	isnt($session->query($filenode), $before, 'the relation map follows');
};

# REPEATABLE READ keeps the catalog snapshot from one statement to the next,
# and only pg_shdepend tells DROP ROLE about another database's tables.
for my $fate ('delivered', 'lost')
{
	subtest "a shared snapshot message that is $fate" => sub {
		my $try_drop = 'SAVEPOINT s; DROP ROLE regress_owner; ROLLBACK TO s';

		$admin->query('CREATE ROLE regress_owner');
		$session->query($_)
		  for 'BEGIN ISOLATION LEVEL REPEATABLE READ', $try_drop,
		  q{SELECT 'regress_owner'::regrole};
		unseen(
			sub {
				$neighbour->query(
					'CREATE TABLE owned (); ALTER TABLE owned OWNER TO regress_owner'
				);
				flood_tables($tenant) if $fate eq 'lost';
			});
		is($session->attempt('DROP ROLE regress_owner'),
			'2BP01', 'the new dependency is seen');
		is(resets($session), 0, 'without a reset');
		$session->query('ROLLBACK');
		$neighbour->query('DROP TABLE owned; DROP ROLE regress_owner');
	};
}

sub has_open
{
	my ($path) = @_;

	for my $descriptor (glob('/proc/' . $session->pid . '/fd/*'))
	{
		my $target = readlink $descriptor;
		return 1 if defined $target && $target =~ m{/\Q$path\E\b};
	}
	return 0;
}

for my $fate ('delivered', 'lost')
{
	subtest "an smgr message that is $fate" => sub {
		plan skip_all => 'needs /proc to list open files'
		  unless -r '/proc/' . $session->pid . '/fd';

		# Evicting the neighbour's dirty buffer opens its file.
		my $path = $tenant->query(
			q{CREATE TABLE dirty (a int); INSERT INTO dirty VALUES (1);
			  SELECT pg_relation_filepath('dirty')});
		$session->query(
			q{BEGIN; INSERT INTO filler
			  SELECT n, repeat('x', 800) FROM generate_series(1, 1500) n});
		ok(has_open($path), "the session has another database's file open");
		unseen(
			sub {
				$tenant->query('DROP TABLE dirty');
				flood_tables($tenant) if $fate eq 'lost';
			});
		$session->query('LOCK t');
		ok(!has_open($path), 'it closes the dropped file');
		is(resets($session), 0, 'without a reset');
		$session->query('ROLLBACK');
	};
}

done_testing();
