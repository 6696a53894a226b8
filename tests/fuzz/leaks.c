/*
 * ldns 1.8.3 loses a few bytes when it refuses some fields, such as an IPSECKEY with a bad key.
 * What it allocates there is not watched; what it hands us still is.
 */
#include "fuzz.h"

__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
__typeof__(ldns_rdf_new_frm_str) __wrap_ldns_rdf_new_frm_str, __real_ldns_rdf_new_frm_str;

ldns_rdf *__wrap_ldns_rdf_new_frm_str(ldns_rdf_type kind, const char *text)
{
    if (__lsan_disable == NULL)
        return __real_ldns_rdf_new_frm_str(kind, text);
    __lsan_disable();
    ldns_rdf *unwatched = __real_ldns_rdf_new_frm_str(kind, text);
    __lsan_enable();
    ldns_rdf *field = unwatched != NULL ? ldns_rdf_clone(unwatched) : NULL;
    ldns_rdf_deep_free(unwatched);
    return field;
}
