libcore_a_SOURCES += \
	include/dnsmoat/geo/geo.h \
	src/geo/geo.c
