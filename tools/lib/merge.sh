# shellcheck shell=bash
# The series on a release other than the pinned one: merging it, and whether it is verified there.
#
# A patch's context can match in the wrong place once a release has moved the code
# around it.  So we merge, which takes each file as it was when the patch was written.
# Those files come from the pinned release, with the series applied in its own repository.

# Were the patches just applied made from these very files?  Each names the hashes of the files that it changes.
applied_exactly() {
	[[ -z $REJECTED ]] &&
		cmp -s <(grep -h '^index ' "$ROOT"/patches/*.patch) \
			<(plain_git -C "$REPO" log --reverse --patch --full-index --format= upstream.. | grep '^index ')
}

# report_conflict PATCH FILE...
report_conflict() {
	die "$1 conflicts with PostgreSQL $RELEASE, in:" "${@:2}" "" \
		"Nothing was built or installed.  There are three ways forward:" \
		"- Get a newer pg_contention, which may have been moved to $RELEASE." \
		"- Run stock $RELEASE meanwhile, to have its fixes: see \"Going back\" in docs/install.md." \
		"- Resolve the conflict yourself:" \
		"    env -u PG_VERSION -u PG_TARBALL -u PG_SHA256 make source" \
		"    ${PG_TARBALL:+PG_TARBALL=${PG_TARBALL@Q} PG_SHA256=$TARBALL_SHA256 }PG_VERSION=$RELEASE tools/series/rebase" \
		"  then do as that says, and repeat this command."
}

# Name the C files in which the release's fixes and the series meet.
report_overlap() {
	local files
	files=$(comm -12 <(plain_git -C "$REPO" diff --name-only "$1" upstream -- '*.[ch]' | sort) \
		<(plain_git -C "$REPO" diff --name-only upstream HEAD | sort))
	[[ -z $files ]] || say "$RELEASE and the series both change these files.  They merged, but a fix to code that" \
		"the series replaces may still need porting:"$'\n'"$files"
}

# rebase_from REPOSITORY: leave at HEAD the series of that repository, merged with our release.
rebase_from() {
	local base patches=("$ROOT"/patches/*.patch) number files log=$CACHE/logs/merge.log
	reset_repo
	plain_git -C "$REPO" fetch -qf --no-tags "$1" refs/tags/upstream:refs/pinned/upstream "refs/tags/$SERIES:refs/pinned/series"
	base=$(plain_git -C "$REPO" rev-parse refs/pinned/upstream)
	if ! plain_git -C "$REPO" rebase --onto upstream "$base" 'refs/pinned/series^0' >"$log" 2>&1; then
		mapfile -t files < <(plain_git -C "$REPO" diff --name-only --diff-filter=U)
		((${#files[@]} > 0)) || die "git could not merge the series" "Its messages are in $log"
		number=$(plain_git -C "$REPO" rev-list --count "$base..REBASE_HEAD")
		reset_repo
		report_conflict "patches/${patches[number - 1]##*/}" "${files[@]}"
	fi
	report_overlap "$base"
}

# Leave the series at HEAD of REPO, or stop.
merge_series() {
	local pinned log=$CACHE/logs/merge-base.log
	mkdir -p "$CACHE/logs"
	say "Merging the series, which is written for $PINNED_VERSION, with $RELEASE"
	am_series >"$CACHE/logs/apply.log"
	if applied_exactly; then
		return
	elif pinned=$(env -u PG_VERSION -u PG_TARBALL -u PG_SHA256 "$ROOT/tools/series/apply" 2>"$log"); then
		rebase_from "$pinned"
	elif [[ -z $REJECTED ]]; then
		say "warning: the patches were placed by their context alone, since a merge needs the series on $PINNED_VERSION: see $log"
	else
		cat "$log" >&2
		die "$REJECTED needs a three-way merge, which needs the series on $PINNED_VERSION too" \
			"If that release cannot be downloaded, copy postgresql-$PINNED_VERSION.tar.bz2 to $DOWNLOADS and try again."
	fi
}

# After prepare_series: record that all of "make test" has passed on this release with these patches.
mark_verified() { date +%F >"$WORK/$SERIES.verified"; }

# After prepare_series: say how far the series can be trusted on a release that is not the pinned one.
warn_unverified() {
	if [[ $RELEASE == "$PINNED_VERSION" ]]; then
		return
	elif [[ -f $WORK/$SERIES.verified ]]; then
		say "The series passed \"make test\" on $RELEASE here, on $(<"$WORK/$SERIES.verified")."
	else
		say "warning: the series is verified on $PINNED_VERSION.  On $RELEASE it is unverified until this passes:"
		say "  make test PG_VERSION=$RELEASE${PG_TARBALL:+ PG_TARBALL=${PG_TARBALL@Q} PG_SHA256=$TARBALL_SHA256}"
	fi
}
