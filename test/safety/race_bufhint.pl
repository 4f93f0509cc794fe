# Change a buffer's page while a reader that has followed a hint is about to pin it.
use strict;
use warnings FATAL => 'all';

use LockSession;
use SafetyNodes qw(new_node log_is_clean);
use Test::More;

my $BEFORE_PIN = 'buffer-hint-before-pin';
my $WRONG_PAGE = 'buffer-hint-wrong-page';

# No background process may pin a buffer, or take one from the free list.
my $node = new_node('bufhint');
$node->append_conf(
	'postgresql.conf', q{
shared_preload_libraries = 'pg_contention'
autovacuum = off
bgwriter_lru_maxpages = 0
checkpoint_timeout = 1h
io_method = sync
max_parallel_workers_per_gather = 0
});
$node->start;

my ($admin, $reader, $writer) = map { LockSession->new($node) } 1 .. 3;
$admin->query(
	q{CREATE EXTENSION injection_points; CREATE EXTENSION pg_contention; CREATE EXTENSION buffer_probe;
	  CREATE TABLE wanted AS SELECT 1 AS n; CREATE TABLE other (n int);
	  CREATE TABLE pages (n int, padding char(500)) WITH (fillfactor = 10);
	  INSERT INTO pages SELECT n, '' FROM generate_series(1, 20) n});
$reader->query('SELECT injection_points_set_local(); TABLE wanted');

sub buffer_of { return $admin->query("SELECT $_[1] FROM probe_buffer('$_[0]')"); }

