# shellcheck shell=bash
# Messages, logged steps, clean-up and the unprivileged user.  Every script starts here.

set -euo pipefail
shopt -s nullglob inherit_errexit

# PostgreSQL's makefiles skip their generated headers when they believe they
# are a sub-make, and must not inherit variables meant for ours.
unset MAKEFLAGS MAKELEVEL MFLAGS MAKEOVERRIDES

# Servers started by root run as another user, who must read what we write.
umask 022

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=$(realpath -m "${PG_CONTENTION_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pg_contention}")
JOBS=${JOBS:-$(nproc)}
SERVER_USER=${SERVER_USER:-nobody}
# shellcheck disable=SC2034  # for the scripts that load us
readonly ROOT CACHE

say() { printf '%s\n' "$*" >&2; }

# die CAUSE [FIX...]
die() {
	say "error: $1"
	shift
	for line; do say "  $line"; done
	exit 1
}

# split_words ARRAY VARIABLE: split a user's setting as a shell would, but expand nothing.
split_words() {
	local words
	words=$(xargs -r printf '%s\n' <<<"${!2:-}") || die "$2 has an unmatched quote"
	mapfile -t "$1" < <(printf '%s' "$words")
}

# at_exit COMMAND...: run when the script ends, however it ends; last added runs first.
exit_actions=()
at_exit() { exit_actions=("$(printf '%q ' "$@")" "${exit_actions[@]}"); }
run_exit_actions() {
	local action
	trap '' INT TERM HUP PIPE
	for action in "${exit_actions[@]}"; do eval "$action" || true; done
}
trap run_exit_actions EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# step TITLE LOG COMMAND...: run COMMAND with its output in LOG, showing a dot
# every five seconds.  A failure prints the end of the log and ends the script.
step() {
	local title=$1 log=$2 start=$SECONDS ticker status
	shift 2
	mkdir -p "$(dirname "$log")"
	printf '%s ' "$title" >&2
	# The ticker lives until its input is closed, so it cannot outlive us.
	exec {ticker}> >(while read -rt 5 || (($? > 128)); do printf . >&2; done)
	set +e
	(
		set -e
		"$@"
	) >"$log" 2>&1 {ticker}>&-
	status=$?
	set -e
	exec {ticker}>&-
	if ((status != 0)); then
		say " failed"
		tail -n 30 "$log" >&2
		die "$title failed" "The whole log is in $log"
	fi
	say " done ($((SECONDS - start)) s)"
}

# hold_lock FILE: keep other runs out of what FILE guards, until release_lock or exit.  One at a time.
hold_lock() {
	mkdir -p "$(dirname "$1")"
	exec {lock}>"$1"
	flock -n "$lock" || {
		say "Waiting for another run that holds $1"
		flock "$lock"
	}
}

release_lock() { exec {lock}>&-; }

# Prefix for commands that start a server, which refuses to run as root.
AS_SERVER=()
if ((EUID == 0)); then
	id "$SERVER_USER" >/dev/null 2>&1 ||
		die "there is no user \"$SERVER_USER\" to run servers as" "Set SERVER_USER to an unprivileged user."
	AS_SERVER=(setpriv --reuid "$SERVER_USER" --regid "$(id -g "$SERVER_USER")" --clear-groups --)
fi

give_to_server_user() { ((EUID != 0)) || chown -hR "$SERVER_USER:" "$@"; }

# Set SCRATCH to a new folder that is removed at exit.  Servers put their
# sockets there, so it needs a short, plain path that their user may enter.
make_scratch() {
	local parent=${TMPDIR:-/tmp}
	if [[ ${#parent} -gt 40 || $parent == *[!A-Za-z0-9/._-]* ]] || ! "${AS_SERVER[@]}" test -x "$parent"; then
		parent=/tmp
	fi
	SCRATCH=$(mktemp -d "$parent/pgc.XXXXXX")
	at_exit rm -rf "$SCRATCH"
	chmod 755 "$SCRATCH"
}

# Stop every server that still runs on a data directory under SCRATCH.
stop_scratch_servers() {
	local file pid
	while IFS= read -r -d '' file; do
		pid=$(head -n 1 "$file")
		# The file of a crashed server may name a process that is not ours.
		if [[ /proc/$pid/cwd -ef ${file%/*} ]]; then
			kill -QUIT "$pid"
			timeout 30 tail --pid="$pid" -s 0.1 -f /dev/null
		fi
	done < <(find "$SCRATCH" -name postmaster.pid -print0)
}

# reachable PREFIX: print PREFIX, or a copy in SCRATCH if the servers' user may not enter it.
reachable() {
	local copy
	if "${AS_SERVER[@]}" test -x "$1/bin/postgres"; then
		printf '%s\n' "$1"
	else
		copy=$(mktemp -d "$SCRATCH/install.XXX")
		cp -a "$1/." "$copy"
		chmod -R a+rX "$copy"
		printf '%s\n' "$copy"
	fi
}

# Keep the user's connection settings from steering us to a real cluster.
forget_pg_environment() {
	local name
	for name in $(compgen -e PG); do
		[[ $name == PG_* ]] || unset "$name"
	done
}

# copy_checkout FOLDER: copy our sources, without build products, to FOLDER.
copy_checkout() {
	mkdir -p "$1"
	tar -C "$ROOT" --anchored --exclude=./{.git,postgresql,install,dist,test-output,bench-results,'pg_contention--*.sql'} \
		--no-anchored --exclude={'*.o','*.so',.deps,built-for,__pycache__,.mypy_cache} \
		--warning=no-file-changed -cf - . | tar -C "$1" --no-same-owner -xf - || ((PIPESTATUS[0] == 1 && PIPESTATUS[1] == 0))
	chmod -R a+rX "$1"
}

# Print the files that the series adds to PostgreSQL.
series_new_files() {
	sed -n 's/^ create mode [0-7]* //p' /dev/null "$ROOT"/patches/*.patch
}
