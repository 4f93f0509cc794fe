# Names, texts and privileges in the live views, without preloading.
use strict;
use warnings FATAL => 'all';

use Encode qw(decode);
use List::Util qw(max);
use LiveViews qw(start_node session waiter release);
use Test::More;

my $node = start_node('names', 'compute_query_id = on');
$node->safe_psql('template1', 'CREATE TABLE cloned (id int)');
my $monitor = session(
	$node, q{
	CREATE TABLE orders (id int PRIMARY KEY); GRANT ALL ON orders TO PUBLIC;
	CREATE DATABASE one; CREATE DATABASE two;
	CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1';
	CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII';
	CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE plain LOGIN;
	CREATE ROLE deputy LOGIN IN ROLE alice; CREATE ROLE watcher LOGIN IN ROLE pg_monitor});

subtest 'a database cloned from the same template' => sub {
	my $here =
	  session($node, 'CREATE EXTENSION pg_contention', db => 'one');
	my $there = session(
		$node,
		'CREATE EXTENSION pg_contention; ALTER TABLE cloned RENAME TO theirs; BEGIN; LOCK theirs',
		db => 'two');
	my $reader = waiter($monitor, 'TABLE theirs', db => 'two');

	is( $here->query(
			"SELECT datname, relid::regclass, object IS NULL FROM contention.lock_waits"
		),
		'two|cloned|t',
		'regclass gives the wrong name, and we give none');
	is($there->query('SELECT object FROM contention.lock_waits'),
		'public.theirs', 'in its own database it has one');
	release($monitor, $reader, $there);
};

# The text after "--" in a waiting statement of $db, as $viewer sees it.
sub seen_comment
{
	my ($viewer, $db, $comment) = @_;
	my $holder = session($node, 'SELECT pg_advisory_lock(1)', db => $db);
	my $blocked =
	  waiter($monitor, "SELECT pg_advisory_lock(1) --$comment\n", db => $db);
	my $seen = $viewer->query(
		q{SELECT rtrim(split_part(query, '--', 2), E'\n;') FROM contention.lock_waits, contention.lock_tree
		  WHERE depth = 1});

	release($monitor, $blocked, $holder);
	return $seen;
}

subtest 'encodings' => sub {
	my $latin =
	  session($node, 'CREATE EXTENSION pg_contention', db => 'latin');

	is(seen_comment($monitor, 'latin', "caf\xe9 \xfcber"),
		"caf\xc3\xa9 \xc3\xbcber", 'LATIN1 is converted to UTF8');
	is(seen_comment($latin, 'postgres', "\xc3\xa9\xe2\x82\xac\xc3\xa9!"),
		"\xe9?\xe9!", 'a character that LATIN1 lacks is marked');
	is(seen_comment($monitor, 'bytes', "a\xffb\xc3\xa9"),
		"a?b\xc3\xa9", 'so are invalid bytes');
	for my $pad ('', 'x', 'xx')
	{
		like(
			seen_comment($monitor, 'postgres', $pad . "\xe2\x82\xac" x 400),
			qr/^$pad(?:\xe2\x82\xac){300,399}$/,
			'a long query is cut between characters');
	}
};

