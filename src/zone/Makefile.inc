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
	src/zone/master.c \
	src/zone/zone.c
