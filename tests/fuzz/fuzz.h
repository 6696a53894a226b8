/* What the fuzz targets share. All are in one program, driven by libFuzzer or by replay.c. */
#pragma once

#include <stdbool.h>

#include <ldns/ldns.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/cursor.h"
#include "dnsmoat/base/report.h"

#define FUZZ_WALL (INT64_C(1893456000) * SECOND) /* 2030-01-01 */

/* Ends the program, so that the driver keeps the input. */
#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* `format` is the part of the target's name after its hyphen, or "". */
typedef void fuzz_function(struct reader input, const char *format);

fuzz_function fuzz_query, fuzz_upstream, fuzz_engine, fuzz_control, fuzz_configuration, fuzz_values,
    fuzz_zone, fuzz_hosts, fuzz_ring, fuzz_record, fuzz_connections, fuzz_import, fuzz_log,
    fuzz_hello, fuzz_http, fuzz_framing, fuzz_relay, fuzz_packet, fuzz_metrics, fuzz_console,
    fuzz_resolv_conf, fuzz_decode;

struct fuzz_target {
    const char *name;
    fuzz_function *run;
};

/* NULL past the last. */
const struct fuzz_target *fuzz_target_at(size_t index);
void fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size);

/* The input up to `separator`, which is dropped, or up to its end. */
struct reader take_until(struct reader *input, uint8_t separator);
/* A 16-bit size and that many bytes, or as many as are left. */
struct reader take_sized(struct reader *input);
/* The caller frees it. */
char *copy_as_text(struct reader part);

/* Fails on control characters other than a line feed. */
void check_printable(const char *text);
/* A load fails exactly when it has said why. Frees the report. */
void check_report(struct report *report, bool loaded);
/* Fails unless ldns reads the whole message. The caller frees the result. */
ldns_pkt *check_message(const uint8_t *packet, size_t size);
bool is_read_by_ldns(struct reader packet);

/* A path in the scratch folder, which is removed at exit. The caller frees it. */
char *scratch_path(const char *name);
/* Returns the path, which the caller frees. */
char *scratch_write(const char *name, const void *data, size_t size);
/*
 * Writes the files "a" to "d", so that they can include each other; the byte 0x1c starts the next.
 * Returns the path of the first, which the caller frees.
 */
char *scratch_write_files(struct reader input);
