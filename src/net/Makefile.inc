libserver_a_SOURCES += \
	include/dnsmoat/net/control.h \
	include/dnsmoat/net/fetcher.h \
	include/dnsmoat/net/hook.h \
	include/dnsmoat/net/loop.h \
	include/dnsmoat/net/metrics.h \
	include/dnsmoat/net/server.h \
	src/net/acceptor.c \
	src/net/acceptor.h \
	src/net/control.c \
	src/net/control_client.c \
	src/net/control_socket.c \
	src/net/control_socket.h \
	src/net/fetcher.c \
	src/net/holder.c \
	src/net/hook.c \
	src/net/loop.c \
	src/net/metrics.c \
	src/net/server.c \
	src/net/sockets.c \
	src/net/sockets.h \
	src/net/steering.c \
	src/net/steering.h \
	src/net/stream.c \
	src/net/stream.h \
	src/net/tcp.c \
	src/net/tcp.h \
	src/net/udp.c \
	src/net/udp.h \
	include/dnsmoat/net/watch.h

unit_tests += \
	tests/unit/net/test_control \
	tests/unit/net/test_fetcher \
	tests/unit/net/test_hook \
	tests/unit/net/test_loop \
	tests/unit/net/test_metrics \
	tests/unit/net/test_server \
	tests/unit/net/test_steering

EXTRA_DIST += tests/unit/net/loopback.h

libserver_a_SOURCES += include/dnsmoat/net/spawner.h src/net/spawner.c
