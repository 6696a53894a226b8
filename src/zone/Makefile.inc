libcore_a_SOURCES += \
	include/dnsmoat/zone/zone.h \
	src/zone/build.c \
	src/zone/build.h \
	src/zone/entry.c \
	src/zone/entry.h \
	src/zone/fields.c \
	src/zone/fields.h \
	src/zone/generate.c \
	src/zone/generate.h \
	src/zone/hosts.c \
	src/zone/location.c \
	src/zone/location.h \
	src/zone/master.c \
	src/zone/zone.c

unit_tests += \
	tests/unit/zone/test_ferret \
	tests/unit/zone/test_hosts \
	tests/unit/zone/test_lookup \
	tests/unit/zone/test_master
EXTRA_DIST += tests/unit/zone/zones.h