sub wait_event_becomes
{
	my ($session, $event) = @_;
	my $seen;

	LockSession::wait_until(
		$event,
		sub {
			$seen = $admin->query('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session->pid);
			return $seen eq $event || $session->poll(0.002);
		});
	return $seen eq $event;
}

sub release { return $admin->query("SELECT injection_points_detach('$_[0]'), injection_points_wakeup('$_[0]')"); }

# Return with the reader about to pin the buffer of "wanted", and with the page of "other" in no buffer.
sub stop_reader
{
	my ($action_at_wrong_page) = @_;

	$admin->query(
		q{TRUNCATE other; INSERT INTO other VALUES (-1), (-2); TABLE wanted;
		  SELECT probe_free_buffer('other')});
	$reader->query("SELECT injection_points_attach('$BEFORE_PIN', 'wait'), "
		  . "injection_points_attach('$WRONG_PAGE', '$action_at_wrong_page')");
	$reader->submit('TABLE wanted');
	wait_event_becomes($reader, $BEFORE_PIN) or die 'the reader did not stop';
	return;
}

sub replace_page
{
	my ($old, $new) = @_;
	my $buffer = buffer_of($old, 'buffer');

	$admin->query("SELECT probe_free_buffer('$old'), probe_read_page('$new')");
	buffer_of($new, 'buffer') == $buffer or die "$new did not get the buffer of $old";
	return;
}

sub pin_wrong_page
{
	stop_reader('wait');
	replace_page('wanted', 'other');
	release($BEFORE_PIN);
	ok(wait_event_becomes($reader, $WRONG_PAGE), 'the reader notices that it has pinned another page');
	return;
}

sub reader_gets
{
	my ($row) = @_;

	$reader->finish;
	return is($reader->output, $row, 'the reader gets its own row');
}

subtest 'usage counts' => sub {
	for my $setting (qw(on off))
	{
		$admin->query("SET buffer_lookup_hints = $setting; TABLE wanted; SELECT probe_free_buffer('wanted')");
		my @counts = map {
			$admin->query("SELECT probe_read_page('wanted', $_)");
			buffer_of('wanted', 'usage_count')
		} qw(true true false true false false false false);
		is("@counts", '1 1 2 2 3 4 5 5', "rise to 5, but only to 1 in a ring, with hints $setting");
	}
	$admin->query('RESET buffer_lookup_hints');
};

subtest 'a buffer that has been emptied is not pinned' => sub {
	stop_reader('error');

	# In one statement, so that no catalog page is read into the buffer.
	$admin->query("SELECT injection_points_detach('$BEFORE_PIN'), injection_points_wakeup('$BEFORE_PIN') "
		  . "WHERE probe_free_buffer('wanted')");
	reader_gets(1);
	$admin->query("SELECT injection_points_detach('$WRONG_PAGE')");
};

subtest 'a page that has left its buffer and come back' => sub {
	stop_reader('error');
	replace_page('wanted', 'other');
	$admin->query("SELECT probe_free_buffer('other'), probe_read_page('wanted')");
	release($BEFORE_PIN);
	reader_gets(1);
	$admin->query("SELECT injection_points_detach('$WRONG_PAGE')");
};

# Leave the rows of "other" in the buffer that the next read will take.
my $SPOIL = q{TABLE wanted; TABLE other; SELECT probe_free_buffer('wanted'), probe_free_buffer('other')};

subtest 'a buffer that has the tag but not yet the page' => sub {
	$admin->query("$SPOIL; SELECT probe_abandon_read('wanted')");
	is($reader->query('TABLE wanted'), 1, 'is read in by another backend');
	$admin->query($SPOIL);
	is($admin->query("SELECT probe_overtake_read('wanted', 'pages')"), 1, 'and by the one that has it pinned');
};

subtest 'an eviction beside a pin on the wrong page' => sub {
	pin_wrong_page();
	is($admin->query("SELECT probe_free_buffer('other')"), 'f', 'is refused');
	release($WRONG_PAGE);
	reader_gets(1);
	is(buffer_of('other', 'pins'), 0, 'and leaves no pin');
};

subtest 'a cleanup lock beside a pin on the wrong page' => sub {
	pin_wrong_page();
	is($writer->attempt('VACUUM other'), 'ok', 'is done without by a vacuum that can');
	$writer->submit('VACUUM (FREEZE) other');
	ok(wait_event_becomes($writer, 'BufferPin'), 'is waited for by one that cannot');
	release($WRONG_PAGE);
	reader_gets(1);
	is($writer->finish, 'ok', 'and wakes that vacuum');
};

# The writer spins after its commit, so it shows no wait event.
subtest 'a TRUNCATE beside a pin on the wrong page' => sub {
	pin_wrong_page();
	my $file = "SELECT relfilenode FROM pg_class WHERE relname = 'other'";
	my $old = $admin->query($file);
	$writer->submit('TRUNCATE other');
	LockSession::wait_until('the commit', sub { $admin->query($file) != $old });
	ok(!$writer->poll(0.05), 'waits for the pin');
	release($WRONG_PAGE);
	reader_gets(1);
	is($writer->finish, 'ok', 'and the TRUNCATE ends');
};

# What a query of "pages" costs in mapping locks, and how many buffer hits it reports.
sub locks_and_hits
{
	my ($setting, $query) = @_;
	my $acquired = q{SELECT sum(shared_acquires) FROM contention.lwlock_stats WHERE name = 'BufferMapping'};
	my $before = $admin->query("SET buffer_lookup_hints = $setting; $acquired");
	my ($hits) = $admin->query("EXPLAIN (ANALYZE) $query") =~ /shared hit=(\d+)/;

	return ($admin->query("RESET buffer_lookup_hints; $acquired") - $before, $hits);
}

# Each row has a page.  Unlike a sequential scan, this uses no buffer ring.
sub fetch_pages
{
	my ($first, $count) = @_;

	return "SELECT sum((SELECT n FROM pages WHERE ctid = format('(%s,1)', $first + block)::tid)) "
	  . "FROM generate_series(0, $count - 1) block";
}

$admin->query(q{INSERT INTO pages SELECT n, '' FROM generate_series(21, 8000) n});

# Of 2,048 buffers, the catalogs need about 100.
for my $evictor (qw(on off))
{
	subtest "pages that fill the pool, after evictions with hints $evictor" => sub {
		my $query = fetch_pages(0, 1900);

		# With hints off, each round leaves a pool's worth of stale hints.
		$admin->query(fetch_pages($_, 2000) . "; SET buffer_lookup_hints = $evictor; "
			  . fetch_pages(6000, 2000) . '; RESET buffer_lookup_hints')
		  for 0, 2000, 4000;
		locks_and_hits('on', $query) for 1 .. 8;

		my ($locks, $hits) = locks_and_hits('on', $query);
		my ($locks_without, $hits_without) = locks_and_hits('off', $query);
		cmp_ok($locks, '<', 1900 / 50, 'are found without a mapping lock');
		cmp_ok($locks_without, '>=', 1900, 'unless the setting is off');
		is("$hits $hits_without", '1900 1900', 'and count as hits either way');
	};
}

$node->stop;
log_is_clean($node);
done_testing();
