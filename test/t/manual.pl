# The reference agrees with the catalog, and the guide's queries find staged incidents.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;

my $stats = StatsNode->new('manual', 'shared_buffers = 16MB');
my $node = $stats->node;
my $reference = slurp_file('docs/views.md');
my @views = split /\n/,
  $stats->query(
	"SELECT relname FROM pg_class WHERE relnamespace = 'contention'::regnamespace ORDER BY 1"
  );

sub sql_blocks { return $_[0] =~ /^```sql\n(.*?)^```$/msg; }

my ($prose, $tables) =
  split /^<!-- tools\/generate\/update-reference.*\n/m, $reference;
my $catalog =
  $node->safe_psql('postgres', slurp_file('tools/lib/reference.sql'));
is_deeply(
	[ split /\n/, $tables ],
	[ split /\n/, $catalog ],
	'docs/views.md is what tools/generate/update-reference would write');
unlike($catalog, qr/NO COMMENT/, 'every object has a comment');
is_deeply([ sort $prose =~ /^\| \[(\w+)\]\(#\1\)/mg ],
	\@views, 'the overview lists every view');

# A statement that timed out, and one that waited for a row.
$stats->query(
	q{CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE plain LOGIN;
	  CREATE TABLE orders (id int); CREATE TABLE counter AS SELECT 1 AS n});
my ($idle, $ddl, $reader) = map { $stats->session } 1 .. 3;
$idle->query("SET application_name = 'report'; BEGIN; LOCK orders");
is($ddl->attempt('SET lock_timeout = 1; TRUNCATE orders; RESET lock_timeout'),
	'55P03', 'a lock timeout is staged');
$idle->query('COMMIT');
$stats->stage(
	$idle, 'UPDATE counter SET n = 0',
	$reader, 'UPDATE counter SET n = n + 1', 30);

# A queue that stays.
$idle->query('BEGIN; SELECT count(*) FROM orders');
$stats->block($ddl, 'ALTER TABLE orders ADD note text');
$stats->block($reader, 'TABLE orders', 1000);

$stats->settle(
	"SELECT pg_sleep(0.1), count(*) FROM diagnose() WHERE finding IN ('idle transaction', 'DDL queue')", '|2');
$stats->settle("SELECT pg_sleep(0.1), count(*) FROM waits() WHERE outcome = 'unfinished'", '|2');

my $idle_pid = $idle->pid;
my %expected = (
	'Sessions hang now' => [
		qr/^$idle_pid\|report\|.*SELECT count.*pg_cancel_backend/,
		qr/idle in transaction.*terminate.*ALTER/s
	],
	'One statement hangs now' => [qr/public\.orders.*holds.*queued_ahead/s],
	'It is slow, and you do not know why' =>
	  [qr/^idle transaction\|pid $idle_pid\|/m],
	'It stalled last night' => [
		qr/^report\|SELECT count.*\|postgres\|public\.orders\|/m,
		qr/\(not recorded\)/,
		qr/idle in transaction.*ALTER/s,
		qr/\|ALTER TABLE.*\|public\.orders\|unfinished\|1\|/,
		qr/^idle transaction\|pid $idle_pid\|/m
	],
	'Deadlocks and lock timeouts' => [
		qr/\A\z/,
		$stats->exact ? qr/\|lock_timeout\|public\.orders\|TRUNCATE/ : qr/\A(?:.*\|lock_timeout\|.*)?\z/
	],
	'More clients, no more throughput' =>
	  [ qr/^postgres\|public\.counter\|/m, qr/UPDATE counter SET n = n \+/ ],
	'Many sessions wait for an LWLock' =>
	  [ $stats->exact ? qr/^\w+\|\d*\|\d+\|\d+$/m : qr/\A(?:\w+\|\|.*\n?)*\z/ ],
	'Quick statements are sometimes slow, and wait for nothing' =>
	  [ $stats->exact ? qr/\A\d*\|.*\|[1-9]\d*\|\d+$/m : qr/\A\d*\|.*\|\|$/m ]);

my $watcher = $stats->session_as('watcher');
my (undef, %sections) = split /^## (.*)\n/m, slurp_file('docs/incidents.md');
is_deeply(
	[ sort keys %sections ],
	[ sort keys %expected ],
	'each section of docs/incidents.md has an expectation');
for my $title (sort keys %sections)
{
	like($watcher->query($_), shift @{ $expected{$title} }, $title)
	  for sql_blocks($sections{$title});
}

my $plain = $stats->session_as('plain');
for my $view (@views)
{
	my ($key) = $tables =~ /^### $view\n\n.*[Kk]ey: (.*)\.$/m;
	my $group = $view eq 'info' ? '()' : $key // 'no_documented_key';

	is( $watcher->query(
			"SELECT count(*) FROM contention.$view GROUP BY $group HAVING count(*) > 1"
		),
		'',
		"$view has its documented key");
	is($plain->attempt("TABLE contention.$view"),
		'ok', "any role may read $view");
}

is($watcher->attempt('SELECT contention.reset()'),
	'42501', 'pg_monitor may not reset');
$stats->query($_) for sql_blocks($prose);
is($watcher->attempt('SELECT contention.reset()'),
	'ok', "until the reference's GRANT");

$idle->query('COMMIT');
$_->finish for $ddl, $reader;
$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', "''");
$node->restart;
$stats->reconnect;
for my $view (@views)
{
	my ($needs) = $prose =~ /^\| \[$view\].*\| (yes|no) \|$/m;

	is( $stats->session->attempt("TABLE contention.$view"),
		$needs eq 'yes' ? '55000' : 'ok',
		"$view needs preloading: $needs");
}

done_testing();