subtest 'the tree fits 120 columns' => sub {
	my $noise = "/* \e[2J\t\r\n" . "\xe6\x97\xa5" x 100 . ' */';
	my @chain = session($node, "BEGIN; SELECT $noise pg_advisory_lock(0)");

	push @chain,
	  waiter($monitor,
		"SELECT $noise pg_advisory_lock($_), pg_advisory_lock($_ - 1)")
	  for 1 .. 8;
	my $screen = decode(
		'UTF-8',
		$node->safe_psql(
			'postgres',
			"\\pset format aligned\n\\pset tuples_only off\nTABLE contention.lock_tree"
		));
	my @lines = split /\n/, $screen;

	is(scalar(grep { /SELECT .*\.\.\./ } @lines), 9, 'one line a session');
	unlike($screen, qr/\\|\+$/m, 'no control character is left');
	cmp_ok(max(map { length($_) + tr/\x{65e5}// } @lines),
		'<=', 120, 'wide characters count double');
	release($monitor, @chain);
};

subtest 'locked catalogs' => sub {
	my $plain = session($node, 'SELECT', user => 'plain');
	my $holder = session($node, 'BEGIN; LOCK orders', user => 'alice');
	my $sql = q{SELECT usename, datname, object FROM contention.lock_waits
				WHERE locktype = 'relation' AND application_name = 'reader';
				SELECT count(*) > 1 FROM contention.lock_tree};
	my %expected = (
		pg_authid => '|postgres|public.orders',
		pg_auth_members => 'bob|postgres|public.orders',
		pg_database => 'bob||public.orders',
		pg_namespace => 'bob|postgres|',
		pg_class => '||',
		pg_attribute => '||');

	# They have run it before, but never with a row to show.
	$_->query($sql) for $monitor, $plain;
	my $reader = waiter(
		$holder,
		'SET application_name = reader; TABLE orders',
		user => 'bob');

	for my $catalog (sort keys %expected)
	{
		my $locker = session($node, "BEGIN; LOCK $catalog");

		is($_->query($sql), "$expected{$catalog}\nt", "with $catalog locked")
		  for $monitor, $plain;
		$locker->query('ROLLBACK');
	}
	release($monitor, $reader, $holder);
};

subtest 'privileges' => sub {
	my $holder =
	  session($node, 'BEGIN; LOCK orders /* secret */ IN ROW EXCLUSIVE MODE',
		user => 'alice');
	my $blocked =
	  waiter($monitor, 'BEGIN; LOCK /* secret */ orders', user => 'bob');
	my $sql = q{
		SELECT num_nonnulls(query, queryid),
			   num_nonnulls(blocker_query, blocker_kind, blocker_state, blocker_xact_start),
			   usename, object, blocker_userid::regrole, blocker_mode
		FROM contention.lock_waits;
		SELECT tree ~ 'secret', state, advice FROM contention.lock_tree};
	my $open = 'bob|public.orders|alice|RowExclusiveLock';
	my $root = 't|idle in transaction|terminate';
	my %expected = (
		watcher => "2|4|$open\n$root\nt|waiting|",
		alice => "0|4|$open\n$root\nf|waiting|",
		deputy => "0|4|$open\n$root\nf|waiting|",
		bob => "2|0|$open\nf||\nt|waiting|",
		plain => "0|0|$open\nf||\nf|waiting|");

	$monitor->settle('SELECT advice FROM contention.lock_tree WHERE depth = 0', 'terminate');
	is(session($node, $sql, user => $_)->output,
		$expected{$_}, "what $_ sees")
	  for sort keys %expected;
	release($monitor, $blocked, $holder);

	# Only progress reporting, which core masks, ties this wait to a table.
	$holder = session($node, 'BEGIN; INSERT INTO orders VALUES (1)');
	$blocked = waiter($monitor, 'CREATE INDEX CONCURRENTLY ON orders (id)');
	$sql = q{SELECT locktype, num_nonnulls(relid, object), blocker_queryid IS NULL
			 FROM contention.lock_waits};
	is($monitor->query($sql), 'virtualxid|2|f', "an index build's table");
	is(session($node, $sql, user => 'plain')->output,
		'virtualxid|0|t', 'is hidden from others');
	release($monitor, $blocked, $holder);

	is( session(
			$node,
			q{SELECT count(*) FROM contention.spins_per_delay
			  WHERE pid <> pg_backend_pid() AND num_nonnulls(backend_type, collisions, delays) > 0},
			user => 'bob')->output,
		0,
		"as is the type of others' processes");
};

subtest 'spins_per_delay' => sub {
	my $sql =
	  'SELECT spins_per_delay, collisions FROM contention.spins_per_delay WHERE pid = pg_backend_pid()';

	plan skip_all => 'a patched server publishes the value'
	  if $monitor->query($sql) !~ /\|$/;

	# Stock raises it with every buffer header lock, up to its ceiling.
	is($monitor->query("CREATE TABLE spun AS SELECT generate_series(1, 9999); $sql"),
		'1000|', 'the private value is recovered exactly');
};

$node->stop;
done_testing();
