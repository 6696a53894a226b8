/* What is worked out about a query before it is decided: its match, its stem and its score. */
#include "internal.h"

static void find_stem(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    const uint8_t *name = inquiry->name.wire;
    for (size_t i = 0; profile != NULL && i < profile->search_count; i++) {
        const uint8_t *suffix = name_find_suffix(name, profile->search[i]);
        if (suffix != NULL && suffix != name) {
            name_join(&inquiry->stem, name, (size_t)(suffix - name), (const uint8_t *)"");
            return;
        }
    }
    name_set(&inquiry->stem, name);
}

static enum standing standing_of(const struct engine *engine, const struct inquiry *inquiry,
                                 const uint8_t *name, struct match match)
{
    const struct rule *rule = match.rule;
    if (rule != NULL && rule->action == RULE_LOCAL) {
        enum zone_outcome outcome = zone_lookup(rule->zone, name, TYPE_A).outcome;
        if (outcome == ZONE_DNAME)
            return STANDING_WILDCARD;
        return outcome == ZONE_NXDOMAIN ? STANDING_DENIED : STANDING_FIXED;
    }
    if (rule != NULL && rule->action != RULE_ALLOW)
        return STANDING_DENIED;
    if ((rule != NULL && match.exact) ||
        grants_approval(engine, inquiry->agent->name, name) != NULL)
        return STANDING_FIXED;
    return rule != NULL ? STANDING_WILDCARD : STANDING_DENIED;
}

static struct match match_of(const struct engine *engine, const struct inquiry *inquiry,
                             const uint8_t *name)
{
    return policy_match(engine->policy, inquiry->profile, name, inquiry->query.type, engine->wall);
}

bool is_allowed(const struct engine *engine, const struct inquiry *inquiry, const uint8_t *name)
{
    return standing_of(engine, inquiry, name, match_of(engine, inquiry, name)) != STANDING_DENIED;
}

/* An expansion stands as well as the better of itself and the name that it expands. */
static enum standing find_standing(const struct engine *engine, const struct inquiry *inquiry)
{
    if (inquiry->profile == NULL)
        return STANDING_DENIED;
    enum standing own = standing_of(engine, inquiry, inquiry->name.wire, inquiry->match);
    if (inquiry->stem.length == inquiry->name.length)
        return own;
    const uint8_t *stem = inquiry->stem.wire;
    enum standing of_stem = standing_of(engine, inquiry, stem, match_of(engine, inquiry, stem));
    /* A zone's wildcard under a search suffix does not vouch for the outside name in front. */
    if (own == STANDING_FIXED && !inquiry->match.exact && name_label_count(stem) > 1)
        own = STANDING_WILDCARD;
    return SMALLER(own, of_stem);
}

static void place_in_policy(const struct engine *engine, struct inquiry *inquiry)
{
    find_stem(inquiry);
    inquiry->match = inquiry->profile != NULL ? match_of(engine, inquiry, inquiry->name.wire)
                                              : (struct match){0};
}

struct score_input inquiry_score_input(const struct engine *engine, const struct inquiry *inquiry)
{
    bool expanded = inquiry->stem.length != inquiry->name.length;
    const struct rule *rule = inquiry->match.rule;
    bool under_wildcard = rule != NULL && rule->action == RULE_ALLOW && !inquiry->match.exact;
    return (struct score_input){.wildcard = under_wildcard ? rule->name : NULL,
                                .asked = &inquiry->query.name,
                                .name = &inquiry->name,
                                .stem = expanded ? &inquiry->stem : &inquiry->name,
                                .type = inquiry->query.type,
                                .standing = inquiry->standing,
                                .time = engine->now};
}

void inquiry_prepare(struct engine *engine, struct inquiry *inquiry)
{
    inquiry->arrived = engine->wall;
    inquiry->bits = 0;
    inquiry->out_of_time = false;
    inquiry->lease_fate = VERDICT_ALLOWED;
    inquiry->score = (struct score){0};
    name_set(&inquiry->name, inquiry->query.name.wire);
    name_lower(&inquiry->name);
    place_in_policy(engine, inquiry);
    inquiry->standing = find_standing(engine, inquiry);
    if (!inquiry->query.has_question)
        return;
    struct score_input input = inquiry_score_input(engine, inquiry);
    score_query(engine->scorer, inquiry->agent->history, &input, &inquiry->score);
}

void inquiry_refresh(const struct engine *engine, struct inquiry *inquiry)
{
    inquiry->profile = agents_identify(engine, inquiry->listener, &inquiry->client).profile;
    place_in_policy(engine, inquiry);
}
