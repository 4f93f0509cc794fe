# shellcheck shell=bash
# The cases that test/tools/run runs: every function named test_*.

test_corrupt_tarball() {
	cp "$PG_TARBALL" "$HERE/good"
	truncate -s -10 "$PG_TARBALL"
	refuses 'is corrupt.*SHA-256' make source
	test ! -e postgresql
	PG_TARBALL=$HERE/good says 'lock: Spell ten' make source
	PG_TARBALL=$HERE/absent refuses 'absent, which is not a file' make source
}

test_download() {
	local good=$PG_TARBALL served=$HERE/mirror/v18.6/postgresql-18.6.tar.bz2
	pin_mock_tarball
	unset PG_TARBALL PG_SHA256
	refuses 'cannot download.*set PG_TARBALL' tools/series/fetch
	install -D /dev/null "$served"
	refuses 'download of .* is corrupt' tools/series/fetch
	cp "$good" "$served"
	echo more >>"$(tools/series/fetch)"
	says 'Discarding .* corrupt' tools/series/fetch
	rm "$served"
	cmp "$good" "$(tools/series/fetch)"
}

test_missing_tool() {
	sed 's/command:bison /command:no-such-bison /' "$ROOT/tools/lib/packages.sh" >tools/lib/packages.sh
	mock_command apt-get false
	refuses 'missing system packages: bison.*apt-get install bison' make server
	echo 'debian_major() { echo 99; }' >>tools/lib/packages.sh
	refuses 'apt-get install bison.* postgresql-99 postgresql-server-dev-99.*0 passed, 1 failed' make test
	test ! -e install/patched/bin
}

test_running_cluster_is_not_upgraded() {
	local install=(bash -c '. tools/lib/common.sh; . tools/lib/packages.sh; apt_install headers')
	mock_command apt-get 'echo "Inst postgresql-15 [15.1] (15.2)"'
	mock_command pg_lsclusters 'echo 15 main 5432 online'
	refuses 'restart a running cluster.*apt-get install headers' "${install[@]}"
	mock_command pg_lsclusters 'echo 15 main 5432 down'
	"${install[@]}"
}

test_not_postgresql_18() {
	mock_tarball 17.2
	refuses 'is not PostgreSQL 18: it is 17.2' make source
	refuses 'is not PostgreSQL 18: it is 17.2' make source
	refuses 'is not PostgreSQL 18: it is 17.2' make patches SOURCE="$HERE/postgresql-17.2"
	refuses 'is not PostgreSQL 18' make source SOURCE="$PWD/tools"
}

