# shellcheck shell=bash
# Cases for test/tools/run: the pin, and made-up later releases on a mirror in the sandbox.

# publish VERSION [SED_SCRIPT]: put a release and its checksum on the mirror.
publish() {
	local folder=$HERE/mirror/v$1 name=postgresql-$1.tar.bz2
	[[ $1 == 18.6 ]] || mock_tarball "$@"
	install -D "$HERE/$name" "$folder/$name"
	env -C "$folder" sha256sum "$name" >"$folder/$name.sha256"
	unset PG_TARBALL PG_SHA256
}

pin_and_publish() {
	pin_mock_tarball
	publish 18.6
}

test_release_that_leaves_our_files_alone() {
	pin_mock_tarball
	publish 18.7
	says 'PostgreSQL 18.7.*unverified until this passes:.  make test PG_VERSION=18.7$' make server PG_VERSION=18.7
	grep -qx ten install/patched/bin/postgres
	rm -r "$HERE/mirror"
	says 'unverified' make server PG_VERSION=18.7
}

test_release_is_verified_by_the_whole_test() {
	pin_and_publish
	publish 18.7
	export PG_VERSION=18.7
	mock_command apt-cache true
	sed -i 's/^readonly ALL_GROUPS=.*/ALL_GROUPS=(series models)/' tools/testing/test
	printf '#!/bin/sh\nexit 1\n' >tools/testing/check-models
	refuses '1 failed' make test
	says '0 failed$' make test ONLY=series
	says 'unverified' make server
	sed -i 's/^ALL_GROUPS=.*/ALL_GROUPS=(series)/' tools/testing/test
	says '0 failed$' make test
	says 'passed "make test" on 18.7' make server
	sed -i 's/Spell ten/Spell it/' patches/0001*
	says 'unverified' make server
}

test_release_that_needs_a_merge() {
	pin_mock_tarball
	publish 18.7 's/^8$/eight/'
	refuses 'Spell-ten.patch needs a three-way merge.*copy postgresql-18.6.tar.bz2 to' make server PG_VERSION=18.7
	publish 18.6
	says 'both change these files.*lock.c.*unverified' make server PG_VERSION=18.7
	diff install/patched/bin/postgres <(seq 20 | sed 's/^8$/eight/; s/^10$/ten/')

	refuses 'holds PostgreSQL 18.7.*Add PG_VERSION=18.7' make server
	grep -qx eight install/patched/bin/postgres

	PG_VERSION=18.7 bash -c '. tools/lib/common.sh; . tools/lib/series.sh; series_for_release queue'
	patch --fuzz=0 -d "$HERE/postgresql-18.7" -p1 <queue/0001-lock-Spell-ten.patch
}

# The release adds a copy of the patch's context, just where the patch expects it.
test_release_that_would_misplace_a_patch() {
	local copy=(a b c d e f 7 8 9 10 11 12 13)
	pin_and_publish
	publish 18.7 "1i $(printf '%s\\n' "${copy[@]}")z"
	make server PG_VERSION=18.7
	diff install/patched/bin/postgres <(printf '%s\n' "${copy[@]}" z && seq 20 | sed 's/^10$/ten/')
}

test_release_that_conflicts() {
	local conflict='0002-lock-Spell-two.patch conflicts with PostgreSQL 18.7, in:.  lock.c.*PG_VERSION=18.7 tools/series/rebase'
	pin_and_publish
	make source
	sed -i 's/^2$/two/' postgresql/lock.c
	plain_git -C postgresql commit -qam 'lock: Spell two'
	make patches
	publish 18.7 's/^2$/II/'
	refuses "$conflict" make server PG_VERSION=18.7
	refuses "$conflict" make server PG_VERSION=18.7
	test ! -e install/patched/bin

	# The ways forward that it gives.
	make stock-server PG_VERSION=18.7
	make source
	PG_VERSION=18.7 refuses 'git rebase --continue' tools/series/rebase
	sed -i '/^<<<<<<</,/^>>>>>>>/c TWO' postgresql/lock.c
	plain_git -C postgresql add lock.c
	GIT_EDITOR=true plain_git -C postgresql rebase --continue
	make patches
	make server PG_VERSION=18.7
	diff install/patched/bin/postgres <(seq 20 | sed 's/^2$/TWO/; s/^10$/ten/')
}

test_release_with_a_bad_download() {
	local served=$HERE/mirror/v18.7/postgresql-18.7.tar.bz2 sum
	pin_and_publish
	export PG_VERSION=18.7
	refuses 'cannot download.*Check that 18.7 has been released' tools/series/fetch
	publish 18.7
	sum=$(sha256 "$served")
	echo '<html>' >"$served.sha256"
	refuses 'does not hold a SHA-256' tools/series/fetch
	sha256 /dev/null >"$served.sha256"
	refuses 'download of .* is corrupt' tools/series/fetch
	test ! -e "$HERE/cache/downloads/${served##*/}"
	PG_SHA256=$sum tools/series/fetch
	PG_SHA256=$(sha256 /dev/null) refuses 'is corrupt' tools/series/fetch
	PG_SHA256=junk refuses 'PG_SHA256 is not a SHA-256' tools/series/fetch
	PG_TARBALL=$served refuses 'Set PG_SHA256' tools/series/fetch
	PG_TARBALL=$served PG_SHA256=$sum PG_VERSION=18.8 refuses 'holds PostgreSQL 18.7, but PG_VERSION is 18.8' make server
	unset PG_VERSION
	PG_SHA256=$sum refuses 'not the checksum of 18.6' tools/series/fetch
	PG_TARBALL=$served PG_SHA256=$sum says 'make test PG_VERSION=18.7 PG_TARBALL=' make server
}

test_release_with_a_bad_name() {
	local name
	for name in 17.5 19 18 18.07 18.7.1 '18.7 ' ../18.7 latest; do
		PG_VERSION=$name refuses 'not a minor release of PostgreSQL 18.*PG_VERSION=18.7' make server
	done
	refuses 'lacks the fixes of 18.6.*unset PG_VERSION' make server PG_VERSION=18.2
	test ! -e install
	says 'PostgreSQL 18.6' make server PG_VERSION=18.6
}

test_pin_ignores_other_cached_releases() {
	pin_mock_tarball
	publish 18.2
	publish 18.7
	install -D -t "$HERE/cache/downloads" "$HERE"/mirror/*/*
	refuses 'cannot download.*18.6' tools/series/fetch
	publish 18.6
	says 'postgresql-18.6.tar.bz2$' tools/series/fetch
}

test_pin_holds_when_debian_has_moved_on() {
	pin_mock_tarball
	publish 18.7
	echo "is_debian() { true; }
		debian_source() { cp '$HERE/postgresql-18.7.tar.bz2' \"\$1/postgresql-18_18.7.orig.tar.bz2\"; }" >>tools/lib/download.sh
	sed -i "s,https://ftp.postgresql.org/pub/source,$PG_MIRROR," tools/lib/download.sh
	unset PG_MIRROR
	refuses 'Debian no longer has 18.6.*18.7.*cannot download.*PG_VERSION.*PG_TARBALL' tools/series/fetch
	publish 18.6
	cmp "$(tools/series/fetch)" "$HERE/postgresql-18.6.tar.bz2"
}
