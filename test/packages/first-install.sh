# shellcheck shell=bash
# Our packages give a working cluster on a system that has never had PostgreSQL.

# shellcheck source=test/packages/lib.sh
. /lib.sh

install_packages
preload_extension
expect_patched
if has_jit; then
	[[ $(sql 'SET jit_above_cost = 0; EXPLAIN ANALYZE SELECT count(*) FROM pg_class') == *JIT:* ]]
fi
