# An apply worker notices each change to its tables, although it filters the
# invalidation messages.  Every change comes twice, since the first takes its
# table out of the filter.
use strict;
use warnings FATAL => 'all';

use LockSession;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('apply');
$node->init(allows_streaming => 'logical');
$node->start;
$node->safe_psql('postgres', 'CREATE DATABASE copy STRATEGY file_copy');
my $publisher = LockSession->new($node);
my $subscriber = LockSession->new($node, 'copy');
my $connection = $node->connstr('postgres');

$publisher->query($_)
  for 'CREATE TABLE plain (a int); CREATE TABLE parted (a int)',
  'CREATE PUBLICATION everything FOR ALL TABLES',
  q{SELECT pg_create_logical_replication_slot('copy', 'pgoutput')};
$subscriber->query($_)
  for 'CREATE TABLE plain (a int)',
  'CREATE TABLE parted (a int, k int DEFAULT 0) PARTITION BY LIST (k)',
  'CREATE TABLE part PARTITION OF parted DEFAULT',
  "CREATE SUBSCRIPTION copy CONNECTION \$\$$connection\$\$ PUBLICATION everything"
  . ' WITH (create_slot = false, copy_data = false)';

# Move the column to a new place, where a stale map of columns would not put its value.
my $value = 0;

sub follows_a_moved_column
{
	my ($table, $what) = @_;

	$value++;
	$subscriber->query("TRUNCATE $table; ALTER TABLE $table DROP a, ADD a int");
	$publisher->query("INSERT INTO $table VALUES ($value)");
	$subscriber->settle("SELECT count(*) FROM $table", 1);
	return is($subscriber->query("SELECT a FROM $table"), $value, $what);
}

follows_a_moved_column('plain', "a table, change $_") for 1 .. 3;
follows_a_moved_column('parted', "a partition, change $_") for 1 .. 3;

# The worker then has an entry for each of the publisher's old tables too.
for my $round (1 .. 4)
{
	$publisher->query('DROP TABLE plain; CREATE TABLE plain (a int)');
	follows_a_moved_column('plain', "a table recreated $round times, change $_")
	  for 1 .. 2;
}

unlike(
	PostgreSQL::Test::Utils::slurp_file($node->logfile),
	qr/ERROR|TRAP/,
	'the worker never failed');

done_testing();
