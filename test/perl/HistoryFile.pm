# A file of the history, taken apart and put together as docs/history-format.md
# describes it.  It shares no code with the extension, so it checks that page.
package HistoryFile;

use strict;
use warnings FATAL => 'all';

use Carp;
use List::Util qw(sum);
use POSIX qw(floor strftime);

my $EPOCH = 946684800;    # the year 2000 in Unix time
my $FRAME_MAGIC = 0xF1500043;

my @CRC_TABLE = map {
	my $crc = $_;
	$crc = $crc >> 1 ^ ($crc & 1 ? 0x82F63B78 : 0) for 1 .. 8;
	$crc;
} 0 .. 255;

sub crc32c
{
	my $crc = 0xFFFFFFFF;

	$crc = $crc >> 8 ^ $CRC_TABLE[ ($crc ^ $_) & 255 ] for unpack 'C*', $_[0];
	return $crc ^ 0xFFFFFFFF;
}

sub folder { return $_[0]->data_dir . '/pg_stat_tmp/pg_contention'; }

sub paths { return glob folder($_[0]) . '/*.history'; }

sub read_bytes
{
	open my $in, '<:raw', $_[0] or croak "$_[0]: $!";
	local $/;
	return scalar <$in>;
}

sub write_bytes
{
	open my $out, '>:raw', $_[0] or croak "$_[0]: $!";
	print $out $_[1];
	close $out or croak "$_[0]: $!";
	return;
}

# Dies unless every checksum is right.
sub load
{
	my ($class, $path) = @_;
	my $bytes = read_bytes($path);
	my $self = bless { frames => [] }, $class;
	my ($magic, $crc);

	($magic, @$self{qw(version thinning flags first_time length)}, $crc) =
	  unpack 'a8 N n n q> N N', $bytes;
	croak "$path: bad header"
	  if $magic ne "PGCHIST\n" || $crc != crc32c(substr $bytes, 0, 28);

	for (my $at = 32; $at < length $bytes;)
	{
		my %frame = (offset => $at);

		($magic, $crc, @frame{qw(length kind time)}) = unpack 'N N N C q>',
		  substr $bytes, $at, 21;
		croak "$path: bad frame at $at"
		  if $magic != $FRAME_MAGIC
		  || $crc != crc32c(substr $bytes, $at + 8, 13 + $frame{length});
		$frame{payload} = substr $bytes, $at + 21, $frame{length};
		push @{ $self->{frames} }, \%frame;
		$at += 21 + $frame{length};
	}
	return $self;
}

sub frames_of_kind
{
	my ($self, $kind) = @_;

	return grep { $_->{kind} == $kind } @{ $self->{frames} };
}

# Give $node a copy that begins ten seconds into the hour that is $hours from
# now.  Other keys replace the header's.  Returns its path.
sub place
{
	my ($self, $node, $hours, $serial, %changes) = @_;
	my %file = (%$self, %changes);
	my $hour = (floor(time / 3600) + $hours) * 3600;
	my $shift = ($hour + 10 - $EPOCH) * 1000000 - $self->{first_time};
	my $bytes = pack 'a8 N n n q> N', "PGCHIST\n",
	  @file{qw(version thinning flags)}, $self->{first_time} + $shift,
	  sum(32, map { 21 + length $_->{payload} } @{ $file{frames} });
	my $path = sprintf '%s/%s-%010d.history', folder($node),
	  strftime('%Y%m%dT%H', gmtime $hour), $serial;

	$bytes .= pack 'N', crc32c($bytes);
	for my $frame (@{ $file{frames} })
	{
		my $checked = pack 'N C q> a*', length $frame->{payload},
		  $frame->{kind}, $frame->{time} + $shift, $frame->{payload};

		$bytes .= pack 'N N a*', $FRAME_MAGIC, crc32c($checked), $checked;
	}
	write_bytes("$path.new", $bytes);
	rename "$path.new", $path or croak "$path: $!";
	return $path;
}

1;
