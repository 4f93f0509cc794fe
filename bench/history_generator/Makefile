# The generator behind bench/history_size, which builds it in a scratch folder.  It is never installed.

here := $(dir $(firstword $(MAKEFILE_LIST)))
vpath %.c $(here) $(here)../../extension/store

MODULE_big = history_generator
OBJS = history_generator.o history_decoder.o history_encoder.o history_folder.o history_format.o \
	history_thinning.o redaction.o row_folding.o unended_waits.o
PG_CPPFLAGS = -I$(here)../../extension
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
