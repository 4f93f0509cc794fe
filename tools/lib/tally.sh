# shellcheck shell=bash
# Counts of passed, failed and skipped tests, shared by scripts that call each other.
#
# The counts are lines of "PASSED FAILED SKIPPED NAME (NOTE)" in the file $TALLY.  The
# outermost script creates it and prints the total.

tally_start() {
	tally_owner=false tally_failed=false
	if [[ -z ${TALLY:-} ]]; then
		TALLY=$(mktemp)
		export TALLY
		at_exit rm -f "$TALLY"
		tally_owner=true
	fi
}

# tally PASSED FAILED SKIPPED NAME [NOTE]
tally() {
	local verdict=ok
	if (($2 > 0)); then
		verdict=FAILED tally_failed=true
	elif (($1 == 0)); then
		verdict=skipped
	fi
	echo "$1 $2 $3 ${TALLY_GROUP:+$TALLY_GROUP: }$4${5:+ ($5)}" >>"$TALLY"
	printf '%-8s%s%s\n' "$verdict" "$4" "${5:+ ($5)}"
}

pass() { tally 1 0 0 "$@"; }
fail() { tally 0 1 0 "$@"; }
skip() { tally 0 0 1 "$@"; }

tally_has_failed() { $tally_failed; }

# check NAME COMMAND...: one test, which passes if COMMAND succeeds.  Its output is shown only if not.
check() {
	local name=$1 log status
	shift
	log=$(mktemp)
	set +e
	(
		set -e
		"$@"
	) >"$log" 2>&1
	status=$?
	set -e
	if ((status == 0)); then
		pass "$name"
	else
		fail "$name"
		tail -n 100 "$log"
	fi
	rm -f "$log"
}

# tally_regress LOG STATUS LABEL: count the output of pg_regress, in the format of 15 or of later releases.
tally_regress() {
	local verdict name failures=0 seen=0
	while read -r verdict name; do
		seen=$((seen + 1))
		if [[ $verdict == ok ]]; then
			pass "$3 $name"
		else
			fail "$3 $name"
			failures=$((failures + 1))
		fi
	done < <(sed -nE -e 's/^(ok|not) (ok )?[0-9]+ +[-+] ([^ ]+).*/\1 \3/p' \
		-e 's/^test ([^ ]+) +\.\.\. ([A-Za-z]+).*/\2 \1/p' "$1")
	if ((seen == 0 || ($2 != 0 && failures == 0))); then
		fail "$3" "the test driver stopped with status $2"
		tail -n 20 "$1"
	fi
}

# explain_regress FOLDER: show why pg_regress failed, from the copy of its output in FOLDER.
explain_regress() {
	[[ ! -f $1/regression.diffs ]] || head -n 200 "$1/regression.diffs"
	grep -hsE 'FATAL|PANIC|TRAP' "$1"/log/*.log /dev/null | grep -v 'is starting up' | tail -n 10 || true
	echo "The actual output is in $1/results, and the logs are beside it"
}

# End the script: with the total if it is the outermost, and with a status that says whether a test failed.
tally_finish() {
	if $tally_owner; then
		awk '{ p += $1; f += $2; s += $3 }
			$2 > 0 { $1 = $2 = $3 = ""; sub(/^ +/, ""); print "failure: " $0 }
			END { if (s) print s " skipped"; printf "%d passed, %d failed\n", p, f; exit f > 0 }' "$TALLY" || exit 1
	fi
	if $tally_failed; then exit 1; fi
	exit 0
}

# tally_died NAME [GROUP]: after a script (of GROUP) has failed, make sure that a failure is counted.
tally_died() {
	tally_failed=true
	grep -qE "^[0-9]+ [1-9][0-9]* [0-9]+ ${2:+$2: }" "$TALLY" || fail "$1" "it stopped early"
}
