# shellcheck shell=bash
# A cluster made by Debian's packages is switched to ours, meets a security update, and goes back.

# shellcheck source=test/packages/lib.sh
. /lib.sh

stock=$(dpkg-query -Wf '${Version}' postgresql-18)

# expect_orders ROWS
expect_orders() {
	expect "SELECT count(*), bool_and(note = md5(id::text)) FROM orders" "$1|t"
	sql "SELECT bt_index_parent_check('orders_pkey', true)"
}

# add_orders FIRST LAST
add_orders() { sql "INSERT INTO orders SELECT g, md5(g::text) FROM generate_series($1, $2) g"; }

# Would "apt-get upgrade" bring stock back, once Debian offers version $1?
is_replaced_by() {
	local only=(-o Dir::Etc::SourceList=/update/sources.list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=/update/lists)
	rm -rf /update
	mkdir -p /update/lists
	echo 'deb [trusted=yes] file:/update ./' >/update/sources.list
	for package in postgresql-18 postgresql-client-18; do
		printf 'Package: %s\nVersion: %s\nArchitecture: %s\nFilename: none\nSize: 1\n\n' "$package" "$1" "$(dpkg --print-architecture)"
	done | sed "/^Package: postgresql-18$/a Depends: postgresql-client-18 (= $1)" >/update/Packages
	apt-get "${only[@]}" update >&2
	apt-get "${only[@]}" --simulate upgrade >/update/plan
	if grep -q '^Inst postgresql-18 ' /update/plan; then echo yes; else echo no; fi
}

pg_ctlcluster 18 main start
apt-get install ./postgresql-18-pg-contention_*.deb
preload_extension
sql 'CREATE EXTENSION amcheck; CREATE TABLE orders (id int PRIMARY KEY, note text)'
add_orders 1 1000
expect_stock

# Switching over.  The packages restart the cluster themselves.
apt-get install --only-upgrade ./*.deb
expect_patched
expect_orders 1000
add_orders 1001 2000
sql "ALTER SYSTEM SET lock_yield_timeout = '20ms'"

[[ $(is_replaced_by "$stock") == no ]]
[[ $(is_replaced_by "$stock+deb99u1") == yes ]]
[[ $(is_replaced_by 18.99-1) == yes ]]
apt-mark hold postgresql-18
[[ $(is_replaced_by 18.99-1) == no ]]

# Going back
sql 'ALTER SYSTEM RESET lock_yield_timeout'
apt-mark unhold postgresql-18
# shellcheck disable=SC2046  # one word for each package
apt-get install --allow-downgrades $(dpkg-query -W | awk -v stock="$stock" '$2 ~ /\+contention/ { print $1 "=" stock }')
expect_stock
expect_orders 2000
[[ $(dpkg-query -W) != *+contention* ]]
