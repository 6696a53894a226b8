/* One request in full, with the allowed name that it could be taken for. */
#include "control_message.h"
#include "dnsmoat/dns/likeness.h"

struct inspection {
    struct control_call *call;
    struct name name;
    struct likeness *likeness;
};

/* Other profiles' names count too: it is the person who is being fooled, and who knows them all. */
static void offer_rule(void *context, const struct profile *profile, struct match part)
{
    (void)profile;
    likeness_offer(((struct inspection *)context)->likeness, part.rule->name);
}

static void offer_grant(void *context, const struct grant_view *grant)
{
    if (grant->approved)
        likeness_offer(((struct inspection *)context)->likeness, grant->name);
}

static void put_likeness(struct json_writer *json, const struct likeness *likeness)
{
    char text[NAME_TEXT_SIZE];
    struct name trusted;
    enum likeness_kind kind = likeness_result(likeness, &trusted);
    json_put_text(json, "unicode", likeness_unicode(likeness));
    json_put_text(json, "reads_as", likeness_reads_as(likeness));
    json_put_text(json, "near_miss", likeness_kind_name(kind));
    json_put_text(json, "resembles",
                  kind != LIKENESS_NONE ? name_format(trusted.wire, text) : NULL);
}

static void inspect_if_wanted(void *context, const struct request_view *request)
{
    struct inspection *inspection = context;
    struct control_call *call = inspection->call;
    if (strcmp(request->agent, call->message->agent) != 0 ||
        !name_equal(request->name, inspection->name.wire))
        return;
    inspection->likeness = likeness_create(call->domains, request->name);
    policy_visit_allowed(call->policy, call->wall, offer_rule, inspection);
    engine_visit_grants(call->engine, offer_grant, inspection);
    json_open_object(&call->json, NULL);
    control_put_request(&call->json, request);
    put_likeness(&call->json, inspection->likeness);
    json_close_object(&call->json);
    likeness_free(inspection->likeness);
}

bool control_inspect(struct control_call *call)
{
    struct inspection inspection = {.call = call};
    if (!name_parse_typed(&inspection.name, call->message->name, &call->error))
        return false;
    name_lower(&inspection.name);
    engine_visit_requests(call->engine, inspect_if_wanted, &inspection);
    return true;
}
