/*
 * ldns 1.8.3 loses a few bytes when it refuses some fields, such as an IPSECKEY with a bad key, and
 * the first of two TSIG records in a message, which only these tests have it read. What it
 * allocates there is not watched; what it hands to dnsmoat still is.
 */
#include "fuzz.h"

__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
__typeof__(ldns_rdf_new_frm_str) __wrap_ldns_rdf_new_frm_str, __real_ldns_rdf_new_frm_str;

static void watch_leaks(bool on)
{
    if (__lsan_disable != NULL)
        (on ? __lsan_enable : __lsan_disable)();
}

ldns_rdf *__wrap_ldns_rdf_new_frm_str(ldns_rdf_type kind, const char *text)
{
    watch_leaks(false);
    ldns_rdf *unwatched = __real_ldns_rdf_new_frm_str(kind, text);
    watch_leaks(true);
    ldns_rdf *field = unwatched != NULL ? ldns_rdf_clone(unwatched) : NULL;
    ldns_rdf_deep_free(unwatched);
    return field;
}

bool is_read_by_ldns(struct reader packet)
{
    ldns_pkt *message = NULL;
    watch_leaks(false);
    bool is_read = ldns_wire2pkt(&message, packet.data, packet.size) == LDNS_STATUS_OK;
    watch_leaks(true);
    ldns_pkt_free(message);
    return is_read;
}
