/* The order of decision, and every answer that does not come from the mirror. */
#include "internal.h"

void decision_set(struct decision *decision, enum verdict verdict, enum rcode rcode,
                  const char *reason)
{
    decision->verdict = verdict;
    decision->rcode = rcode;
    decision->reason = reason;
    decision->extended = EXTENDED_NONE;
    decision->need = NEED_NOTHING;
}

void decision_block(struct decision *decision, enum verdict verdict, const char *reason)
{
    decision_set(decision, verdict, RCODE_NXDOMAIN, reason);
    decision->extended = EXTENDED_BLOCKED;
}

void decision_fail(struct decision *decision, const char *reason)
{
    decision_set(decision, VERDICT_FAILED, RCODE_SERVFAIL, reason);
    decision->extended = EXTENDED_NO_REACHABLE_AUTHORITY;
    decision->step_count = 0;
    decision->authoritative = false;
}

void decision_add_step(struct decision *decision, struct step step)
{
    if (step.count > 0)
        decision->steps[decision->step_count++] = step;
}

static void refuse(const struct inquiry *inquiry, struct decision *decision, const char *reason)
{
    decision_set(decision, VERDICT_REFUSED,
                 inquiry->form == RCODE_NONE ? RCODE_NONE : RCODE_REFUSED, reason);
    decision->extended = EXTENDED_PROHIBITED;
}

static bool turn_away(const struct engine *engine, const struct inquiry *inquiry,
                      struct decision *decision)
{
    const struct query *query = &inquiry->query;
    if (inquiry->profile == NULL)
        refuse(inquiry, decision, "the client is not among `clients`");
    else if (inquiry->form != RCODE_NOERROR)
        decision_set(decision, VERDICT_MALFORMED, inquiry->form, "the packet is not a query");
    else if (query->class != CLASS_IN)
        refuse(inquiry, decision, "only class IN is served");
    else if (query->type == TYPE_AXFR || query->type == TYPE_IXFR)
        refuse(inquiry, decision, "zones are not transferred");
    else if (quarantine_find(engine, inquiry->agent->name) != NULL)
        decision_block(decision, VERDICT_QUARANTINED, "the agent is in quarantine");
    else
        return false;
    return true;
}

/* Gives those of the addresses that are of the asked type. */
static void answer_addresses(const struct inquiry *inquiry, const struct address *addresses,
                             size_t count, struct decision *decision)
{
    struct record *records = &decision->made[CHAIN_LIMIT];
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t type = addresses[i].length == 4 ? TYPE_A : TYPE_AAAA;
        if (type == inquiry->query.type)
            records[made++] =
                (struct record){addresses[i].bytes, DENIAL_TTL, type, addresses[i].length};
    }
    decision_add_step(decision, (struct step){decision->target, records, made, false});
}

static bool answer_special(const struct inquiry *inquiry, struct decision *decision)
{
    static const struct address loopback[] = {{4, {127, 0, 0, 1}}, {16, {[15] = 1}}};
    static const struct {
        const char *wire;
        bool and_below;
        enum rcode rcode;
        size_t addresses;
    } specials[] = {
        {"\11localhost", true, RCODE_NOERROR, 2},                  /* RFC 6761 section 6.3 */
        {"\10resolver\4arpa", true, RCODE_NOERROR, 0},             /* RFC 9462 section 4 */
        {"\23use-application-dns\3net", false, RCODE_NXDOMAIN, 0}, /* turns Firefox's DoH off */
    };
    const uint8_t *name = decision->target;
    for (size_t i = 0; i < ARRAY_LENGTH(specials); i++) {
        const uint8_t *suffix = name_find_suffix(name, (const uint8_t *)specials[i].wire);
        if (suffix == NULL || (suffix != name && !specials[i].and_below))
            continue;
        decision_set(decision, VERDICT_LOCAL, specials[i].rcode, "a special name");
        answer_addresses(inquiry, loopback, specials[i].addresses, decision);
        return true;
    }
    if (decision->match.above_allowed || !name_is_reverse(name))
        return false;
    decision_set(decision, VERDICT_LOCAL, RCODE_NXDOMAIN, "a reverse lookup");
    return true;
}

