# shellcheck shell=bash
# Our packages install beside the release's own PostgreSQL, whose cluster keeps working.

# shellcheck source=test/packages/lib.sh
. /lib.sh

apt-get install postgresql
read -r older _ < <(pg_lsclusters --no-header)
export PGCLUSTER=$older/main
sql 'CREATE TABLE kept AS SELECT 42'
started=$(sql 'SELECT pg_postmaster_start_time()')

install_packages
expect 'SELECT pg_postmaster_start_time()' "$started"
pg_ctlcluster "$older" main restart
expect 'TABLE kept' 42

# The packages create no cluster where there is one already.
pg_createcluster 18 main --start
export PGCLUSTER=18/main
preload_extension
expect_patched
