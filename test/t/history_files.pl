# The history's files: the released format, damage, age, space and a disk in trouble.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use File::Copy;
use HistoryFile;
use PostgreSQL::Test::Utils;
use StatsNode;
use Test::More;

my $SAMPLE_FRAME = 3;
my $NEVER_ENOUGH = '1999999999MB';

my $stats = StatsNode->new('files', "timezone = 'UTC'");
my $node = $stats->node;
my $folder = HistoryFile::folder($node);
my ($fixture_path) = glob 'test/fixtures/history-1/*.history';
my $fixture = HistoryFile->load($fixture_path);
my $serial = 0;

sub set
{
	my %settings = @_;

	$stats->query("ALTER SYSTEM SET pg_contention.$_ = '$settings{$_}'")
	  for keys %settings;
	$stats->query('SELECT pg_reload_conf()');
	$stats->settle(
		"SELECT count(*) FROM pg_settings WHERE name = 'pg_contention.$_' AND source = 'configuration file'
		 AND current_setting(name) = '$settings{$_}'", 1) for keys %settings;
	return;
}

# A function's rows for the hour of a file, and any warning
sub in_file
{
	my ($path, $columns, $function, $rest) = @_;
	my ($day, $hour) = basename($path) =~ /^(\d+)T(\d+)/;
	my $start = "timestamptz '$day $hour:00'";

	return $stats->query(
		"SELECT $columns FROM $function($start + '1 s', $start + '58 min') "
		  . ($rest // ''));
}

sub log_lines { return scalar(() = slurp_file($node->logfile) =~ /$_[0]/g); }

$stats->expect('SELECT history_since <= now(), history_bytes > 0, history_note FROM info',
	't|t|', 'info has no note while all is well');

# While the disk counts as full, the writer also leaves the files below alone.
set(min_free_disk => $NEVER_ENOUGH, retention => '24000d');
$stats->expect(
	"SELECT history_note ~ 'nearly full', history_lost_samples > 0 FROM info",
	't|t', 'a nearly full disk stops the writing');

copy($fixture_path, $folder) or die "$fixture_path: $!";
my $when = $fixture->{first_time} / 1e6 + 946684800;
my $period = "to_timestamp($when), to_timestamp($when + 60)";
$stats->query('SELECT pg_reload_conf()');
is( $stats->query(slurp_file('test/fixtures/history-1/read.sql') =~ s/:period/$period/gr) . "\n",
	slurp_file('test/fixtures/history-1/read.out'),
	'a file of format 1 is read as when it was written');
unlink "$folder/" . basename($fixture_path);

# Ten minutes of the fixture's last sample
my $sample = (grep { $_->{length} > 50 } $fixture->frames_of_kind($SAMPLE_FRAME))[-1];
my @texts = map { $fixture->frames_of_kind($_) } 1, 2;
my @samples = map { +{ %$sample, time => $fixture->{first_time} + $_ * 1000000 } } 1 .. 600;
my @rows = grep { $_->{kind} > $SAMPLE_FRAME } @{ $fixture->{frames} };
my $count = 'count(DISTINCT sample_time)';
my $warning = qr/\AWARNING: .*is damaged or cut short/s;

my $path = $fixture->place($node, -3, ++$serial, frames => [ @texts, @samples ]);
my $whole = HistoryFile::read_bytes($path);
my $frame_size = 21 + $sample->{length};
is(in_file($path, $count, 'activity'), 600, 'a whole file gives no warning');

my %damage = (
	'a byte changed' => [ 599, sub { substr($_, -300 * $frame_size + 30, 1) ^= "\x01" } ],
	'a length changed' => [ 599, sub { substr($_, -300 * $frame_size + 8, 1) = "\xFF" } ],
	'three frames zeroed' =>
	  [ 597, sub { substr($_, -300 * $frame_size, 3 * $frame_size) = "\0" x (3 * $frame_size) } ],
	'its header zeroed' => [ 600, sub { substr($_, 0, 32) = "\0" x 32 } ],
	'a cut within a frame' => [ 599, sub { substr($_, -3) = '' } ],
	'a cut between frames' => [ 598, sub { substr($_, -2 * $frame_size) = '' } ],
	'nothing left' => [ 0, sub { $_ = '' } ]);
for my $name (sort keys %damage)
{
	my ($left, $spoil) = @{ $damage{$name} };
	local $_ = $whole;

	$spoil->();
	HistoryFile::write_bytes($path, $_);
	like(in_file($path, $count, 'activity'), qr/$warning.*\n$left\z/s,
		"a file with $name loses only that part, and says so");
}
is($stats->query('SELECT history_damaged_files FROM info'), 1, 'info counts it');

# Frames that pass their checksums, but hold nonsense
srand 1;
my @nonsense = map {
	my %frame = %$_;
	substr($frame{payload}, rand $frame{length}, 1) = chr rand 256 for 1 .. 2;
	\%frame;
} (@rows, $sample) x 20;
$fixture->place($node, -3, $serial, frames => [ @texts, @nonsense ]);
my $survivor = $stats->session;
isnt($survivor->attempt("SELECT count(*) FROM contention.$_(now() - interval '5 h')"),
	'lost', "nonsense does not crash $_")
  for qw(activity waits top_blockers past_deadlocks activity_summary diagnose);
unlink $path;

my $newer = $fixture->place($node, -200, ++$serial, version => 2);
my $newer_bytes = HistoryFile::read_bytes($newer);
like(in_file($newer, 'count(*)', 'waits'), qr/\AWARNING: .*newer release.*\n0\z/s,
	'a file from a newer release is not read');

my $old = $fixture->place($node, -48, ++$serial, frames => [ @texts, @samples, @rows ]);
my $expired = $fixture->place($node, -24 * 8, ++$serial);
my $totals = sub {
	return join ' ', in_file($old, 'sum(duration)::numeric(12)', 'activity'),
	  in_file($old, 'sum(repeats), sum(wait_time)::numeric(12), count(*) FILTER (WHERE wait_time >= 1000)', 'waits'),
	  in_file($old, 'sum(waits), sum(wait_time)::numeric(12)', 'top_blockers'),
	  in_file($old, 'count(*)', 'past_deadlocks');
};
my $totals_before = $totals->();

# After the clock has stepped back, the newest file is from the future.
my $future = $fixture->place($node, 2, int(time - 946684800 + 7200));
set(min_free_disk => -1, retention => '7d');
$stats->expect(
	"SELECT history_note ~ 'newer release', history_thinned_until < now() - interval '1 day' FROM info",
	't|t', 'the writing resumes');
is(log_lines('has stopped writing') . log_lines('has resumed writing'),
	'11', 'the log heard of it once');
ok(!-e $expired, 'a file is removed after the retention');
is(HistoryFile->load($old)->{thinning}, 1, 'and thinned after a day');
cmp_ok(in_file($old, $count, 'activity'), '<', 450, 'to fewer samples');
is($totals->(), $totals_before, 'with the same totals');

my ($holder, $waiter) = map { $stats->session } 1 .. 2;
$stats->stage($holder, 'SELECT pg_advisory_xact_lock(1)', $waiter, 'SELECT pg_advisory_xact_lock(1)', 15);
$stats->expect(
	"SELECT count(*), min(seq) >> 22 > $when - 946684800 FROM waits() WHERE object = 'advisory 1'",
	'1|t', 'a file from the future does not hide the present');
is(in_file($future, 'count(*)', 'past_deadlocks'), 2, 'and can be read');
unlink $future;

# Too many files: the oldest has an incident, and the others have only samples.
$fixture->place($node, -3 - $_ % 40, 100 + $_, frames => [ @texts, $sample ]) for 1 .. 64;
set(max_disk => '256kB');
$stats->expect('SELECT history_bytes <= 256 * 1024 FROM info', 't', 'max_disk is kept to');
is($totals->(), $totals_before, 'an old incident outlasts newer routine');

# One role uses up its share with statements that are all different.
$stats->query('CREATE ROLE flood LOGIN');
my $flood = $stats->session_as('flood');
$stats->stage($holder, 'SELECT pg_advisory_xact_lock(2)',
	$flood, 'SELECT pg_advisory_xact_lock(2)' . ', 1 AS filler' x (45 + $_), 12)
  for 1 .. 30;
$stats->stage($holder, 'SELECT pg_advisory_xact_lock(3)',
	$waiter, 'SELECT pg_advisory_xact_lock(3)' . ', 1 AS bystander' x 60, 12);
$stats->expect(
	q{SELECT usename = 'flood', sum(repeats), bool_and(query IS NOT NULL) FROM waits()
	  WHERE usename = 'flood' OR object = 'advisory 3' GROUP BY 1 ORDER BY 1},
	"f|1|t\nt|30|f",
	'a flood is only counted, and others keep their detail');
is($stats->query('SELECT history_lost_waits > 0 FROM info'), 't', 'info counts the loss');

chmod(oct 500, $folder) or die "$folder: $!";
$stats->expect("SELECT history_note ~ 'could not write' FROM info",
	't', 'an unwritable folder stops the writing');
chmod(oct 700, $folder) or die "$folder: $!";
$stats->query('SELECT pg_reload_conf()');
$stats->expect("SELECT history_note ~ 'could not write' FROM info", 'f', 'for as long as it lasts');

like($stats->query('SELECT forget()'), qr/WARNING: .*newer release/, 'forget() warns of the newer file');
set(retention => 0);
$stats->expect("SELECT history_note ~ 'retention is 0', history_bytes, history_since FROM info",
	't|0|', 'info says that there is no history');
is(join(' ', HistoryFile::paths($node)), $newer, 'at a retention of 0 only the newer file is left');
is(HistoryFile::read_bytes($newer), $newer_bytes, 'and it is as it was');
is($stats->query('SELECT count(*) >= 0 FROM diagnosis'), 't', 'diagnosis needs no file');

done_testing();
