# A library of their own, so that tests and fuzzers can hand them bytes in memory.
noinst_LIBRARIES += libreaders.a
libreaders_a_SOURCES = \
	src/forensics/readers/capture.h \
	src/forensics/readers/foreign.c \
	src/forensics/readers/format.h \
	src/forensics/readers/fragments.c \
	src/forensics/readers/message.c \
	src/forensics/readers/packet.c \
	src/forensics/readers/pcap.c \
	src/forensics/readers/pcapng.c \
	src/forensics/readers/queue.c \
	src/forensics/readers/queue.h \
	src/forensics/readers/recent.c \
	src/forensics/readers/recent.h \
	src/forensics/readers/stream.c \
	src/forensics/readers/stream.h \
	src/forensics/readers/tcp.c
