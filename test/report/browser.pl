# The report in Chromium: markup in names stays text, nothing is fetched, the page
# fits a phone, and it prints.

use strict;
use warnings FATAL => 'all';

use File::Spec;
use IPC::Run;
use JSON::PP;
use PostgreSQL::Test::Utils;
use ReportStage;
use StatsNode;
use Test::More;

my ($chromium) = grep { -x } map { "$_/chromium" } File::Spec->path;
plan skip_all => 'chromium is not on the PATH' unless $chromium;

my $stats = StatsNode->new('browser', 'pg_contention.keep_constants = on');
my $folder = File::Spec->rel2abs($stats->node->basedir);
my $page = $stats->query('SELECT report(' . ReportStage::stage($stats) . ')');
$stats->node->stop;

sub browse
{
	my ($file, @options) = @_;
	my ($output, $errors);

	IPC::Run::run(
		[
			$chromium, qw(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
			  --disable-component-update --disable-sync), "--user-data-dir=$folder/profile-$file",
			@options, "file://$folder/$file"
		],
		'>' => \$output,
		'2>' => \$errors,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default)) or die "chromium failed: $errors";
	return $output;
}

# The report has no script, so a page around it does the measuring.  The report's
# own policy against scripts is taken out, or it would hide a fault in the escaping.
my $unguarded = $page =~ s/<meta http-equiv[^>]*>//r =~ s/&/&amp;/gr =~ s/"/&quot;/gr;
append_to_file(
	"$folder/frames.html", qq{<!DOCTYPE html><meta charset="utf-8">
<iframe width="1100" srcdoc="$unguarded"></iframe><iframe width="360" srcdoc="$unguarded"></iframe>} . <<'END');
<script>
onload = () => {
	const facts = [...document.querySelectorAll('iframe')].map(({contentDocument: page}) => {
		const boxes = selector => [...page.querySelectorAll(selector)].map(e => e.getBoundingClientRect()).filter(b => b.width);
		const times = boxes('.chart text[class]');

		return {
			headline: page.querySelector('h1').textContent,
			statements: [...page.querySelectorAll('code')].map(e => e.textContent).join('\n'),
			foreign: page.querySelectorAll('script, iframe, link, [src], [href]:not([href^="#"]), code *, bdi *').length,
			overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
			tallest_bar: Math.max(0, ...boxes('rect.lock').map(b => b.height)),
			times: times.length,
			overlaps: times.filter((b, i) => i > 0 && b.left < times[i - 1].right).length,
		};
	});
	document.body.textContent = 'FACTS ' + encodeURIComponent(JSON.stringify(facts));
};
</script>
END

my ($facts) = browse('frames.html', '--dump-dom') =~ /<body>FACTS ([^<]*)/;
my %frames;
@frames{qw(wide narrow)} = @{ decode_json($facts =~ s/%(..)/chr hex $1/ger) };
for my $name (sort keys %frames)
{
	my $frame = $frames{$name};

	like($frame->{headline}, qr/\A\Q$ReportStage::APPLICATION\E kept.*\Q$ReportStage::TABLE\E/,
		"$name: names read as they were given");
	like($frame->{statements}, qr/\Q$ReportStage::CONSTANT\E/, "$name: so do statements");
	is($frame->{foreign}, 0, "$name: nothing runs or is fetched");
	is($frame->{overflow}, 0, "$name: the page needs no scrolling sideways");
	cmp_ok($frame->{tallest_bar}, '>', 50, "$name: the chart shows the lock waits");
	ok($frame->{times} > 0 && $frame->{overlaps} == 0, "$name: its times can be read");
}

append_to_file("$folder/report.html", $page);
browse('report.html', "--print-to-pdf=$folder/report.pdf");
my $sheets = () = slurp_file("$folder/report.pdf") =~ m{/Type /Page\b}g;
ok($sheets >= 1 && $sheets <= 4, 'it prints on a few sheets') or diag "$sheets sheets";

done_testing();
