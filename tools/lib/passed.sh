# shellcheck shell=bash
# A record of the checks that have passed, so that they do not run again on the same input.
#
# This is for checks whose result depends on nothing else, such as linters and
# model searches, never for tests that start a server.  Failures are not recorded.

readonly PASSED=$CACHE/passed

# Print a name for standard input, which must hold all that a check depends on: files, options, the program's version.
fingerprint() { sha256sum | cut -c 1-32; }

# unless_passed FINGERPRINT COMMAND...
unless_passed() {
	local status
	[[ ! -f $PASSED/$1 ]] || return 0
	# "COMMAND || return" would turn off "set -e" within the command.
	"${@:2}"
	status=$?
	((status == 0)) || return "$status"
	mkdir -p "$PASSED"
	touch "$PASSED/$1"
}

# on_new_files FINGERPRINT COMMAND...: run the command on those of FILES that it has not passed as they are now.
on_new_files() {
	local record=$PASSED/$1 sums new
	((${#FILES[@]} > 0)) || return 0
	mkdir -p "$PASSED"
	touch "$record"
	sums=$(sha256sum "${FILES[@]}")
	sums=$(grep -vxFf "$record" <<<"$sums") || return 0
	mapfile -t new < <(cut -c 67- <<<"$sums")
	"${@:2}" "${new[@]}" || return
	echo "$sums" >>"$record"
}
