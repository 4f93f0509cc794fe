# What a binary built for stock knows about the server must still be true, and
# the series must keep to its shared memory budget.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../perl", "$FindBin::RealBin/../abi";
use AbiFacts;
use PostgreSQL::Test::Utils;
use SafetyNodes qw(prefix pg_config new_node);
use Test::More;

my @headers = AbiFacts::headers(pg_config('--includedir-server', prefix('stock')));
my ($stock, $patched) = map { AbiFacts::collect(prefix($_), @headers) } qw(stock patched);
my %allowed = map { $_ => 1 } grep { /^\w/ } split /\n/,
  slurp_file("$FindBin::RealBin/../abi/allowed.txt");

# A known fact of each kind shows that the tools' output was understood.
my %known = (
	macro => 'NUM_LOCK_PARTITIONS',
	declaration => 'LockAcquire',
	inline => 'pg_atomic_read_u32',
	constant => 'LWTRANCHE_FIRST_USER_DEFINED',
	typedef => 'slock_t',
	size => 'LWLock',
	member => 'PGPROC.fpInfoLock',
	symbol => 'MyProc');
for my $kind (sort keys %known)
{
	my @names = grep { /^$kind / } sort keys %$stock;
	my @changes =
	  map { "$_: $stock->{$_} => " . ($patched->{$_} // 'gone') }
	  grep { !$allowed{$_} && $stock->{$_} ne ($patched->{$_} // 'gone') } @names;

	ok(exists $stock->{"$kind $known{$kind}"}, "found $kind $known{$kind}");
	is(join("\n", @changes), '', "$kind: " . @names . ' in ' . @headers . ' headers are unchanged');
}
ok(!$stock->{'symbol FastLockStrongTotal'} && $patched->{'symbol FastLockStrongTotal'},
	'the two installations are stock and patched');

my $node = new_node('main', prefix('stock'));

# What the series adds, in kB.  The server rounds its size up to whole MB.
sub added_memory
{
	my ($connections, $buffers) = @_;
	my ($before, $after) = map {
		AbiFacts::output_of(prefix($_) . '/bin/postgres', '-D', $node->data_dir,
			'-C', 'shared_memory_size', '-c', "max_connections=$connections", '-c', "shared_buffers=$buffers")
	} qw(stock patched);

	return ($after - $before) * 1024;
}

my %added = map { $_ => added_memory($_, '16MB') } 100, 5000;
cmp_ok($added{$_}, '<=', 64 * $_ + 16 * 1024, "$added{$_} kB more at $_ connections") for 100, 5000;
cmp_ok(($added{5000} - $added{100}) / 4900, '<=', 64, 'at most 64 kB for each further connection');

my $for_buffers = added_memory(100, '256GB') - $added{100};
cmp_ok($for_buffers, '<=', 0.002 * 256 * 1024**2, "$for_buffers kB more for 256 GB of buffers: at most 0.2%");

done_testing();
