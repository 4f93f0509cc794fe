MODULES = buffer_version_probe
EXTENSION = buffer_version_probe
DATA = buffer_version_probe--1.0.sql

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
