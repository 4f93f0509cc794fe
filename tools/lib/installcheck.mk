# PGXS's installcheck for the files in TESTS, on temporary instances.
# tools/testing/run-tests calls it in a copy of the checkout, as the servers' user.

REGRESS := $(patsubst sql/%.sql,%,$(filter sql/%.sql,$(TESTS)))
ISOLATION := $(patsubst test/specs/%.spec,%,$(filter test/specs/%.spec,$(TESTS)))
PROVE_TESTS := $(filter %.pl,$(TESTS))
TAP_TESTS := $(PROVE_TESTS)

# A test that calls make must not inherit our command line.
unexport MAKEFLAGS PG_CONFIG

# An out-of-tree build may have left the real checkout in the environment's VPATH.
VPATH = .

ENCODING = UTF8
NO_LOCALE = 1
REGRESS_OPTS = --outputdir=regress --temp-instance=tmp_check_regress --temp-config=test/installcheck.conf
ISOLATION_OPTS = --outputdir=isolation --temp-instance=tmp_check_iso --temp-config=test/installcheck.conf

# Without this, PGXS would pass over the TAP tests and succeed.  run-tests has looked for what they need.
override enable_tap_tests = yes
override PROVE = prove

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# The tests mostly wait, so three at a time suit even two cores.
PG_PROVE_FLAGS += $(addprefix -I ,$(PG_TEST_PERL) test/perl) --norc --jobs 3 --timer --formatter TallyFormatter
