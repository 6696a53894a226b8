bin_PROGRAMS += dnsmoat-log
dnsmoat_log_LDADD = libreaders.a $(CORE_LIBS) $(PCAP_LIBS) $(ZLIB_LIBS)
dnsmoat_log_SOURCES = \
	src/forensics/alerts.c \
	src/forensics/audit.c \
	src/forensics/commands.h \
	src/forensics/fields.h \
	src/forensics/filter.c \
	src/forensics/filter.h \
	src/forensics/input.c \
	src/forensics/input.h \
	src/forensics/listing.c \
	src/forensics/listing.h \
	src/forensics/main.c \
	src/forensics/search.c \
	src/forensics/summary.c \
	src/forensics/tail.c \
	src/forensics/readers/own_log.c \
	src/forensics/readers/source.h

dnsmoat_log_SOURCES += \
	src/forensics/export.c \
	src/forensics/import.c \
	src/forensics/progress.c \
	src/forensics/progress.h \
	src/forensics/scoring.c \
	src/forensics/scoring.h \
	src/forensics/settings.c \
	src/forensics/settings.h

include src/forensics/readers/Makefile.inc
