# Checks that notifications, commit records and visibility have one order.
package NotifyOrder;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use LockSession;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(payloads received commits_in_wal);

# The payloads of the notifications in psql's output.
sub payloads { return $_[0] =~ /^Asynchronous notification "\w+" with payload "(\w+)/mg; }

# Those that a session has received since it was last asked.
sub received { return payloads($_[0]->query('SELECT')); }

# The XIDs of the commit records from $lsn on, in order.
sub commits_in_wal
{
	my ($node, $lsn) = @_;

	# A synchronous commit flushes all that is before it.
	my $end = $node->safe_psql('postgres',
		"SELECT pg_logical_emit_message(true, '', '') \\g /dev/null\nSELECT pg_current_wal_flush_lsn()");

	# Unless it is given the files, it may stumble on one that is not yet in use.
	my @files = split /\|/,
	  $node->safe_psql('postgres', "SELECT pg_walfile_name('$lsn'), pg_walfile_name('$end'::pg_lsn - 1)");
	my ($records, $errors) = run_command(
		[   $node->installed_command('pg_waldump'), '--rmgr=Transaction',
			'--path' => $node->data_dir . '/pg_wal', '--start' => $lsn, '--end' => $end, @files
		]);

	diag $errors if $errors =~ /error/;
	return $records =~ /tx: +(\d+),.* desc: COMMIT /g;
}

# announce() notifies with the transaction's XID, and notes what it could see.
sub set_up
{
	my ($node) = @_;

	$node->safe_psql(
		'postgres', q{
		CREATE TABLE announced (id xid8, seen pg_snapshot);
		CREATE FUNCTION announce(synchronous bool, shared bool) RETURNS void LANGUAGE sql AS $$
			SELECT set_config('synchronous_commit', synchronous::text, true);
			SELECT set_config('notify_group_commit', shared::text, true)
			WHERE current_setting('notify_group_commit', true) IS NOT NULL;
			INSERT INTO announced VALUES (pg_current_xact_id(), pg_current_snapshot());
			SELECT pg_notify('announced', pg_current_xact_id()::text)
		$$});
	return;
}

sub any_announcement
{
	return sprintf 'SELECT announce(%s, %s)', map { rand() < 0.8 ? 'true' : 'false' } 1 .. 2;
}

# Begin to listen, while nobody is announcing.
sub start
{
	my ($class, $node) = @_;
	my $listener = LockSession->new($node);
	my $lsn = $listener->query('DELETE FROM announced; LISTEN announced; SELECT pg_current_wal_insert_lsn()');

	return bless { node => $node, listener => $listener, lsn => $lsn }, $class;
}

# Check all that was announced since, once the senders have finished.
sub verify
{
	my ($self) = @_;
	my $listener = $self->{listener};
	my @heard = received($listener);
	my %committed = map { $_ => 1 } split /\n/, $listener->query('SELECT id FROM announced');
	my @logged = grep { $committed{$_} } commits_in_wal($self->{node}, $self->{lsn});
	my $heard = join ',', @heard;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	cmp_ok(scalar @heard, '>', 0, 'notifications arrived');
	is(scalar @heard, scalar keys %committed, 'one for each commit');
	is_deeply(\@heard, \@logged, 'in the order of the WAL');

	# Of the transactions that a snapshot lists as running, none has a visible successor.
	is( $listener->query(
			qq{WITH heard AS (SELECT id, lead(id) OVER (ORDER BY n) AS next
							  FROM unnest('{$heard}'::xid8[]) WITH ORDINALITY AS u (id, n)),
					running AS (SELECT id AS observer, seen, pg_snapshot_xip(seen) AS id FROM announced)
			   SELECT count(*) FROM running JOIN heard USING (id)
			   WHERE pg_visible_in_snapshot(next, seen) AND next <> observer}),
		0,
		'no snapshot saw a commit without the one before it');
	return;
}

1;
