libcore_a_SOURCES += \
	include/dnsmoat/store/reader.h \
	include/dnsmoat/store/row.h \
	include/dnsmoat/store/store.h \
	src/store/database.c \
	src/store/database.h \
	src/store/drain.c \
	src/store/drain.h \
	src/store/facts.c \
	src/store/facts.h \
	src/store/folder.c \
	src/store/folder.h \
	src/store/log.c \
	src/store/log.h \
	src/store/offline.c \
	src/store/page.c \
	src/store/page.h \
	src/store/reader.c \
	src/store/record.c \
	src/store/record.h \
	src/store/retention.c \
	src/store/retention.h \
	src/store/ring.c \
	src/store/ring.h \
	src/store/ring_file.c \
	src/store/schema.c \
	src/store/schema.h \
	src/store/store.c \
	src/store/tally.c \
	src/store/tally.h \
	src/store/writer.c \
	src/store/writer.h

unit_tests += \
	tests/unit/store/test_reader \
	tests/unit/store/test_retention \
	tests/unit/store/test_rows \
	tests/unit/store/test_state
EXTRA_DIST += tests/unit/store/fixture.h

libcore_a_SOURCES += \
	include/dnsmoat/store/importer.h \
	src/store/importer.c \
	src/store/ledger.c \
	src/store/ledger.h \
	src/store/row.c
libcore_a_SOURCES += src/store/row.c

libcore_a_SOURCES += src/store/receipts.c src/store/receipts.h
