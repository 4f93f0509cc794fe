# Check META.json, in the current folder, against what version 1.0.0 of PGXN's
# specification requires, and against the other places that name our version.

use strict;
use warnings FATAL => 'all';

use JSON::PP;
use Test::More;

sub slurp
{
	my ($path) = @_;
	open my $file, '<', $path or die "cannot read $path: $!";
	local $/ = undef;
	return <$file>;
}

my $meta = decode_json(slurp('META.json'));
my $extension = $meta->{provides}{pg_contention};

ok($meta->{$_}, "has $_") for qw(name abstract maintainer license);
is($meta->{'meta-spec'}{version}, '1.0.0', 'names the specification');
like($meta->{version}, qr/^\d+\.\d+\.\d+$/, 'has a semantic version');
is($extension->{version}, $meta->{version}, 'provides that version');
ok(-f $extension->{$_}, "its $_ is in the archive") for qw(file docfile);

my ($default) = slurp($extension->{file}) =~ /^default_version\s*=\s*'(.*)'/m;
like($meta->{version}, qr/^\Q$default\E\./, 'agrees with the control file');
like(
	slurp('debian/changelog'),
	qr/\A\S+ \(\Q$meta->{version}\E\)/,
	'agrees with the Debian package');

like(slurp('extension/module.c'), qr/^PGC_MODULE_MAGIC\("\Q$default\E"\)/m, 'agrees with the library');

my ($newest) = sort { $b <=> $a } map { m{/(\d+\.\d+)$} } glob 'extension/sql/*';
is($newest, $default, 'agrees with the newest SQL script');
like(slurp('docs/install.md'), qr/pg_contention-\Q$meta->{version}\E\.zip/, 'agrees with the manual');

my ($oldest, $minor, $beyond) =
  slurp('extension/compat/server_version.h') =~ /^#if PG_VERSION_NUM < (\d\d)0*(\d+) \|\| PG_VERSION_NUM >= (\d\d)0000$/m;
is( $meta->{prereqs}{runtime}{requires}{PostgreSQL},
	">= $oldest.$minor.0, < $beyond.0.0",
	'asks for the servers that the code compiles on');

my @majors = $oldest .. $beyond - 1;
my ($accepted) = slurp('Makefile') =~ /\$\(filter ((?:\d+% ?)+),/;
is_deeply([ $accepted =~ /\d+/g ], \@majors, 'which the Makefile accepts');
is_deeply([ split ' ', slurp('debian/pgversions') ], \@majors, 'and which Debian packages are built for');

# dpkg-buildpackage reads debian/control before it can be made from control.in.
is( slurp('debian/control'),
	slurp('debian/control.in') =~ s/PGVERSION/$majors[-1]/gr,
	'debian/control is control.in for the newest of them');

done_testing();
