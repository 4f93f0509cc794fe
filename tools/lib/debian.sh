# shellcheck shell=bash
# Debian's packages of PostgreSQL 18, and private Debian systems ("roots") to build and try ours in.

# A script that uses build.sh too has loaded this already, and its constants can be set only once.
declare -F prepare_series >/dev/null || . "$ROOT/tools/lib/series.sh"

DEBIAN=$CACHE/debian

# The release of pg_contention, such as 1.1.0.
our_version() { sed -nE '1s/^[^ ]+ \(([^)]+)\).*/\1/p' "$ROOT/debian/changelog"; }

# dsc_version FILE
dsc_version() { sed -n '/^Version: /{s///p;q}' "$1"; }

# is_current STAMP TEXT: does the file STAMP hold TEXT?
is_current() { [[ -f $1 && $(<"$1") == "$2" ]]; }

# refresh_daily FOLDER COMMAND...: fill FOLDER with "COMMAND FOLDER", unless that was done today.
refresh_daily() {
	local today
	today=$(date +%F)
	! is_current "$1.stamp" "$today" || return 0
	rm -rf "$1" "$1.stamp"
	mkdir -p "$1"
	"${@:2}" "$1"
	# A caller's "if" turns errexit off.
	# shellcheck disable=SC2181
	(($? == 0)) || exit 1
	rm -rf "$1/apt"
	echo "$today" >"$1.stamp"
}

# Print the .dsc file of Debian unstable's postgresql-18, which is kept in the cache.
unstable_dsc() (
	hold_lock "$DEBIAN/source.lock"
	refresh_daily "$DEBIAN/source" debian_source >&2
	echo "$DEBIAN"/source/*.dsc
)

# Set DSC to the user's source package, or else to Debian unstable's, and see that it is the release asked for.
find_dsc() {
	local version
	if [[ -n ${DSC:-} ]]; then
		[[ -f $DSC && $DSC == *.dsc ]] || die "there is no source package $DSC" "Name its .dsc file."
		DSC=$(realpath "$DSC")
	else
		is_debian || die "only Debian's own source package can be downloaded" "Fetch yours with apt-get source, and name its .dsc file."
		step "Finding Debian's postgresql-18" "$CACHE/logs/debian-source.log" unstable_dsc
		DSC=$(unstable_dsc)
	fi
	version=$(dsc_version "$DSC")
	[[ $version == 18.* ]] || die "$DSC is not PostgreSQL 18${version:+: it is $version}"
	[[ $version != *+contention* ]] || die "$DSC has the series already" "Start from the stock source package."
	[[ ${version%%-*} == "$RELEASE" ]] ||
		die "the source package holds PostgreSQL ${version%%-*}, not $RELEASE" \
			"Ask for that release with PG_VERSION=${version%%-*}, or name the .dsc file of $RELEASE."
}

# Set SUITE to the Debian release to build for, and see that we can work in a root.
need_roots() {
	is_debian || die "this command needs Debian" "Elsewhere, see \"Building them by hand\" in docs/install.md."
	SUITE=${SUITE:-$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)}
	[[ $SUITE =~ ^[a-z]+$ ]] || die "SUITE is \"$SUITE\"" "Name a Debian release, such as bookworm or trixie."
	if ((EUID != 0)) || ! unshare --mount --pid --fork true; then
		die "this command works in a chroot, which needs root's rights" \
			"Run it with sudo, or see \"Building them by hand\" in docs/install.md."
	fi
	need apt root
}

# make_root SUITE FOLDER: a minimal Debian system, whose apt reaches the mirror as this system's does.
make_root() {
	local settings=$2.apt.conf mirror
	mirror=$(debian_mirror)
	rm -rf "$2"
	mkdir -p "$2"
	{
		apt-config dump Acquire::{http,https,Check-Valid-Until,Check-Date}
		echo 'APT::Install-Recommends "false"; APT::Get::Assume-Yes "true"; Acquire::Languages "none";'
	} >"$settings"
	mmdebstrap --variant=apt --aptopt="$settings" --dpkgopt=force-unsafe-io \
		--keyring=/usr/share/keyrings/debian-archive-keyring.gpg "$1" "$2" "$mirror"
	rm "$settings"
}

# in_root FOLDER [NAME=VALUE...] COMMAND...: its mounts and its processes end with COMMAND.
in_root() {
	# shellcheck disable=SC2016
	unshare --mount --pid --ipc --fork --kill-child --mount-proc="$1/proc" sh -ec '
		mount -t tmpfs tmpfs "$1/dev/shm"
		mount -t devpts devpts "$1/dev/pts"
		exec chroot "$@"' sh "$1" /usr/bin/env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 \
		DEBIAN_FRONTEND=noninteractive "${@:2}" </dev/null
}