static bool starts_with_allowed_name(const struct engine *engine, const struct inquiry *inquiry)
{
    const uint8_t *name = inquiry->name.wire;
    if (name[0] == 0)
        return false;
    for (const uint8_t *rest = name_parent(name); rest[0] != 0; rest = name_parent(rest)) {
        struct name start;
        name_join(&start, name, (size_t)(rest - name), (const uint8_t *)"");
        if (is_allowed(engine, inquiry, start.wire))
            return true;
    }
    return false;
}

/* A stub stops at the first address it gets, so a sinkholed expansion would hide the real name. */
static bool is_expansion(const struct engine *engine, const struct inquiry *inquiry,
                         const struct rule *rule)
{
    if (rule != NULL && inquiry->match.exact)
        return false;
    size_t suffix_size = (size_t)inquiry->name.length - inquiry->stem.length + 1;
    bool rule_is_below_suffix = rule != NULL && name_size(rule->name) > suffix_size;
    return (suffix_size > 1 && !rule_is_below_suffix) || starts_with_allowed_name(engine, inquiry);
}

static void answer_sinkhole(const struct engine *engine, const struct inquiry *inquiry,
                            struct decision *decision, const char *reason)
{
    const struct profile *profile = inquiry->profile;
    if (is_expansion(engine, inquiry, decision->match.rule)) {
        decision_block(decision, VERDICT_DENIED, "a search-list expansion is never sinkholed");
        return;
    }
    decision_set(decision, VERDICT_SINKHOLED, RCODE_NOERROR, reason);
    decision->extended = EXTENDED_FORGED_ANSWER;
    answer_addresses(inquiry, profile->sinkhole_addresses, profile->sinkhole_address_count,
                     decision);
}

static void answer_unlisted(const struct engine *engine, const struct inquiry *inquiry,
                            struct decision *decision)
{
    static const char reason[] = "no rule covers the name";
    if (answer_special(inquiry, decision))
        return;
    if (decision->alias_count > 0) {
        /* The aliases are ours to give; the client may ask for their target, and be denied. */
        decision_set(decision, VERDICT_LOCAL, RCODE_NOERROR, "no rule covers the alias's target");
    } else if (decision->match.above_allowed ||
               grants_lie_below(engine, inquiry->agent->name, decision->target)) {
        /* RFC 8020: NXDOMAIN would deny the allowed names below it too. */
        decision_block(decision, VERDICT_DENIED, "no rule covers it, but a name below is allowed");
        decision->rcode = RCODE_NOERROR;
    } else if (inquiry->profile->sinkhole_by_default) {
        answer_sinkhole(engine, inquiry, decision, reason);
    } else {
        decision_block(decision, VERDICT_DENIED, reason);
    }
}

static bool was_visited(const struct inquiry *inquiry, const struct decision *decision,
                        const uint8_t *name)
{
    for (size_t i = 0; i + 1 < decision->alias_count; i++) {
        if (name_equal(decision->aliases[i].wire, name))
            return true;
    }
    return name_equal(inquiry->name.wire, name);
}

static bool has_step(const struct decision *decision, const struct record *records)
{
    for (size_t i = 0; i < decision->step_count; i++) {
        if (decision->steps[i].records == records)
            return true;
    }
    return false;
}

/* RFC 6672: the DNAME, and the CNAME that it stands for. */
static bool substitute(struct zone_answer found, struct decision *decision, struct name *alias)
{
    const uint8_t *name = decision->target;
    if (!has_step(decision, found.records))
        decision_add_step(decision, (struct step){found.owner, found.records, 1, false});
    size_t kept = name_size(name) - name_size(found.owner);
    if (!name_join(alias, name, kept, found.records->data)) {
        decision->rcode = RCODE_YXDOMAIN;
        return false;
    }
    struct record *cname = &decision->made[decision->alias_count];
    *cname = (struct record){alias->wire, found.records->ttl, TYPE_CNAME, alias->length};
    decision_add_step(decision, (struct step){name, cname, 1, false});
    return true;
}

