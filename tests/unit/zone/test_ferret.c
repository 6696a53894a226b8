/* Cases from Ferret on which BIND, Knot, NSD and PowerDNS agree; skipped without that data. */
#include "zones.h"

#include <jansson.h>

struct walk {
    const json_t *expected;
    uint64_t matched; /* a bit for each expected record */
};

static void emit(struct walk *walk, const uint8_t *owner, const struct record *record)
{
    for (size_t i = 0; i < json_array_size(walk->expected); i++) {
        if (record_is(owner, record, json_string_value(json_array_get(walk->expected, i)))) {
            walk->matched |= UINT64_C(1) << i;
            return;
        }
    }
    walk->matched |= UINT64_C(1) << 63;
}

static void substitute(struct walk *walk, struct name *name, struct zone_answer answer)
{
    struct name target;
    size_t kept = name->length - name_size(answer.owner);
    assert_true(name_join(&target, name->wire, kept, answer.records->data));
    emit(walk, name->wire,
         &(struct record){target.wire, answer.records->ttl, TYPE_CNAME, target.length});
    *name = target;
}

static const char *resolve(struct walk *walk, const struct zone *zone, struct name name,
                           uint16_t type)
{
    for (int step = 0; step < 16; step++) {
        struct zone_answer answer = zone_lookup(zone, name.wire, type);
        for (size_t i = 0; i < answer.count; i++)
            emit(walk, answer.outcome == ZONE_DNAME ? answer.owner : name.wire, &answer.records[i]);
        if (answer.outcome == ZONE_CNAME)
            name_set(&name, answer.records->data);
        else if (answer.outcome == ZONE_DNAME)
            substitute(walk, &name, answer);
        else
            return answer.outcome == ZONE_NXDOMAIN ? "NXDOMAIN" : "NOERROR";
    }
    return "a loop";
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool agrees(const json_t *item)
{
    struct zone *zone = load_good(text_of(item, "zone"), NULL);
    struct walk walk = {.expected = json_object_get(item, "answer")};
    uint16_t type = 0;
    assert_true(type_parse(text_of(item, "type"), &type));
    const char *rcode = resolve(&walk, zone, test_name(text_of(item, "name")), type);
    zone_free(zone);
    return strcmp(rcode, text_of(item, "rcode")) == 0 &&
           walk.matched == (UINT64_C(1) << json_array_size(walk.expected)) - 1;
}

static FILE *open_cases(void)
{
    const char *data = getenv("DNSMOAT_DATA");
    const char *source = getenv("srcdir");
    char *path = data != NULL ? memory_format("%s/zones/ferret.jsonl", data)
                              : memory_format("%s/../shared/data/zones/ferret.jsonl",
                                              source != NULL ? source : "..");
    FILE *cases = fopen(path, "re");
    free(path);
    return cases;
}

static void chained_lookups_agree_with_other_servers(void **state)
{
    FILE *cases = open_cases();
    if (cases == NULL)
        skip();
    assert_int_equal(test_enter_scratch(state), 0);
    size_t count = 0;
    size_t agreed = 0;
    for (json_t *item = NULL; (item = json_loadf(cases, JSON_DISABLE_EOF_CHECK, NULL)) != NULL;) {
        count++;
        if (agrees(item))
            agreed++;
        else
            print_error("%s %s in\n%s", text_of(item, "name"), text_of(item, "type"),
                        text_of(item, "zone"));
        json_decref(item);
    }
    fclose(cases);
    assert_int_equal(test_leave_scratch(state), 0);
    assert_true(count > 0);
    assert_int_equal(agreed, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chained_lookups_agree_with_other_servers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
