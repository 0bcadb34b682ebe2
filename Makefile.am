AM_CPPFLAGS = -D_GNU_SOURCE -include build-config.h -I$(srcdir)/src $(DEPS_CFLAGS)
AM_CFLAGS = $(POSTERN_CFLAGS)
AM_LDFLAGS = $(POSTERN_LDFLAGS)
ARFLAGS = cr
LDADD = libpostern.a $(DEPS_LIBS)

bin_PROGRAMS = postern
noinst_LIBRARIES = libpostern.a
EXTRA_DIST = README.md

include src/local.am
include tests/local.am