/* Returns whether there is a new target to decide. */
static bool follow_alias(const struct engine *engine, const struct inquiry *inquiry,
                         struct zone_answer found, struct decision *decision)
{
    uint16_t type = inquiry->query.type;
    if (decision->alias_count == CHAIN_LIMIT) {
        decision_fail(decision, "the chain of local aliases is too long");
        return false;
    }
    struct name *alias = &decision->aliases[decision->alias_count];
    if (found.outcome == ZONE_CNAME) {
        decision_add_step(decision, (struct step){decision->target, found.records, 1, false});
        name_set(alias, found.records->data);
    } else if (!substitute(found, decision, alias)) {
        return false;
    }
    name_lower(alias);
    decision->alias_count++;
    if (type == TYPE_CNAME || type == TYPE_ANY || was_visited(inquiry, decision, alias->wire))
        return false;
    decision->target = alias->wire;
    decision->match = (found.outcome == ZONE_CNAME ? policy_match_alias : policy_match)(
        engine->policy, inquiry->profile, alias->wire, type, engine->wall);
    return true;
}

static bool answer_local(const struct engine *engine, const struct inquiry *inquiry,
                         struct decision *decision)
{
    const struct zone *zone = decision->match.rule->zone;
    struct zone_answer found = zone_lookup(zone, decision->target, inquiry->query.type);
    decision_set(decision, VERDICT_LOCAL, RCODE_NOERROR, "a local name");
    decision->authoritative = true;
    if (found.outcome == ZONE_CNAME || found.outcome == ZONE_DNAME)
        return follow_alias(engine, inquiry, found, decision);
    decision->zone = zone;
    if (found.outcome == ZONE_RECORDS)
        decision_add_step(decision,
                          (struct step){decision->target, found.records, found.count, false});
    else if (found.outcome == ZONE_NXDOMAIN)
        decision_set(decision, VERDICT_LOCAL, RCODE_NXDOMAIN, "the zone has no such name");
    return false;
}

static void answer_forbidden(const struct engine *engine, const struct inquiry *inquiry,
                             struct decision *decision)
{
    if (decision->alias_count > 0)
        decision_block(decision, VERDICT_DENIED, "a rule denies the alias's target");
    else if (decision->match.rule->action == RULE_SINKHOLE)
        answer_sinkhole(engine, inquiry, decision, "a rule sinkholes the name");
    else
        decision_block(decision, VERDICT_DENIED, "a rule denies the name");
}

/* Returns whether there is a new target to decide. */
static bool decide_target(const struct engine *engine, const struct inquiry *inquiry,
                          struct decision *decision)
{
    const struct rule *rule = decision->match.rule;
    if (rule != NULL)
        decision->rule = rule;
    if (rule != NULL && rule->action == RULE_LOCAL)
        return answer_local(engine, inquiry, decision);
    if (rule != NULL && rule->action != RULE_ALLOW) {
        answer_forbidden(engine, inquiry, decision);
        return false;
    }
    const struct grant *grant = NULL;
    if (rule == NULL || decision->match.route == ROUTE_LEASED)
        grant = grants_approval(engine, inquiry->agent->name, decision->target);
    if (rule != NULL || grant != NULL)
        decide_mirrored(engine, inquiry, grant, decision);
    else
        answer_unlisted(engine, inquiry, decision);
    return false;
}

void decide(const struct engine *engine, const struct inquiry *inquiry, struct decision *decision)
{
    memset(decision, 0, offsetof(struct decision, steps));
    decision->target = inquiry->name.wire;
    decision->match = inquiry->match;
    bool undecided = !turn_away(engine, inquiry, decision);
    while (undecided)
        undecided = decide_target(engine, inquiry, decision);
}
