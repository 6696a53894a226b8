libserver_a_SOURCES += \
	include/dnsmoat/daemon/daemon.h \
	src/daemon/daemon.c \
	src/daemon/events.c \
	src/daemon/events.h \
	src/daemon/internal.h \
	src/daemon/privileges.c \
	src/daemon/privileges.h \
	src/daemon/reload.c \
	src/daemon/reload.h \
	src/daemon/wiring.c \
	src/daemon/wiring.h
