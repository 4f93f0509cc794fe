# The history keeps no constants unless asked to, and never a password.

use strict;
use warnings FATAL => 'all';

use StatsNode;
use Test::More;

my $stats = StatsNode->new('constants', 'escape_string_warning = off');
my ($holder, $waiter) = map { $stats->session } 1 .. 2;
my $key = 0;

# What the history has of a text.  It follows a statement that waits, and an
# error keeps it from being run.
sub kept
{
	my ($text) = @_;
	my $lock = 'SELECT pg_advisory_xact_lock(' . ++$key . ')';

	$stats->stage($holder, $lock, $waiter, "$lock, 1/(random()::int*0) \\; $text", 15);
	$stats->settle("SELECT count(*) FROM waits() WHERE object = 'advisory $key'", 1);
	return $stats->query("SELECT query FROM waits() WHERE object = 'advisory $key'")
	  =~ s/^.*? ; //sr =~ s/;$//r;
}

sub set
{
	my ($value) = @_;

	$stats->query("ALTER SYSTEM SET pg_contention.keep_constants = $value");
	$stats->node->restart;
	$stats->reconnect;
	($holder, $waiter) = map { $stats->session } 1 .. 2;
	return;
}

my @replaced = (
	q{SELECT 'it''s', E'a\'b', 1.5e-3, .5, B'01', X'FF', U&'d\0061t' FROM t1} =>
	  q{SELECT $4, $5, $6, $7, $8, $9, $10 FROM t1},
	q{SELECT $a$ x $$ 'y $a$, $$z$$, "it's", a$1} => q{SELECT $4, $5, "it's", a$1},
	qq{SELECT /* it's /* nested */ Ann */ a -- Bob's\n FROM t} => q{SELECT a FROM t},
	q{SELECT a IN (1, -2, 'x'), ARRAY[1,2], f(1, 2)} =>
	  q{SELECT a IN ($4, ...), ARRAY[$5, ...], f($6, $7)},
	q{INSERT INTO t VALUES (1, f('a')), (2, f('b')) RETURNING a} =>
	  q{INSERT INTO t VALUES ($4, f($5)), ... RETURNING a},
	q{SET app.customer = Ann} => q{SET app.customer = $4},
	q{DO $$ BEGIN PERFORM 'Ann'; END $$} => q{DO $4},
	q{COMMENT ON TABLE t IS 'Ann'} => q{COMMENT ON TABLE t IS $4});
while (my ($text, $expected) = splice @replaced, 0, 2)
{
	is(kept($text), $expected, "replaced: $expected");
}

for my $opening (q{'}, '$q$', '/*')
{
	my $closing = $opening eq '/*' ? '*/' : $opening;

	unlike(kept("SELECT $opening" . 'Ann ' x 300 . $closing),
		qr/Ann/, "a text that is cut short inside $opening");
}

$waiter->query('SET standard_conforming_strings = off');
is(kept(q{SELECT 'a\' Ann \'b'}), q{SELECT $4}, 'a string whose end depends on a setting');

set('on');
is(kept(q{SELECT 'Ann' /* 7 */}), q{SELECT 'Ann' /* 7 */}, 'keep_constants keeps them');
my $with_constants = $key;
unlike(kept($_), qr/hunter2/, "but not in $_")
  for q{ALTER ROLE app PASSWORD 'hunter2'},
  q{DO $x$ BEGIN EXECUTE 'CREATE ROLE b PASSWORD ''hunter2'''; END $x$},
  q{CREATE SUBSCRIPTION s CONNECTION 'port=1 user=hunter2' PUBLICATION p},
  q{ALTER SYSTEM SET primary_conninfo = 'port=1 sslkey=hunter2'},
  q{SELECT f('postgresql://app:hunter2@db/shop')},
  q{SELECT f('host = hunter2')},
  q{SELECT a /* password: hunter2 */},
  q{SET app.password TO hunter2},
  q{SELECT pgp_sym_encrypt(a, 'hunter2')};

set('off');
like($stats->query("SELECT query FROM waits() WHERE object = 'advisory $with_constants'"),
	qr/; SELECT \$4 ;$/, 'once it is off, older files are shown without them too');

done_testing();
