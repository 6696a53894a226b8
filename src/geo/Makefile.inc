libcore_a_SOURCES += \
	include/dnsmoat/geo/geo.h \
	src/geo/geo.c

unit_tests += tests/unit/geo/test_geo
