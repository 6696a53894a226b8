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
libserver_a_SOURCES += \
	src/daemon/exposition.c \
	src/daemon/exposition.h \
	src/daemon/hook_event.c \
	src/daemon/hook_event.h \
	src/daemon/log_loss.c \
	src/daemon/log_loss.h \
	src/daemon/messages.c \
	src/daemon/messages.h
unit_tests += tests/unit/daemon/test_events

libserver_a_SOURCES += \
	src/daemon/control.c \
	src/daemon/control.h \
	src/daemon/control_changes.c \
	src/daemon/control_message.c \
	src/daemon/control_message.h \
	src/daemon/control_review.c \
	src/daemon/control_views.c

unit_tests += tests/unit/daemon/test_control_message
libserver_a_SOURCES += src/daemon/egress.c src/daemon/egress.h

libserver_a_SOURCES += \
	src/daemon/confinement.c \
	src/daemon/confinement.h \
	src/daemon/hook_process.c \
	src/daemon/hook_process.h
unit_tests += tests/unit/daemon/test_confinement
libserver_a_SOURCES += src/daemon/lookout.c src/daemon/lookout.h
libserver_a_SOURCES += src/daemon/supervisor.c src/daemon/supervisor.h
