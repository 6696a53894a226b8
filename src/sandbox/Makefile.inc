libserver_a_SOURCES += \
	include/dnsmoat/sandbox/firewall.h \
	include/dnsmoat/sandbox/netns.h \
	include/dnsmoat/sandbox/process.h \
	include/dnsmoat/sandbox/sandbox.h \
	src/sandbox/channel.c \
	src/sandbox/confine.c \
	src/sandbox/descriptors.h \
	src/sandbox/firewall.c \
	src/sandbox/identity.c \
	src/sandbox/init.c \
	src/sandbox/internal.h \
	src/sandbox/job.c \
	src/sandbox/mounts.c \
	src/sandbox/netns.c \
	src/sandbox/network.c \
	src/sandbox/process.c \
	src/sandbox/sandbox.c \
	src/sandbox/sets.c \
	src/sandbox/sets.h

unit_tests += tests/unit/sandbox/test_firewall
