# shellcheck shell=bash
# PostgreSQL's pgindent, applied to our C files and to those that the series adds.

. "$ROOT/tools/lib/build.sh"

# Put PostgreSQL's style tools and the series' new files in $SCRATCH/style.
prepare_c_style() {
	local files
	prepare_series
	mapfile -t files < <(series_new_files)
	mkdir "$SCRATCH/style"
	plain_git -C "$REPO" archive "$SERIES" src/tools/{pgindent,perlcheck} "${files[@]}" | tar -x -C "$SCRATCH/style"
	if [[ ! -x $WORK/pg_bsd_indent ]]; then
		build_server assert
		pg_make -C "$BUILD/tree/src/tools/pg_bsd_indent"
		mv "$BUILD/tree/src/tools/pg_bsd_indent/pg_bsd_indent" "$WORK"
		release_lock
	fi
}

# It leaves temporary files in its working folder when interrupted, so paths are absolute or within ours.
pgindent() {
	local folder=$SCRATCH/style/src/tools/pgindent
	env -C "$SCRATCH/style" perl "$folder/pgindent" --indent="$WORK/pg_bsd_indent" --typedefs="$folder/typedefs.list" "$@"
}

our_c_files() { printf '%s\n' "$ROOT"/{extension,extension/*,test/modules/*}/*.[ch] | grep -vF '*'; }

# Our type names, read from the sources so that nobody keeps a list.
our_typedefs() {
	our_c_files | xargs -d '\n' sed -nE -e 's/^\}\s*(\w+);.*/\1/p' \
		-e 's/^typedef [^(]*\(\*(\w+)\).*/\1/p' -e 's/^typedef [^(]*\W(\w+)(\[.*\])?;.*/\1/p' | paste -sd ,
}

# pgindent_ours OPTION...: on FORMAT_FILES or on all.
pgindent_ours() {
	local files=("${FORMAT_FILES[@]}")
	((${#files[@]} > 0)) || mapfile -t files < <(our_c_files)
	pgindent --list-of-typedefs="$(our_typedefs)" "$@" "${files[@]}"
}

pgindent_series() {
	local files
	mapfile -t files < <(series_new_files | grep '\.[ch]$')
	((${#files[@]} == 0)) || pgindent "$@" "${files[@]}"
}
