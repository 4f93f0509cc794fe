# shellcheck shell=bash
# Incremental server builds in the cache, and private copies of them with the extension.
#
# A build is a folder with "tree" (a git work tree, built in place so that ccache
# sees the same paths in every build), "install", and "stamp", which names the
# source that "install" was made from and is written last.

. "$ROOT/tools/lib/series.sh"

export CCACHE_NOHASHDIR=1

# The installation finds its libraries wherever it is copied.
# shellcheck disable=SC2016
pg_make() { make -s -j"$JOBS" 'rpathdir=$$ORIGIN/../lib' "$@"; }

# with_ccache COMMAND...: for builds whose flags name plain gcc, as Debian's do.  debhelper changes HOME.
with_ccache() { CCACHE_DIR=$(ccache --get-config cache_dir) PATH=/usr/lib/ccache:$PATH "$@"; }

# select_flags opt|assert|exec-backend: set FLAGS and MODULES.
select_flags() {
	local extra=()
	# Not -C: if make runs configure again, as in a restored cache, configure rejects its own config.cache.
	FLAGS=(--with-openssl --with-lz4 --with-zstd --enable-depend --enable-tap-tests CC="ccache gcc")
	MODULES=(contrib/pg_stat_statements contrib/amcheck src/test/isolation src/test/perl)
	if [[ $1 != opt ]]; then
		FLAGS+=(--enable-cassert --enable-injection-points CFLAGS=-Og)
		MODULES+=(src/test/modules/injection_points)
	fi
	[[ $1 != exec-backend ]] || FLAGS+=(CPPFLAGS=-DEXEC_BACKEND)
	[[ " ${CONFIGURE_FLAGS:-}" != *" --prefix"* ]] || die "CONFIGURE_FLAGS must not hold --prefix" "Use PREFIX= instead."
	split_words extra CONFIGURE_FLAGS
	FLAGS+=("${extra[@]}")
}

check_out() {
	if [[ -f $BUILD/configured ]]; then
		rm -f "$(plain_git -C "$BUILD/tree" rev-parse --absolute-git-dir)/index.lock"
		plain_git -C "$BUILD/tree" checkout -qf --detach "$1"
	else
		rm -rf "$BUILD/tree"
		plain_git -C "$REPO" worktree add -qf --detach "$BUILD/tree" "$1"
		env -C "$BUILD/tree" ./configure "${FLAGS[@]}"
		touch "$BUILD/configured"
	fi
}

compile() {
	local folder
	rm -rf "$BUILD/destdir"
	for folder in . "${MODULES[@]}"; do
		pg_make -C "$BUILD/tree/$folder"
		pg_make -C "$BUILD/tree/$folder" install DESTDIR="$BUILD/destdir"
	done
	rm -rf "$BUILD/install"
	mv "$BUILD/destdir/usr/local/pgsql" "$BUILD/install"
}

# build_revision NAME KIND REVISION: bring a build up to date and set BUILD.  The caller must release_lock.
build_revision() {
	local wanted
	[[ $CACHE != *[!A-Za-z0-9/._+@-]* ]] ||
		die "PostgreSQL's makefiles cannot build in \"$CACHE\"" "Set PG_CONTENTION_CACHE to a path without spaces or punctuation."
	select_flags "$2"
	BUILD=$WORK/$1-$(printf '%s\n' "${FLAGS[@]}" | sha256sum | cut -c 1-8)
	wanted="$(plain_git -C "$REPO" rev-parse "$3^{tree}") ${MODULES[*]}"
	hold_lock "$BUILD/lock"
	[[ $(cat "$BUILD/stamp" 2>/dev/null) != "$wanted" ]] || return 0
	rm -f "$BUILD/stamp"
	step "Preparing the $1 build" "$BUILD/configure.log" check_out "$3"
	step "Compiling the $1 build (minutes, the first time)" "$BUILD/make.log" compile
	echo "$wanted" >"$BUILD/stamp"
}

# build_server stock|patched|assert|exec-backend: as build_revision.
build_server() {
	need source build
	if [[ $1 == stock ]]; then
		prepare_upstream
		build_revision stock opt upstream
	else
		prepare_series
		build_revision "$1" "${1/patched/opt}" "$SERIES"
	fi
}

