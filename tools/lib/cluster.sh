# shellcheck shell=bash
# A throw-away cluster in SCRATCH, reached only through its own socket, and a staged lock queue.

# as_server PROGRAM ARGUMENT...: run a program of the installation in BIN as the servers' user.
as_server() { "${AS_SERVER[@]}" env -C "$CLUSTER" "$BIN/$1" "${@:2}"; }

# init_cluster BINDIR NAME: create it with the extension preloaded, and point clients at it.
init_cluster() {
	BIN=$1 CLUSTER=$SCRATCH/$2
	forget_pg_environment
	export PGHOST=$CLUSTER PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	# Only the folder's mode keeps other users from the socket, which trusts everybody.
	mkdir -m 700 "$CLUSTER"
	give_to_server_user "$CLUSTER"
	at_exit stop_scratch_servers
	step "Creating a throw-away cluster" "$CACHE/logs/initdb.log" \
		as_server initdb -D data -U postgres --auth=trust --no-locale -E UTF8 --no-sync
	cat >>"$CLUSTER/data/postgresql.conf" <<-END
		listen_addresses = ''
		port = 5432
		unix_socket_directories = '$CLUSTER'
		shared_preload_libraries = 'pg_stat_statements, pg_contention'
		fsync = off
	END
}

start_cluster() {
	as_server pg_ctl -D data -l server.log -s -w start || {
		tail -n 20 "$CLUSTER/server.log" >&2
		die "the server did not start"
	}
}

stop_cluster() { as_server pg_ctl -D data -s -w -m fast stop; }

sql() { "$BIN/psql" -X -q -v ON_ERROR_STOP=1 -P pager=off "$@"; }

create_extensions() { sql -c 'CREATE EXTENSION pg_stat_statements' -c 'CREATE EXTENSION pg_contention'; }

# wait_until CONDITION: poll an SQL expression for up to two minutes.
wait_until() {
	local deadline=$((SECONDS + 120))
	until [[ $(sql -Atc "SELECT $1") == t ]]; do
		((SECONDS < deadline)) || die "gave up waiting for: $1"
		sleep 0.1
	done
}

# join_queue APPLICATION STATEMENT: start a session, and return once it waits for a lock.
join_queue() {
	PGAPPNAME=$1 sql -o /dev/null -c "$2" {report}>&- &
	queued+=($!)
	wait_until "EXISTS (SELECT FROM pg_stat_activity WHERE application_name = '$1' AND wait_event_type = 'Lock')"
}

# Leave a transaction open that has read the table orders.
start_report() {
	exec {report}> >(PGAPPNAME=report sql -o /dev/null)
	echo 'BEGIN; SELECT sum(total) FROM orders;' >&"$report"
	wait_until "EXISTS (SELECT FROM pg_locks WHERE relation = 'orders'::regclass AND granted)"
}

# A report forgets to commit, a migration waits for it, and the application waits for the migration.
start_lock_queue() {
	queued=()
	sql -c 'CREATE TABLE orders AS SELECT g AS id, g % 97 AS total FROM generate_series(1, 1000) g'
	start_report
	join_queue migration 'ALTER TABLE orders ADD COLUMN note text'
	join_queue checkout 'UPDATE orders SET total = total + 1 WHERE id = 7'
	join_queue storefront 'SELECT total FROM orders WHERE id = 42'
}

# After end_lock_queue: the report and a migration again, but this migration yields.  Resets the statistics.
start_yielding_migration() {
	queued=()
	sql -c 'CREATE ROLE migrator LOGIN' -c 'ALTER TABLE orders OWNER TO migrator'
	sql --echo-queries -c "ALTER ROLE migrator SET lock_yield_timeout = '20ms';"
	start_report
	PGUSER=migrator join_queue migration 'ALTER TABLE orders ADD COLUMN gift boolean'
	wait_until "EXISTS (SELECT FROM contention.lock_waits WHERE yield_state = 'standing aside')"
	sql -o /dev/null -c 'SELECT contention.reset()'
}

end_lock_queue() {
	local pid
	echo 'COMMIT;' >&"$report"
	exec {report}>&-
	for pid in "${queued[@]}"; do wait "$pid"; done
}

# Stop unless psql shows the staged queue, first live and then in the history.
expect_lock_wait() {
	local migration="object = 'public.orders' AND application_name = 'migration' AND blocker_application_name = 'report'"
	start_lock_queue
	sql -c 'TABLE contention.lock_tree'
	[[ $(sql -Atc "SELECT count(*) FROM contention.lock_waits WHERE $migration") == 1 ]] ||
		die "contention.lock_waits does not show the staged wait"
	# Long enough for a stock server's sampler to see it on a busy machine.
	wait_until "wait_time > 1000 FROM contention.lock_waits WHERE $migration"
	end_lock_queue
	wait_until "EXISTS (SELECT FROM contention.lock_wait_history WHERE $migration)"
	sql -c 'DROP TABLE orders'
}
