bin_PROGRAMS += dnsmoat
dnsmoat_LDADD = $(SERVER_LIBS)
dnsmoat_DEPENDENCIES = libserver.a libcore.a
dnsmoat_SOURCES = \
	src/cli/check.c \
	src/cli/commands.h \
	src/cli/configuration.c \
	src/cli/configuration.h \
	src/cli/explain.c \
	src/cli/main.c \
	src/cli/serve.c