# take_install PREFIX: copy the build just made, and let other runs use the cache.
take_install() {
	rm -rf "$1"
	cp -a "$BUILD/install" "$1"
	release_lock
}

# copy_debian_server MAJOR FOLDER: a private copy of Debian's server.  Prints its bin folder.
copy_debian_server() {
	mkdir -p "$2"
	tar -C / -chf - "usr/lib/postgresql/$1" "usr/share/postgresql/$1" usr/include/postgresql | tar -C "$2" -xf -
	rm -f "$2/usr/lib/postgresql/$1"/lib/pg_contention.* "$2/usr/share/postgresql/$1"/extension/pg_contention*
	echo "$2/usr/lib/postgresql/$1/bin"
}

# pgxs_install FOLDER BINDIR...: build a folder of the checkout against the first server, and install that binary in all.
pgxs_install() {
	local folder=$1 copy bindir library keep=() installed=()
	shift
	copy=$(mktemp -d "$SCRATCH/pgxs.XXX")
	copy_checkout "$copy"
	for bindir; do
		# The include paths differ from run to run; ccache must not see that.
		CCACHE_BASEDIR=$SCRATCH with_ccache make -s -j"$JOBS" -C "$copy/$folder" PG_CONFIG="$bindir/pg_config" "${keep[@]}" install
		library=$(find "$copy/$folder" -maxdepth 1 -name '*.so' -printf %f)
		keep=(--assume-old="$library")
		installed+=("$("$bindir/pg_config" --pkglibdir)/$library")
		cmp "${installed[0]}" "${installed[-1]}"
	done
	rm -rf "$copy"
}

# install_extension BINDIR...
install_extension() { step "Building the extension" "$CACHE/logs/extension.log" pgxs_install . "$@"; }

# stage_server NAME: build it, and copy it with the extension to $SCRATCH/NAME.
stage_server() {
	build_server "$1"
	take_install "$SCRATCH/$1"
	install_extension "$SCRATCH/$1/bin"
}

# Copy both optimised servers to SCRATCH, with one extension binary, and export their prefixes.
stage_optimised_pair() {
	export STOCK_PREFIX=$SCRATCH/stock PATCHED_PREFIX=$SCRATCH/patched
	build_server stock
	take_install "$STOCK_PREFIX"
	build_server patched
	take_install "$PATCHED_PREFIX"
	install_extension "$STOCK_PREFIX/bin" "$PATCHED_PREFIX/bin"
}

# Copy the assertion build just made to $SCRATCH/assert, with the files of its own test suites.
take_assert_install() {
	rm -rf "$SCRATCH/suites"
	mkdir "$SCRATCH/suites"
	cp -a "$BUILD"/tree/src/test/{regress,isolation} "$SCRATCH/suites"
	take_install "$SCRATCH/assert"
	mv "$SCRATCH/suites" "$SCRATCH/assert"
}

# Put the assertion build in $SCRATCH/assert, ready for any of our tests, and
# a twin built with -DLWLOCK_STATS, against which a test checks our counts.
stage_assert_server() {
	export LWLOCK_STATS_PREFIX=$SCRATCH/lwlock-stats
	build_server assert
	pg_make -C "$BUILD/tree/src/backend" -f Makefile -f - lwlock-stats OUTPUT="$SCRATCH/postgres" <"$ROOT/tools/lib/lwlock-stats.mk"
	take_assert_install
	install_test_code
	cp -al "$SCRATCH/assert" "$LWLOCK_STATS_PREFIX"
	mv "$SCRATCH/postgres" "$LWLOCK_STATS_PREFIX/bin"
}

# Add the extension and the test modules to $SCRATCH/assert.
install_test_code() {
	local makefile name
	install_extension "$SCRATCH/assert/bin"
	for makefile in "$ROOT"/test/modules/*/Makefile; do
		name=$(basename "${makefile%/*}")
		step "Building $name" "$CACHE/logs/$name.log" pgxs_install "test/modules/$name" "$SCRATCH/assert/bin"
	done
}
