/* The table of targets, and the checks that several of them make. */
#include "fuzz.h"

#include <stdlib.h>

static const struct fuzz_target targets[] = {
    {"query", fuzz_query},
    {"upstream", fuzz_upstream},
    {"engine", fuzz_engine},
    {"hello", fuzz_hello},
    {"http", fuzz_http},
    {"framing", fuzz_framing},
    {"relay", fuzz_relay},
    {"packet", fuzz_packet},
    {"metrics", fuzz_metrics},
    {"console", fuzz_console},
    {"resolv-conf", fuzz_resolv_conf},
    {"control", fuzz_control},
    {"configuration", fuzz_configuration},
    {"values", fuzz_values},
    {"zone", fuzz_zone},
    {"hosts", fuzz_hosts},
    {"ring", fuzz_ring},
    {"record", fuzz_record},
    {"connections", fuzz_connections},
    {"decode", fuzz_decode},
    {"import-list", fuzz_import},
    {"import-squid", fuzz_import},
    {"import-dnsmasq", fuzz_import},
    {"import-adblock", fuzz_import},
    {"import-rpz", fuzz_import},
    {"import-sandbox-runtime", fuzz_import},
    {"import-gh-aw-firewall", fuzz_import},
    {"import-codex", fuzz_import},
    {"import-cilium", fuzz_import},
    {"import-harden-runner", fuzz_import},
    {"log-pcap", fuzz_log},
    {"log-pcapng", fuzz_log},
    {"log-dnsmasq", fuzz_log},
    {"log-unbound", fuzz_log},
    {"log-bind", fuzz_log},
    {"log-coredns", fuzz_log},
    {"log-zeek", fuzz_log},
    {"log-suricata", fuzz_log},
    {"log-route53", fuzz_log},
    {"log-export", fuzz_log},
    {"log-dnstap", fuzz_log},
    {"log-pihole", fuzz_log},
    {"log-adguard", fuzz_log},
    {"log-wrappers", fuzz_log},
    {"log-tcpdump", fuzz_log},
    {"log-resolved", fuzz_log},
    {"log-sysmon", fuzz_log},
    {"log-tunnels", fuzz_log},
};

const struct fuzz_target *fuzz_target_at(size_t index)
{
    return index < ARRAY_LENGTH(targets) ? &targets[index] : NULL;
}

void fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size)
{
    const char *hyphen = strchr(target->name, '-');
    target->run(reader_over(data, size), hyphen != NULL ? hyphen + 1 : "");
}

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

struct reader take_until(struct reader *input, uint8_t separator)
{
    const uint8_t *start = input->data + input->position;
    const uint8_t *end = memchr(start, separator, reader_left(input));
    size_t size = end != NULL ? (size_t)(end - start) : reader_left(input);
    read_bytes(input, size + (end != NULL));
    return reader_over(start, size);
}

struct reader take_sized(struct reader *input)
{
    size_t wanted = read_u16(input);
    if (input->failed)
        return reader_over(input->data, 0);
    size_t size = SMALLER(wanted, reader_left(input));
    return reader_over(read_bytes(input, size), size);
}

char *copy_as_text(struct reader part)
{
    return memcpy(memory_zeroed(part.size + 1, 1), part.data, part.size);
}

void check_printable(const char *text)
{
    for (; *text != '\0'; text++)
        CHECK(*text == '\n' || ((uint8_t)*text >= ' ' && *text != '\x7f'));
}

void check_report(struct report *report, bool loaded)
{
    CHECK(loaded == (report->error_count == 0));
    check_printable(buffer_text(&report->errors));
    check_printable(buffer_text(&report->warnings));
    report_free(report);
}

ldns_pkt *check_message(const uint8_t *packet, size_t size)
{
    ldns_pkt *message = NULL;
    CHECK(ldns_wire2pkt(&message, packet, size) == LDNS_STATUS_OK);
    return message;
}
