libcore_a_SOURCES += \
	include/dnsmoat/engine/event.h \
	src/engine/event.c
