/* Allowed outside names: who may read which entry of the mirror, and which answers a rule admits.
 */
#include "internal.h"

/* What an answer is held to. It is checked on every read, so a reload applies at once. */
struct filter {
    const struct rule_options *options; /* or NULL */
    bool admits_private;
    bool trusted;
};

static bool has_type(const struct type_set *set, uint16_t type)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->types[i] == type)
            return true;
    }
    return false;
}

static bool location_is_admitted(const struct rule_options *options, struct location location)
{
    bool asn = options->asn_count == 0;
    for (size_t i = 0; !asn && location.asn != 0 && i < options->asn_count; i++)
        asn = options->asns[i] == location.asn;
    bool country = options->country_count == 0;
    for (size_t i = 0; !country && i < options->country_count; i++)
        country = strcmp(options->countries[i], location.country) == 0;
    return asn && country;
}

/* NULL when the address is admitted. */
static const char *object_to_address(const struct filter *filter,
                                     const struct answer_address *found)
{
    enum address_class class = filter->trusted ? ADDRESS_PUBLIC : address_classify(&found->address);
    if (class == ADDRESS_PRIVATE && !filter->admits_private)
        return "a private address, which a wildcard or an approval admits only with `private`";
    if (class != ADDRESS_PRIVATE && class != ADDRESS_PUBLIC)
        return "a loopback, link-local, multicast or unspecified address";
    if (filter->options != NULL && !location_is_admitted(filter->options, found->location))
        return "an address outside the rule's asn= or country=";
    return NULL;
}

static bool block_bad_answer(const struct engine *engine, const struct inquiry *inquiry,
                             const struct filter *filter, const struct answer *answer,
                             struct decision *decision)
{
    for (size_t i = 0; i < answer->alias_count; i++) {
        const struct rule *rule =
            policy_match(engine->policy, inquiry->profile, answer->aliases[i], TYPE_A, engine->wall)
                .rule;
        /* A rule for the root says what happens to unlisted names, and targets need no rule. */
        if (rule != NULL && rule->action <= RULE_SINKHOLE && rule->name[0] != 0) {
            decision_block(decision, VERDICT_BAD_ANSWER, "an alias to a name that a rule denies");
            return true;
        }
    }
    for (size_t i = 0; i < answer->address_count; i++) {
        const char *objection = object_to_address(filter, &answer->addresses[i]);
        if (objection != NULL) {
            decision_block(decision, VERDICT_BAD_ANSWER, objection);
            decision->bad_address = answer->addresses[i].address;
            decision->location = answer->addresses[i].location;
            return true;
        }
    }
    return false;
}

static void read_entry(const struct engine *engine, const struct inquiry *inquiry,
                       const struct entry *entry, const struct filter *filter,
                       struct decision *decision)
{
    const struct answer *asked = NULL;
    bool name_exists = false;
    for (size_t i = 0; i < entry->types.count; i++) {
        const struct answer *answer = slot_answer(&entry->slots[i], engine->now);
        if (answer == NULL)
            continue;
        if (block_bad_answer(engine, inquiry, filter, answer, decision))
            return;
        name_exists = name_exists || answer->rcode == RCODE_NOERROR;
        if (entry->slots[i].type == inquiry->query.type)
            asked = answer;
    }
    if (asked == NULL) {
        decision_fail(decision, "the upstream gave no answer");
        return;
    }
    /* musl fails a whole lookup on NXDOMAIN for one type, which some servers give for AAAA. */
    decision->rcode = name_exists ? RCODE_NOERROR : RCODE_NXDOMAIN;
    decision_add_step(decision,
                      (struct step){decision->target, asked->records, asked->record_count, true});
    if (asked->address_count > 0)
        decision->location = asked->addresses[0].location;
}

static void answer_from(const struct engine *engine, const struct inquiry *inquiry,
                        const struct entry *entry, const struct filter *filter,
                        struct decision *decision)
{
    if ((entry == NULL || entry_is_awaited(entry, engine->now)) && !inquiry->out_of_time)
        decision->need = NEED_FETCH;
    else if (entry == NULL)
        decision_fail(decision, "the upstream gave no answer");
    else
        read_entry(engine, inquiry, entry, filter, decision);
}

static void refuse_lease(struct decision *decision, enum verdict verdict)
{
    if (verdict == VERDICT_HELD)
        decision_block(decision, verdict, "a new name that scores at or over hold-score");
    else if (verdict == VERDICT_OVER_BUDGET)
        decision_block(decision, verdict, "a new name that the budget cannot pay for");
    else
        decision_fail(decision, "the lease could not be stored");
}

