MODULES = buffer_probe
EXTENSION = buffer_probe
DATA = buffer_probe--1.0.sql

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
