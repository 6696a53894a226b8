# A library of their own, so that tests and fuzzers can hand them bytes in memory.
noinst_LIBRARIES += libreaders.a
libreaders_a_SOURCES = \
	src/forensics/fields.c \
	src/forensics/readers/bind.c \
	src/forensics/readers/calendar.c \
	src/forensics/readers/capture.h \
	src/forensics/readers/coredns.c \
	src/forensics/readers/csv.c \
	src/forensics/readers/csv.h \
	src/forensics/readers/dnsmasq.c \
	src/forensics/readers/export_row.c \
	src/forensics/readers/foreign.c \
	src/forensics/readers/format.h \
	src/forensics/readers/fragments.c \
	src/forensics/readers/json_lines.c \
	src/forensics/readers/message.c \
	src/forensics/readers/packet.c \
	src/forensics/readers/pcap.c \
	src/forensics/readers/pcapng.c \
	src/forensics/readers/queue.c \
	src/forensics/readers/queue.h \
	src/forensics/readers/recent.c \
	src/forensics/readers/recent.h \
	src/forensics/readers/route53.c \
	src/forensics/readers/stamp.c \
	src/forensics/readers/stamp.h \
	src/forensics/readers/stream.c \
	src/forensics/readers/stream.h \
	src/forensics/readers/suricata.c \
	src/forensics/readers/tcp.c \
	src/forensics/readers/text.c \
	src/forensics/readers/text.h \
	src/forensics/readers/unbound.c \
	src/forensics/readers/values.c \
	src/forensics/readers/zeek.c
