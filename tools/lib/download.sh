# shellcheck shell=bash
# Finding PostgreSQL's source tarball, and checking it.

. "$ROOT/tools/lib/packages.sh"

# The release that the series is written against and verified on.
readonly PINNED_VERSION=18.6
readonly PINNED_SHA256=555610c24d53e4316da5b7d3fc25c279d96856d5e0e23ee308c328c5fa881d9f

DOWNLOADS=$CACHE/downloads

# The release to build.  Only PG_VERSION, or a tarball given with its checksum, leads away from the pin.
RELEASE=${PG_VERSION:-$PINNED_VERSION}
if [[ ! $RELEASE =~ ^18\.(0|[1-9][0-9]{0,2})$ ]]; then
	die "PG_VERSION is \"$RELEASE\", which is not a minor release of PostgreSQL 18" \
		"Name one in full, as in PG_VERSION=18.$((${PINNED_VERSION#18.} + 1)), or unset PG_VERSION to get $PINNED_VERSION." \
		"The series is for 18 only.  The extension alone runs on 15 to 18: make install PG_CONFIG=/path/to/pg_config"
elif ((${RELEASE#18.} < ${PINNED_VERSION#18.})); then
	die "PG_VERSION is $RELEASE, which lacks the fixes of $PINNED_VERSION, the release that the series is written for" \
		"Name the newest 18.x, or unset PG_VERSION to get $PINNED_VERSION.  Either runs a data directory of $RELEASE."
fi

sha256() { sha256sum <"$1" | cut -d ' ' -f 1; }

is_debian() { grep -qsx ID=debian /etc/os-release; }

# Print the Debian mirror that this system's apt uses.
debian_mirror() {
	local codename
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016  # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $codename" 'Component: main' | sed -n 1p | grep . ||
		die "apt's sources name no Debian mirror"
}

# from_unstable FOLDER deb|deb-src ARGUMENT...: run apt-get in FOLDER on Debian unstable, leaving the system's apt state alone.
from_unstable() {
	local state=$1/apt mirror options
	mirror=$(debian_mirror) || return 1
	mkdir -p "$state"/{lists/partial,cache/archives/partial,parts}
	echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >"$state/sources.list"
	options=(-o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
		-o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o Dir::State::status=/dev/null -o Acquire::Retries=2)
	apt-get "${options[@]}" update --error-on=any && env -C "$1" apt-get "${options[@]}" "${@:3}"
}

# debian_source FOLDER: download Debian's postgresql-18 source package.
debian_source() { from_unstable "$1" deb-src source --download-only postgresql-18; }

# download_from_debian FOLDER: move the pinned tarball into the cache, if Debian's package still holds it.
download_from_debian() {
	local file=$1/postgresql-18_$PINNED_VERSION.orig.tar.bz2
	debian_source "$1" || return 1
	if [[ ! -f $file || $(sha256 "$file") != "$PINNED_SHA256" ]]; then
		say "Debian no longer has $PINNED_VERSION, but: $(cd "$1" && echo *.orig.tar.*)"
		return 1
	fi
	mv "$file" "$TARBALL"
}

# fetch_url URL FILE
fetch_url() {
	local fix=("Or get the file another way and set PG_TARBALL=/path/to/${TARBALL##*/}")
	if [[ $RELEASE == "$PINNED_VERSION" ]]; then
		fix=("Name a mirror in PG_MIRROR, or a newer release in PG_VERSION." "${fix[@]}")
	else
		fix=("Check that $RELEASE has been released: https://www.postgresql.org/ftp/source/ lists all."
			"${fix[@]}" "and PG_SHA256 to its published checksum.")
	fi
	curl --fail --silent --show-error --location --connect-timeout 20 --output "$2" "$1" ||
		die "cannot download $1" "${fix[@]}"
}

# download_from_upstream FOLDER: move the tarball into the cache, with a file that holds its checksum.
download_from_upstream() {
	local url=${PG_MIRROR:-https://ftp.postgresql.org/pub/source}/v$RELEASE/${TARBALL##*/} expected=$TARBALL_SHA256
	need curl
	if [[ -z $expected ]]; then
		fetch_url "$url.sha256" "$1/checksum"
		read -r expected _ <"$1/checksum" || true
		[[ $expected =~ ^[0-9a-f]{64}$ ]] ||
			die "$url.sha256 does not hold a SHA-256" "Use another PG_MIRROR, or give the checksum in PG_SHA256."
	fi
	fetch_url "$url" "$1/tarball"
	[[ $(sha256 "$1/tarball") == "$expected" ]] ||
		die "the download of $url is corrupt: its SHA-256 is not $expected" "Try again, use another PG_MIRROR, or set PG_TARBALL."
	echo "$expected" >"$TARBALL.sha256"
	mv "$1/tarball" "$TARBALL"
}

download() {
	local work=$DOWNLOADS/partial
	rm -rf "$work"
	mkdir "$work"
	if [[ $RELEASE != "$PINNED_VERSION" || -n ${PG_MIRROR:-} ]] || ! is_debian || ! (download_from_debian "$work"); then
		download_from_upstream "$work"
	fi
	rm -rf "$work"
}

# Is TARBALL in the cache, and sound?  Unless we know its checksum, the one published with it counts.
is_cached() {
	local expected=$TARBALL_SHA256
	[[ -f $TARBALL ]] || return 1
	[[ -n $expected || ! -f $TARBALL.sha256 ]] || read -r expected _ <"$TARBALL.sha256"
	[[ $(sha256 "$TARBALL") != "$expected" ]] || return 0
	say "Discarding $TARBALL, which is corrupt or has no checksum"
	rm -f "$TARBALL" "$TARBALL.sha256"
	return 1
}

use_given_tarball() {
	[[ -f $PG_TARBALL ]] || die "PG_TARBALL names $PG_TARBALL, which is not a file"
	TARBALL=$(realpath "$PG_TARBALL")
	[[ -n $TARBALL_SHA256 ]] ||
		die "the checksum of $RELEASE is not known" "Set PG_SHA256 to the one in its published file postgresql-$RELEASE.tar.bz2.sha256."
	[[ $(sha256 "$TARBALL") == "$TARBALL_SHA256" ]] ||
		die "$TARBALL is corrupt, or is not PostgreSQL $RELEASE" \
			"Its SHA-256 is $(sha256 "$TARBALL")," "and should be   $TARBALL_SHA256." \
			"Download it again; for another 18.x release, give its checksum in PG_SHA256."
}

use_downloaded_tarball() {
	[[ $RELEASE != "$PINNED_VERSION" || $TARBALL_SHA256 == "$PINNED_SHA256" ]] ||
		die "PG_SHA256 is not the checksum of $PINNED_VERSION" "Say what it belongs to with PG_VERSION or PG_TARBALL, or unset it."
	TARBALL=$DOWNLOADS/postgresql-$RELEASE.tar.bz2
	hold_lock "$DOWNLOADS/lock"
	is_cached || step "Downloading PostgreSQL $RELEASE" "$CACHE/logs/download.log" download
	release_lock
	TARBALL_SHA256=$(sha256 "$TARBALL")
}

# Set TARBALL and TARBALL_SHA256.
find_tarball() {
	TARBALL_SHA256=${PG_SHA256:-}
	[[ $TARBALL_SHA256 =~ ^([0-9a-f]{64})?$ ]] ||
		die "PG_SHA256 is not a SHA-256" "Give the 64 digits and lower-case letters alone, without the file's name."
	[[ $RELEASE != "$PINNED_VERSION" ]] || TARBALL_SHA256=${TARBALL_SHA256:-$PINNED_SHA256}
	if [[ -n ${PG_TARBALL:-} ]]; then use_given_tarball; else use_downloaded_tarball; fi
}