static enum verdict judge_new_lease(const struct engine *engine, const struct inquiry *inquiry,
                                    struct decision *decision)
{
    const char *agent = inquiry->agent->name;
    if (inquiry->lease_fate != VERDICT_ALLOWED)
        return inquiry->lease_fate;
    if (inquiry->out_of_time)
        return VERDICT_FAILED;
    if (claims_pending(engine, agent, &decision->subject))
        return VERDICT_ALLOWED;
    enum verdict standing = watch_standing_refusal(engine, inquiry->agent, decision->target);
    if (standing != VERDICT_ALLOWED)
        return standing;
    struct quote quote = claims_quote(engine, inquiry, decision);
    decision->quote = quote;
    decision->new_refusal = true;
    if ((!decision->match.exact && inquiry->score.value >= inquiry->profile->hold_score) ||
        grants_rejected(engine, agent, decision->target))
        return VERDICT_HELD;
    decision->new_refusal = quote.shortage != SHORTAGE_NONE;
    return quote.shortage == SHORTAGE_NONE ? VERDICT_ALLOWED : VERDICT_OVER_BUDGET;
}

static void decide_new_lease(const struct engine *engine, const struct inquiry *inquiry,
                             struct decision *decision)
{
    bool expanded = !decision->match.exact && inquiry->stem.length != inquiry->name.length;
    if (expanded && is_allowed(engine, inquiry, inquiry->stem.wire)) {
        decision_block(decision, VERDICT_DENIED, "an allowed name followed by a search suffix");
        return;
    }
    /* These are not scored, so no hold would stop the 128 bits that one can carry. */
    if (expanded && name_is_reverse(inquiry->stem.wire)) {
        decision_block(decision, VERDICT_DENIED, "a reverse lookup followed by a search suffix");
        return;
    }
    enum verdict verdict = judge_new_lease(engine, inquiry, decision);
    if (verdict == VERDICT_ALLOWED)
        decision->need = NEED_LEASE;
    else
        refuse_lease(decision, verdict);
}

static void decide_by_rule(const struct engine *engine, const struct inquiry *inquiry,
                           struct decision *decision)
{
    static const char *const reasons[] = {
        [ROUTE_PREFETCHED] = "an exact rule: fetched ahead of use, so nothing leaves",
        [ROUTE_LEASED] = "its first use opens a lease, paid from the budget",
        [ROUTE_TRUSTED] = "a trusted route: fetched on demand, outside the bound",
    };
    const struct match *match = &decision->match;
    const struct rule_options *options = match->rule->options;
    if (!has_type(&options->types, inquiry->query.type)) {
        decision_set(decision, VERDICT_ALLOWED, RCODE_NOERROR, "the rule does not list the type");
        return;
    }
    if (match->route == ROUTE_NONE) {
        decision_fail(decision, "the rule allows it, but there is no upstream to ask");
        return;
    }
    decision_set(decision, VERDICT_ALLOWED, RCODE_NOERROR, reasons[match->route]);
    decision->subject =
        (struct subject){match->route, options->upstream->name, &options->types, decision->target};
    const struct entry *entry = mirror_find(&engine->mirror, &decision->subject);
    struct filter filter = {options, match->exact || options->admits_private,
                            match->route == ROUTE_TRUSTED};
    if (match->route == ROUTE_LEASED && !leases_held(engine, inquiry->agent->name, entry))
        decide_new_lease(engine, inquiry, decision);
    else
        answer_from(engine, inquiry, entry, &filter, decision);
}

/* An approval lifts the hold and the charge of a rule that covers the name, not its other checks.
 */
static void decide_by_approval(const struct engine *engine, const struct inquiry *inquiry,
                               const struct grant *grant, struct decision *decision)
{
    const struct match *match = &decision->match;
    const struct rule_options *options = match->rule != NULL ? match->rule->options : NULL;
    bool rule_admits_private = options != NULL && (match->exact || options->admits_private);
    struct filter filter = {options, grant->admits_private || rule_admits_private, false};
    decision_set(decision, VERDICT_ALLOWED, RCODE_NOERROR, "a person approved the name");
    decision->approved = true;
    if (!has_type(&approval_types, inquiry->query.type))
        return;
    if (grant->entry == NULL) {
        decision_fail(decision, "the name is approved, but there is no upstream to ask");
        return;
    }
    decision->subject = grant->entry->subject;
    answer_from(engine, inquiry, grant->entry, &filter, decision);
}

void decide_mirrored(const struct engine *engine, const struct inquiry *inquiry,
                     const struct grant *grant, struct decision *decision)
{
    if (grant != NULL &&
        (decision->match.rule == NULL || has_type(&approval_types, inquiry->query.type)))
        decide_by_approval(engine, inquiry, grant, decision);
    else
        decide_by_rule(engine, inquiry, decision);
}
