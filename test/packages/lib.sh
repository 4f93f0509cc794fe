# shellcheck shell=bash
# For the scenarios that tools/packaging/test-server-deb runs in a chroot, with our packages in /packages.

set -euxo pipefail
[[ -d /packages && $$ == 1 ]] || { echo 'error: only "make test-server-deb" may run this' >&2 && exit 1; }
cd /packages

sql() { runuser -u postgres -- psql -XAtq -v ON_ERROR_STOP=1 -c "$1"; }

# expect SQL RESULT
expect() { [[ $(sql "$1") == "$2" ]]; }

# A quick build has no JIT package.
has_jit() { compgen -G 'postgresql-18-jit_*.deb' >/dev/null; }

install_packages() {
	local jit=()
	if has_jit; then jit=(./postgresql-18-jit_*.deb); fi
	apt-get install ./common/*.deb ./libpq5_*.deb ./postgresql-client-18_*.deb ./postgresql-18_*.deb \
		"${jit[@]}" ./postgresql-18-pg-contention_*.deb
}

preload_extension() {
	pg_conftool 18 main set shared_preload_libraries pg_contention
	pg_ctlcluster 18 main restart
	sql 'CREATE EXTENSION pg_contention'
}

# The series is active if a transaction keeps more fast-path locks than stock has slots, which is 64.
fast_path_locks() {
	sql "DO \$\$ BEGIN FOR i IN 1..200 LOOP EXECUTE format('CREATE TABLE IF NOT EXISTS t%s ()', i); END LOOP; END \$\$" 2>/dev/null
	sql "LOCK $(seq -s, -f t%g 200) IN ACCESS SHARE MODE;
		SELECT count(*) FROM pg_locks WHERE fastpath AND relation::regclass::text ~ '^t[0-9]+$'"
}

expect_patched() {
	expect "SELECT version() LIKE '%+contention%', source FROM contention.info" 't|exact'
	[[ $(fast_path_locks) == 200 ]]
}

expect_stock() {
	expect "SELECT version() LIKE '%+contention%', source FROM contention.info" 'f|sampled'
	[[ $(fast_path_locks) -le 64 ]]
}
