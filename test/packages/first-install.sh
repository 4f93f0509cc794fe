# shellcheck shell=bash
# Our packages give a working cluster on a system that has never had PostgreSQL.

# shellcheck source=test/packages/lib.sh
. /lib.sh

apt-get install ./common/*.deb ./libpq5_*.deb ./postgresql-client-18_*.deb ./postgresql-18_*.deb ./postgresql-18-pg-contention_*.deb
preload_extension
expect_patched