test_patch_needs_fuzz() {
	cp -r patches "$HERE/good"
	sed -i 's/^ 7$/ seven/' patches/0001*
	refuses '0001-lock-Spell-ten.patch does not apply' make source
	refuses '0001-lock-Spell-ten.patch does not apply' make server
	cp "$HERE"/good/* patches
	make source
	grep -q ten postgresql/lock.c
}

test_patch_not_in_exported_form() {
	pin_mock_tarball
	says '3 passed, 0 failed$' tools/series/check-series
	sed -i 's/^@@ -7,7 +7,7/@@ -6,7 +6,7/' patches/0001*
	refuses 'not in its exported form.*2 passed, 1 failed$' tools/series/check-series
}

test_round_trip_ignores_git_settings() {
	cp -r patches "$HERE/before"
	printf '[diff]\nnoprefix = true\n[format]\nsignoff = true\n' >"$HERE/.gitconfig"
	HOME=$HERE make source patches
	diff -r patches "$HERE/before"
}

test_edits_are_never_overwritten() {
	make source
	echo 21 >>postgresql/lock.c
	refuses 'uncommitted changes' make source
	refuses 'uncommitted changes' make patches
	plain_git -C postgresql commit -qa --fixup HEAD
	refuses 'not exported' make source
	refuses 'fixup commits' make patches
	plain_git -C postgresql commit -q --amend -m 'lock: Count on'
	make patches
	grep -qx +21 patches/0002-lock-Count-on.patch
	sed -i 's/^+21$/+22/' patches/0002*
	refuses 'patches/ has changed' make patches
	make source
	grep -qx 22 postgresql/lock.c
}

test_rebase_on_new_release() {
	make source
	mock_tarball 18.7
	tools/series/rebase
	make patches
	pin_mock_tarball
	says '3 passed, 0 failed$' tools/series/check-series
	grep -q 18.7 postgresql/configure.ac
}

test_failed_build_resumes() {
	touch "$BREAK"
	refuses 'the compiler broke.*whole log is in' make server
	refuses 'the compiler broke' make server
	rm "$BREAK"
	make server stock-server
	grep -qx ten install/patched/bin/postgres
	grep -qx 10 install/stock/bin/postgres
	sed -i 's/^+ten$/+TEN/' patches/0001*
	make server PREFIX="$HERE/else where"
	grep -qx TEN "$HERE/else where/bin/postgres"
}

test_bad_build_settings() {
	install -D /dev/null "$HERE/theirs/bin/postgres"
	refuses 'did not make' make server PREFIX="$HERE/theirs"
	test ! -s "$HERE/theirs/bin/postgres"
	refuses 'Use PREFIX=' make server CONFIGURE_FLAGS=--prefix=/x
	refuses 'unmatched quote' make server CONFIGURE_FLAGS="CFLAGS='-O2"
	refuses 'Set PG_CONTENTION_CACHE' make server PG_CONTENTION_CACHE="$HERE/a b"
}

test_unsupported_pg_config() {
	mock_command pg_config 'echo PostgreSQL 14.9'
	refuses 'supports PostgreSQL 15 to 18.*14.9' make
	refuses 'cannot run "absent"' make install PG_CONFIG=absent
	says 'make demo' make help PG_CONFIG=absent
}

test_missing_server_headers() {
	mock_command pg_config "case \$1 in
		--version) echo 'PostgreSQL 17.2 (Debian 17.2-1)' ;;
		--pgxs) echo $HERE/pgxs.mk ;;
		*) echo $HERE/include ;; esac"
	refuses 'pgxs.mk is missing.*postgresql-server-dev-17 ' make install
	echo 'install uninstall: ; @echo PGXS ran $@' >"$HERE/pgxs.mk"
	refuses 'postgres.h is missing.*postgresql-server-dev-17 ' make install
	refuses 'postgres.h is missing' make
	says 'PGXS ran uninstall' make uninstall
	install -D /dev/null "$HERE/include/postgres.h"
	says 'PGXS ran install' make install
}

test_wrong_source_package() {
	printf 'Version: %s\n' 17.9-1 >old.dsc
	printf 'Version: %s\n' 18.99-1 >new.dsc
	printf 'Version: %s\n' 18.99-1+contention1.1.0 >ours.dsc
	refuses 'there is no source package absent.dsc' tools/debian-source out absent.dsc
	refuses 'is not PostgreSQL 18: it is 17.9-1' tools/debian-source out old.dsc
	refuses 'holds PostgreSQL 18.99.*PG_VERSION=18.99' tools/debian-source out new.dsc
	refuses 'has the series already' tools/debian-source out ours.dsc
	test ! -e out
}

test_model_that_cannot_fail() {
	cat >model.pml <<-'END'
		// must-fail: BROKEN
		// must-fail: HARMLESS
		init {
		#ifdef BROKEN
			assert(false);
		#endif
			skip
		}
	END
	refuses 'failure: model.pml must fail with HARMLESS.2 passed, 1 failed$' tools/testing/check-models model.pml
	refuses '2 passed, 1 failed$' tools/testing/check-models model.pml

	# Models that are checked side by side have one total.
	echo 'init { skip }' >other.pml
	JOBS=2 refuses '3 passed, 1 failed$' tools/testing/check-models model.pml other.pml

	# A check that is killed before it has counted anything is a failure too.
	mock_command xargs 'exit 125'
	refuses 'stopped early.*0 passed, 1 failed$' tools/testing/check-models model.pml other.pml
	rm "$HERE/bin/xargs"

	# What has passed is not compiled again, until a file that it includes changes.
	echo '#define SAFE true' >safe.h
	printf '#include "safe.h"\ninit { assert(SAFE) }\n' >model.pml
	tools/testing/check-models model.pml
	mock_command ccache false
	tools/testing/check-models model.pml
	rm "$HERE/bin/ccache"
	echo '#define SAFE false' >safe.h
	refuses 'found a violation' tools/testing/check-models model.pml
}

test_lint_looks_at_what_has_changed() {
	mock_command shellcheck "[ \$1 = --version ] || { echo \"\$*\" >$HERE/checked; ! grep -x bad \"\$@\"; }"
	install /dev/stdin script <<<'#!/bin/sh'
	touch .shellcheckrc
	make lint ONLY=shellcheck
	echo bad >>script
	refuses '0 passed, 1 failed' make lint ONLY=shellcheck
	refuses '0 passed, 1 failed' make lint ONLY=shellcheck
	test "$(<"$HERE/checked")" = ./script
	sed -i /bad/d script
	echo : >>tools/lib/cluster.sh
	make lint ONLY=shellcheck
	grep -q tools/try/demo "$HERE/checked"
}

test_dead_step_is_a_failure() {
	mock_command apt-cache true
	printf '#!/bin/sh\nkill -KILL $$\n' >tools/testing/check-models
	pin_mock_tarball
	refuses '3 passed, 1 failed$' tools/testing/test series models
	touch "$BREAK"
	refuses 'the compiler broke.*0 passed, 1 failed$' tools/testing/test regress
}

test_tap_counts() {
	cat >1-mixed.pl <<<'print "ok 1\nok 2 # skip why\nnot ok 3\nnot ok 4 # TODO later\n1..4\n"'
	cat >2-cut-short.pl <<<'print "ok 1\n"'
	cat >3-bad-exit.pl <<<'print "ok 1\n1..1\n"; exit 3'
	cat >4-killed.pl <<<'print "ok 1\n1..1\n"; close STDOUT; kill KILL => $$'
	: >5-silent.pl
	cat >6-whole.pl <<<'print "1..0 # SKIP because\n"'
	TAP_COUNTS=counts PERL5LIB=tools/lib refuses FAIL prove --norc --jobs 3 --formatter TallyFormatter ./*.pl
	diff -b <(sort -k 4 counts) - <<-END
		1 1 2 ./1-mixed.pl why; later
		1 1 0 ./2-cut-short.pl
		1 1 0 ./3-bad-exit.pl
		1 1 0 ./4-killed.pl
		0 1 0 ./5-silent.pl
		0 0 1 ./6-whole.pl because
	END
}

test_hung_test_fails() {
	cat >hung.pl <<<'sub wait_for_nothing { sleep 1 for 1 .. 60 } wait_for_nothing(); print "ok 1\n1..1\n"'
	PG_TEST_TIMEOUT_DEFAULT=1 refuses 'main::wait_for_nothing' perl -I tools/lib -MTestDeadline hung.pl
}

test_layers() {
	local good=$HERE/layers
	mkdir -p "$good"/{views,store}
	echo 'extern int pgc_count;' >"$good/store/ring.h"
	printf '#include "store/ring.h"\nint pgc_count;\n' >"$good/store/ring.c"
	echo '#include "store/ring.h"' | tee "$good/views/rows.h" >"$good/store/table.h"
	tools/style/check-layers "$good"

	# breaks MESSAGE FILE LINE
	breaks() {
		rm -rf "$HERE/bad"
		cp -r "$good" "$HERE/bad"
		echo "$3" >>"$HERE/bad/$2"
		refuses "$1" tools/style/check-layers "$HERE/bad"
	}
	breaks 'from a layer above' store/ring.c '#include "views/rows.h"'
	breaks 'from a layer above' store/ring.c '#include "../views/rows.h"'
	breaks 'in a circle' store/ring.c '#include "store/table.h"'
	breaks 'include its header instead' store/ring.c 'extern void pgc_rows(void);'
	breaks 'ring.c does not define' store/ring.h 'extern void pgc_rows(void);'
	breaks 'reads a catalog' store/ring.c 'SearchSysCache1(RELOID, 0);'
	breaks 'whether the server is patched' views/rows.c 'if (pgc_core)'
	breaks 'none of the layers' stray.c ''
}

test_paths_of_earlier_manuals() {
	local name
	for name in arm-barriers check-{layers,models,mutants,prefixes} core-suites debian-source exporter-jobs format \
		rebase safety test test-world torture update-reference; do
		test -x "tools/$name" || die "tools/$name is gone"
	done
	refuses 'there is no suite "none"' tools/core-suites -c work_mem=64 none
	refuses 'there is no test group "none"' tools/test none
}
