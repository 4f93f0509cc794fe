# Stop a request that yields just before it changes its state.
use strict;
use warnings FATAL => 'all';

use LockSession;
use SafetyNodes qw(new_node install_probe log_is_clean);
use Test::More;
use YieldNode;

my $POINT = 'lock-yield-before-step';

my $node = new_node('yield');
$node->append_conf('postgresql.conf', "autovacuum = off\ndeadlock_timeout = 1h");
$node->start;
install_probe($node, 'postgres');

my $db = YieldNode->new($node);
my $admin = $db->admin;
$admin->query('CREATE EXTENSION injection_points; CREATE EXTENSION pg_contention; CREATE TABLE t ()');

my ($report, $app, $app2, $ddl2) = map { $db->session } 1 .. 4;
my $ddl = $db->session('SELECT injection_points_set_local(); SET lock_yield_timeout = 1');
my %names = (ddl => $ddl, ddl2 => $ddl2, report => $report, app => $app, app2 => $app2);

sub blockers { return $db->blockers($_[0], %names); }

# Return with the request queued, and stopped at the end of its first attempt.
sub stop_request
{
	$ddl->query("SELECT injection_points_attach('$POINT', 'wait')");
	$ddl->submit('BEGIN; LOCK t');
	$admin->settle('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $ddl->pid, $POINT) eq $POINT
	  or die 'the request did not stop';
	$admin->query("SELECT injection_points_detach('$POINT')");
	return;
}

sub wake { return $admin->query("SELECT injection_points_wakeup('$POINT')"); }

subtest 'readers that queued during the attempt' => sub {
	$report->query('BEGIN; TABLE t');
	stop_request();
	$_->block($admin, 'TABLE t') for $app, $app2;
	is(blockers($app), 'ddl', 'wait for it');
	is($db->wait_columns($ddl, 'yield_state'), 'attempting', 'which lock_waits calls attempting');
	wake();
	$db->await($ddl, "yield_state = 'standing aside'");
	is($admin->query('SELECT count(*) FROM pg_locks WHERE NOT granted'), 1, 'are granted as it stands aside');
	$report->query('COMMIT');
	$_->finish for $app, $app2, $ddl;
	$ddl->query('COMMIT');
};

subtest 'a grant just before it stands aside' => sub {
	$report->query('BEGIN; TABLE t');
	stop_request();
	$app->block($admin, 'TABLE t');
	$report->query('COMMIT');
	wake();
	is($ddl->finish, 'ok', 'is kept');
	is(blockers($app), 'ddl', 'and lets nobody by');
	$ddl->query('COMMIT');
	$app->finish;
};

subtest 'a cancel just before it stands aside' => sub {
	$report->query('BEGIN; TABLE t');
	stop_request();
	$app->block($admin, 'TABLE t');
	$admin->query('SELECT pg_cancel_backend(' . $ddl->pid . ')');
	is($ddl->finish, '57014', 'ends the wait');
	is($app->finish, 'ok', 'and frees the queue');
	$_->query('ROLLBACK') for $ddl, $report;
};

# The second request's attempt lasts for the whole test.
subtest 'no attempt prolongs a wait for another' => sub {
	$report->query('BEGIN; TABLE t');
	$db->stand_aside($ddl, 'BEGIN; LOCK t; COMMIT');
	$app2->query('BEGIN; TABLE t');
	$ddl2->block($admin, "SET lock_yield_timeout = '1h'; TRUNCATE t");
	$app->block($admin, 'TABLE t');
	$report->query('COMMIT');
	$db->let_wait($ddl, 200);
	is($db->wait_columns($ddl, 'yield_count'), 1, 'though its straggler has gone');

	$admin->query('SELECT pg_cancel_backend(' . $ddl2->pid . ')');
	$_->finish for $ddl2, $app;
	$db->await($ddl, 'yield_count = 2');
	$app2->query('COMMIT');
	is($ddl->finish, 'ok', 'it tries again afterwards');
};

is($admin->settle('SELECT probe_strong_total()', 0), 0, 'no strong count is left');
$node->stop;
log_is_clean($node);
done_testing();
