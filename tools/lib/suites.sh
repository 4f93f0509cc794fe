# shellcheck shell=bash
# PostgreSQL's own regression and isolation suites, on the server in $SCRATCH/assert.

. "$ROOT/tools/lib/tally.sh"

OUTPUT=$(realpath -m "${TEST_OUTPUT:-test-output}")

# run_core_suite SUITE[:TEST,...] [SETTING LINE...]
run_core_suite() {
	local suite=${1%%:*} prefix=$SCRATCH/assert driver=pg_regress tests=(--schedule=parallel_schedule) work status=0
	local saved=$OUTPUT/core-$suite
	[[ $suite == regress ]] || driver=pg_isolation_regress tests=(--schedule=isolation_schedule)
	[[ $1 != *:* ]] || IFS=, read -ra tests <<<"${1#*:}"
	work=$(mktemp -d "$SCRATCH/$suite.XXX")
	printf '%s\n' "${@:2}" >"$work/settings.conf"
	give_to_server_user "$work"
	forget_pg_environment
	at_exit stop_scratch_servers
	rm -rf "$saved"
	mkdir -p "$saved"
	say "Running PostgreSQL's $suite suite; its progress is in $saved/driver.log"
	"${AS_SERVER[@]}" env -C "$prefix/suites/$suite" TMPDIR="$work" "$prefix/lib/pgxs/src/test/$suite/$driver" \
		--bindir="$prefix/bin" --inputdir=. --dlpath=. --outputdir="$work/out" --temp-instance="$work/instance" \
		--temp-config="$work/settings.conf" --no-locale --encoding=UTF8 "${tests[@]}" >"$saved/driver.log" 2>&1 || status=$?
	tally_regress "$saved/driver.log" "$status" "core $suite"
	if ((status != 0)); then
		cp -r "$work/out/." "$saved"
		explain_regress "$saved"
	fi
	rm -rf "$work"
}
