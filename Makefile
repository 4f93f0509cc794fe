# PGXS for the extension, and entry points for the scripts in tools/.
# "make help" lists the commands.

root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
tools := $(root)/tools

# These need no PostgreSQL installation, so they must not load PGXS.
COMMANDS = help demo psql server stock-server source patches bench lint \
	test test-world test-conda test-packages dist deb \
	server-deb test-server-deb test-meson test-sgml test-32bit

ifneq (,$(filter-out $(COMMANDS),$(or $(MAKECMDGOALS),all)))

PG_CONFIG ?= pg_config
pg_version := $(shell $(PG_CONFIG) --version 2>/dev/null)
ifeq (,$(pg_version))
$(error cannot run "$(PG_CONFIG)": install PostgreSQL's server development files or set PG_CONFIG=/path/to/pg_config ("make help" lists the commands that need neither))
endif
ifeq (,$(filter 15% 16% 17% 18%,$(word 2,$(pg_version))))
$(error pg_contention supports PostgreSQL 15 to 18, but "$(PG_CONFIG)" belongs to $(pg_version): set PG_CONFIG=/path/to/pg_config)
endif
PGXS := $(shell $(PG_CONFIG) --pgxs)

# Debian's client packages bring pg_config and PGXS, but not the server's headers.
pg_major := $(shell echo '$(word 2,$(pg_version))' | cut -c 1-2)
needed := $(PGXS)
ifneq (,$(filter-out clean distclean uninstall installcheck,$(or $(MAKECMDGOALS),all)))
needed += $(shell $(PG_CONFIG) --includedir-server)/postgres.h
endif
missing := $(firstword $(filter-out $(wildcard $(needed)),$(needed)))
ifneq (,$(missing))
$(error $(missing) is missing: install the server development files of PostgreSQL $(pg_major), which are in the package postgresql-server-dev-$(pg_major) on Debian and Ubuntu, and in postgresql$(pg_major)-devel among postgresql.org's RPMs)
endif

ifneq ($(root),.)
VPATH = $(root)
endif
in_tree = $(patsubst $(root)/%,%,$(sort $(wildcard $(root)/$(1))))

MODULE_big = pg_contention
PGFILEDESC = "pg_contention - lock waits and lock statistics"
OBJS = $(patsubst %.c,%.o,$(call in_tree,extension/*.c) $(call in_tree,extension/*/*.c))
PG_CPPFLAGS = -I$(root)/extension
EXTENSION = extension/pg_contention
DATA_built = pg_contention--1.0.sql pg_contention--1.0--1.1.sql
EXTRA_CLEAN = extension/built-for test-output
NO_INSTALLCHECK = 1

# No function here gains from JIT inlining, so do not require clang.
override with_llvm = no

include $(PGXS)

# Packaged PGXS tracks no headers, and none notices a change of server.
$(OBJS): $(call in_tree,extension/*/*.h) extension/built-for

extension/built-for: FORCE
	@mkdir -p $(sort $(dir $(OBJS)))
	@echo '$(pg_version) $(includedir_server)' | cmp -s - $@ || echo '$(pg_version) $(includedir_server)' >$@

# A script is its parts, joined in name order.  The folder changes when a part is removed.
pg_contention--1.0.sql: $(call in_tree,extension/sql/1.0/*.sql) extension/sql/1.0
	cat $(filter %.sql,$^) >$@

pg_contention--1.0--1.1.sql: $(call in_tree,extension/sql/1.1/*.sql) extension/sql/1.1
	cat $(filter %.sql,$^) >$@

installcheck:
	@$(tools)/testing/run-tests --bindir '$(bindir)' $(TESTS)

.PHONY: FORCE installcheck
.DELETE_ON_ERROR:

endif

# Variables given on the command line reach the scripts in their environment.
.PHONY: $(COMMANDS)

help:
	@cat $(tools)/help.txt

demo psql bench:
	@$(tools)/try/$@

server:
	@$(tools)/series/server patched

stock-server:
	@$(tools)/series/server stock

source:
	@$(tools)/series/source

patches:
	@$(tools)/series/export-patches

test:
	@$(tools)/testing/test $(ONLY)

test-world test-conda:
	@$(tools)/testing/$@

test-meson test-sgml test-32bit:
	@$(tools)/testing/other-builds $(@:test-%=%)

lint:
	@$(tools)/style/lint $(ONLY)

deb dist test-packages server-deb test-server-deb:
	@$(tools)/packaging/$@
