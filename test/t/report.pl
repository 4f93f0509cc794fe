# The report and the chart in text: what they say, what they leave out, and who may read them.

use strict;
use warnings FATAL => 'all';

use HistoryFile;
use PostgreSQL::Test::Utils;
use ReportStage;
use StatsNode;
use Test::More;

my $stats = StatsNode->new('report',
	"timezone = 'UTC'\npg_contention.keep_constants = on");
my $node = $stats->node;
my $period = ReportStage::stage($stats);

$stats->query('CREATE ROLE watcher LOGIN IN ROLE pg_read_all_stats; CREATE ROLE plain LOGIN');
my $watcher = $stats->session_as('watcher');
$watcher->query("SET search_path = ''; SET client_min_messages = error; SET client_encoding = UTF8");

sub report { return $watcher->query("SELECT contention.report($_[0])"); }

# What a reader sees of some HTML
sub words
{
	my %entities = (lt => '<', gt => '>', amp => '&', quot => '"', nbsp => ' ');

	return $_[0] =~ s/<[^>]*>//gr =~ s/&(lt|gt|amp|quot|nbsp);/$entities{$1}/gr;
}

sub section { return words($_[0] =~ m{<h2[^>]*>\Q$_[1]\E</h2>(.*?)<(?:h2|footer)}s ? $1 : ''); }

my ($application, $table) = ($ReportStage::APPLICATION, qq{"$ReportStage::TABLE"});
my $page = report($period);
my $opening = words($page =~ m{(<h1>.*?</dl>)}s);

like($opening, qr/\A\Q$application kept up to 3 sessions waiting for public.$table\E/,
	'the headline has the culprit, the victims and the table');
like(
	$opening,
	qr/What happened.*When.*\d\d:\d\d:\d\d UTC.*Who caused it.*idle.*\QSELECT FROM $table\E.*ALTER TABLE.*What to change.*lock_timeout/s,
	'the DDL queue and its idle transaction are one story');
is_deeply(
	[ $page =~ m{<h2[^>]*>(.*?)</h2>}g ],
	[
		'Sessions by kind of wait', 'Other findings', 'Top blockers',
		'The worst lock trees', 'Deadlocks', 'What was not recorded'
	],
	'the sections are in order');
like($page, qr/<rect class="lock".*up to [34] waiting for a lock|up to [34] waiting for a lock.*<rect class="lock"/s,
	'the chart has the waiters');
like(section($page, 'Top blockers'),
	qr/When\Q$application as $ReportStage::ROLE in $ReportStage::DATABASE\E.* in 3 waits/s,
	'the first blocker is the root');
like(
	section($page, 'The worst lock trees'),
	qr/3 sessions waiting.*was idle in transaction.*unnamed application had waited.*2 sessions of <s>reader/s,
	'the tree folds its like waiters');
like(section($page, 'Deadlocks'), qr/Once.*whose statement failed.*LOCK "<left>".*LOCK "<right>"/s,
	'the deadlock has its victim first');

my %ours = map { $_ => 1 }
  qw(!DOCTYPE html head meta title style body header footer h1 h2 h3 p a b i bdi code span div article dl dt dd ul li
  table thead tbody tr th td figure figcaption svg defs pattern g rect line circle text);
is(join(' ', grep { !$ours{$_} } $page =~ m{</?([^\s>/]*)}g), '', 'no name or statement becomes a tag');
unlike($page, qr/[\x00-\x08]/, 'or a control character');
unlike($page, qr/pg_(terminate|cancel)_backend|\bpid \d/, 'no process is named or offered');
like(words($page), qr/\Q$ReportStage::CONSTANT\E.*shown with their constants/s,
	'constants are shown on request, with a warning');

$stats->query('ALTER SYSTEM SET pg_contention.keep_constants = off; SELECT pg_reload_conf()');
$watcher->settle('SHOW pg_contention.keep_constants', 'off');
unlike(report($period), qr/Ann/, 'and otherwise not, even if the files have them');

is( $watcher->query(
		qq{SELECT max(peak_lock_waiters) >= 3, bool_or(chart ~ '#{30}'), max(length(chart)) < 80,
		          (array_agg(chart))[1] ~ '# Lock'
		   FROM contention.activity_chart($period)}),
	't|t|t|t', 'the chart in text has a legend, and ten marks for each waiter');

# Silence must not pass for health.
my $empty = "'2001-01-01', '2001-01-02'";
like(words(report($empty)), qr/Nothing was recorded.*no samples for 24 h.*history begins/s,
	'a period without samples says so');
is( $watcher->query(
		"SELECT count(*) FROM contention.activity_chart($empty) WHERE chart = '(not recorded)'"),
	24, 'in text too');
like(words(report('')), qr/The record lacks (5\d|60) min/, 'as does the default hour, of a new server');

my $since = $stats->query("SELECT clock_timestamp() + interval '1 s'");
$stats->settle(
	"SELECT pg_sleep(0.1), count(*) > 0 FROM activity_summary('$since', 'infinity')", '|t');
like(report("'$since'"), qr/<h1>No notable waiting/, 'a quiet period has no finding');

is($watcher->attempt("SELECT contention.report($_), contention.activity_chart($_)"), 'ok', "a period may be $_")
  for "'-infinity', 'infinity'", 'now(), now()', "now() + '1 day', now() + '2 days'";
for my $function (qw(report activity_chart))
{
	is($watcher->attempt("SELECT contention.$function(now(), now() - interval '1 h')"),
		'22023', "$function refuses a period that runs backwards");
	is($stats->session_as('plain')->attempt("SELECT contention.$function()"),
		'42501', "$function refuses an ordinary role");
}

$watcher->query("SET timezone = '<A<Q>0'");
is(join(' ', report($period) =~ /A(?:<|&lt;)Q/g), 'A&lt;Q A&lt;Q A&lt;Q A&lt;Q', "a time zone's name stays text too");

$watcher->query('RESET timezone; SET client_encoding = WIN1251');
like(report($empty), qr/<meta charset="windows-1251">/, "the page declares the client's encoding");

$node->stop;
my ($path) = HistoryFile::paths($node);
my $bytes = HistoryFile::read_bytes($path);
substr($bytes, 60, 1) ^= "\xff";
HistoryFile::write_bytes($path, $bytes);
$node->start;
$watcher = $stats->session_as('watcher');
like(section(report(''), 'What was not recorded'), qr/Damaged files in the history: 1/,
	'the first report after damage says so');

done_testing();
