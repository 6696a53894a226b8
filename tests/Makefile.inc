# A unit test is one file, tests/unit/MODULE/test_NAME.c, named in its module's Makefile.inc.
LDADD = libtesting.a $(SERVER_LIBS) $(CMOCKA_LIBS)
check_LIBRARIES = libtesting.a
libtesting_a_SOURCES = tests/unit/testing.c tests/unit/testing.h

if HAVE_CMOCKA
check_PROGRAMS = $(unit_tests) $(test_helpers)
TESTS = $(unit_tests)
endif
