# shellcheck shell=bash
# PostgreSQL's source as a git repository in the cache, and the series on top of it.
#
# The repository has the tag "upstream", and a tag "series-DIGEST" for each state
# of patches/ that has applied.  A tag is made last, so nothing half done has one.

. "$ROOT/tools/lib/download.sh"
. "$ROOT/tools/lib/merge.sh"

# git, with the user's configuration and any enclosing repository shut out.
plain_git() {
	env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 \
		GIT_{AUTHOR,COMMITTER}_NAME=pg_contention GIT_{AUTHOR,COMMITTER}_EMAIL=pg_contention@example.invalid \
		GIT_{AUTHOR,COMMITTER}_DATE='2000-01-01T00:00:00Z' \
		git -c gc.auto=0 -c init.defaultBranch=main -c advice.detachedHead=false -c core.attributesFile=/dev/null "$@"
}

# patches_digest FOLDER
patches_digest() { cat /dev/null "$1"/*.patch | sha256sum | cut -c 1-16; }

# check_is_18 TREE DESCRIPTION
check_is_18() {
	local version
	version=$(sed -nE 's/^AC_INIT\(\[PostgreSQL\], \[([^]]*)\].*/\1/p' "$1/configure.ac" 2>/dev/null || true)
	[[ $version == 18.* ]] ||
		die "$2 is not PostgreSQL 18${version:+: it is $version}" "The series is written for $PINNED_VERSION."
	echo "$version"
}

import_tarball() {
	local work=$REPO.partial version
	rm -rf "$work"
	mkdir -p "$work"
	tar -xf "$TARBALL" -C "$work" --strip-components=1 --no-same-owner
	version=$(check_is_18 "$work" "$TARBALL")
	plain_git -C "$work" init -q
	plain_git -C "$work" -c core.looseCompression=1 add -Af
	plain_git -C "$work" commit -qm "PostgreSQL $version"
	plain_git -C "$work" tag upstream
	mv "$work" "$REPO"
}

# Set REPO, WORK (the cache folder of this release), and RELEASE to what the tarball really holds.
prepare_upstream() {
	need source
	find_tarball
	WORK=$CACHE/${TARBALL_SHA256:0:12}
	REPO=$WORK/source
	hold_lock "$WORK/source.lock"
	[[ -d $REPO ]] || step "Unpacking ${TARBALL##*/}" "$CACHE/logs/unpack.log" import_tarball
	release_lock
	RELEASE=$(plain_git -C "$REPO" log -1 --format=%s upstream) RELEASE=${RELEASE#PostgreSQL }
	[[ $RELEASE == "${PG_VERSION:-$RELEASE}" ]] ||
		die "$TARBALL holds PostgreSQL $RELEASE, but PG_VERSION is $PG_VERSION" "Correct PG_VERSION, PG_TARBALL or PG_MIRROR."
}

# Put REPO back at "upstream", whatever an earlier run left in it.
reset_repo() {
	rm -rf "$REPO"/.git/{rebase-apply,rebase-merge,index.lock,HEAD.lock}
	plain_git -C "$REPO" checkout -qf --detach upstream
	plain_git -C "$REPO" clean -qfdx
}

# Commit the patches on "upstream" without fuzz, and set REJECTED to the first that does not apply, if any.
am_series() {
	local patch
	REJECTED=
	reset_repo
	for patch in "$ROOT"/patches/*.patch; do
		plain_git -C "$REPO" am "$patch" 2>&1 | grep -E '^(Applying|error|fatal|Patch)' || {
			REJECTED=patches/${patch##*/}
			break
		}
	done
}

apply_series() {
	am_series
	[[ -z $REJECTED ]] ||
		die "$REJECTED does not apply to ${TARBALL##*/}" \
			"Restore it with git.  If you moved the series to another release, name that in PG_VERSION."
}

# As prepare_upstream, and set SERIES to the tag of the patched source.
prepare_series() {
	compgen -G "$ROOT/patches/*.patch" >/dev/null || die "there are no patches in $ROOT/patches"
	prepare_upstream
	SERIES=series-$(patches_digest "$ROOT/patches")
	hold_lock "$WORK/source.lock"
	if ! plain_git -C "$REPO" rev-parse -q --verify "refs/tags/$SERIES" >/dev/null; then
		if [[ $RELEASE == "$PINNED_VERSION" ]]; then
			step "Applying the series with git am" "$CACHE/logs/apply.log" apply_series
		else
			merge_series
		fi
		plain_git -C "$REPO" tag "$SERIES"
	fi
	release_lock
}

# export_series TREE REVISION FOLDER: the one form that patches/ is kept in.
export_series() {
	plain_git -C "$1" format-patch -q --zero-commit --no-signature --no-numbered --full-index -o "$3" "upstream..$2"
}

# series_for_release FOLDER: write the patches in a form that applies to RELEASE without fuzz.
series_for_release() {
	mkdir -p "$1"
	if [[ $RELEASE == "$PINNED_VERSION" ]]; then
		cp "$ROOT"/patches/*.patch "$1"
	else
		prepare_series
		export_series "$REPO" "$SERIES" "$(realpath "$1")"
	fi
}

# Set SOURCE to the tree in which a developer edits the series.
locate_edit_tree() { SOURCE=$(realpath -m "${SOURCE:-$ROOT/postgresql}"); }

# Stop unless SOURCE is such a tree, with all its work committed.
check_edit_tree() {
	[[ -d $SOURCE ]] || die "there is no source tree at $SOURCE" "Run \"make source\", or set SOURCE."
	check_is_18 "$SOURCE" "$SOURCE" >/dev/null
	if [[ ! -d $SOURCE/.git ]] || ! plain_git -C "$SOURCE" rev-parse -q --verify refs/tags/upstream >/dev/null; then
		die "$SOURCE is not a git tree with the tag \"upstream\"" "Tag the commit below the series, or run \"make source\" elsewhere."
	fi
	[[ ! -d $SOURCE/.git/rebase-merge && ! -d $SOURCE/.git/rebase-apply ]] ||
		die "a rebase is under way in $SOURCE" "Finish or abort it first."
	[[ -z $(plain_git -C "$SOURCE" status --porcelain) ]] ||
		die "$SOURCE has uncommitted changes" "Commit or remove them first."
}

# Record that SOURCE's HEAD and patches/ agree, so that later edits to either are noticed.
mark_in_step() {
	plain_git -C "$SOURCE" config pgcontention.patches "$(patches_digest "$ROOT/patches")"
	plain_git -C "$SOURCE" config pgcontention.commit "$(plain_git -C "$SOURCE" rev-parse HEAD)"
}
