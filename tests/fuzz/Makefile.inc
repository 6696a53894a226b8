# One program holds every target: driven by libFuzzer in a fuzzing build, else replaying the corpus.
fuzz_sources = \
	$(console_sources) \
	$(import_sources) \
	src/cli/client.c \
	src/cli/configuration.c \
	src/cli/control/request_words.c \
	src/cli/control/survey.c \
	src/cli/inside/resolv_conf.c \
	src/forensics/decode/chunks.c \
	src/forensics/decode/counters.c \
	src/forensics/decode/secrets.c \
	src/forensics/hunt/pieces.c \
	tests/fuzz/configuration.c \
	tests/fuzz/connections.c \
	tests/fuzz/console.c \
	tests/fuzz/control.c \
	tests/fuzz/decode.c \
	tests/fuzz/engine.c \
	tests/fuzz/framing.c \
	tests/fuzz/fuzz.c \
	tests/fuzz/fuzz.h \
	tests/fuzz/import.c \
	tests/fuzz/inspector.c \
	tests/fuzz/leaks.c \
	tests/fuzz/log.c \
	tests/fuzz/metrics.c \
	tests/fuzz/packet.c \
	tests/fuzz/query.c \
	tests/fuzz/relay.c \
	tests/fuzz/resolv_conf.c \
	tests/fuzz/ring.c \
	tests/fuzz/scratch.c \
	tests/fuzz/stage.c \
	tests/fuzz/stage.h \
	tests/fuzz/upstream.c \
	tests/fuzz/values.c \
	tests/fuzz/world.c \
	tests/fuzz/world.h \
	tests/fuzz/zone.c
fuzz_libs = libreaders.a $(SERVER_LIBS) $(YAML_LIBS) $(READER_LIBS)
# See scratch.c, leaks.c, stage.c, relay.c and console.c.
fuzz_flags = $(AM_LDFLAGS) -Wl,--wrap=path_beside,--wrap=path_presets,--wrap=lines_open \
	-Wl,--wrap=getifaddrs,--wrap=if_nametoindex,--wrap=ldns_rdf_new_frm_str \
	-Wl,--wrap=clock_now,--wrap=timer_new,--wrap=timer_set,--wrap=timer_free \
	-Wl,--wrap=acceptor_new,--wrap=acceptor_free,--wrap=socket_connect \
	-Wl,--wrap=channel_send,--wrap=posix_spawn

unit_tests += tests/fuzz/replay
tests_fuzz_replay_SOURCES = $(fuzz_sources) tests/fuzz/replay.c
nodist_tests_fuzz_replay_SOURCES = web_files.c
tests_fuzz_replay_LDADD = $(fuzz_libs)
tests_fuzz_replay_LDFLAGS = $(fuzz_flags)
tests_fuzz_replay_DEPENDENCIES = libreaders.a libserver.a libcore.a

if FUZZING
EXTRA_PROGRAMS += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = $(fuzz_sources) tests/fuzz/libfuzzer.c
nodist_tests_fuzz_fuzzer_SOURCES = web_files.c
tests_fuzz_fuzzer_LDADD = $(fuzz_libs)
tests_fuzz_fuzzer_LDFLAGS = $(fuzz_flags) -fsanitize=fuzzer
tests_fuzz_fuzzer_DEPENDENCIES = libreaders.a libserver.a libcore.a
endif

EXTRA_DIST += tests/fuzz/corpus tests/fuzz/run
