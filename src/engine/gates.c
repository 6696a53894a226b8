#include <stdlib.h>

#include "dnsmoat/dns/rdata.h"

#include "internal.h"

/* RFC 8767 section 4: no resolver should keep a record for longer. */
#define LONGEST_TTL (7 * DAY)
/* A pass outlasts its need by a quarter, so most answers find theirs in place; at least by this. */
#define LEAST_SLACK (3 * SECOND)

enum {
    GATES_PER_AGENT = 64,
    GATE_LIMIT = 8192,
    PASSES_PER_AGENT = 8192,
    PASS_LIMIT = 262144,
    /* An agent may hold this many even when the rest have used up the limit. */
    PASSES_RESERVED = 64,
};

struct holder {
    struct span key;   /* the agent */
    struct list gates; /* longest unused first */
    size_t gate_count;
    size_t pass_count;
    int64_t tidy_at;
    bool addresses_known;
    struct address addresses[2]; /* an IPv4 and an IPv6 one that are named for it, or zeroed */
};

/* It outlasts its passes, as connections do. */
struct gate {
    struct span key; /* the address */
    struct holder *holder;
    struct list link;
    struct list by_use;
    struct list passes;
    struct list waiters;
    size_t listener;
};

struct pass {
    struct span key;
    struct gate *gate;
    struct list link;
    struct list unconfirmed;
    struct endpoint target;
    int64_t until;
    uint64_t token; /* 0 once the firewall has answered */
};

/* The work on one answer. */
struct admission {
    struct engine *engine;
    const struct inquiry *inquiry;
    const uint16_t *ports;
    size_t port_count;
    int64_t need;
    int64_t duration;
    bool may_ask;
    bool failed;
    struct gate *awaited;
    struct gate *gate; /* of the batch */
    struct endpoint batch[ENGINE_EGRESS_BATCH];
    size_t count;
};

void gates_init(struct gates *gates)
{
    keyed_init(&gates->holders);
    keyed_init(&gates->gates);
    keyed_init(&gates->passes);
    list_init(&gates->by_use);
    list_init(&gates->unconfirmed);
}

void gates_free(struct gates *gates)
{
    keyed_free(&gates->passes);
    keyed_free(&gates->gates);
    keyed_free(&gates->holders);
}

static void forget_pass(struct gates *gates, struct pass *pass)
{
    list_remove(&pass->link);
    list_remove(&pass->unconfirmed);
    pass->gate->holder->pass_count--;
    keyed_destroy(&gates->passes, pass);
}

static void tidy_gate(struct engine *engine, struct gate *gate)
{
    LIST_EACH (link, &gate->passes) {
        struct pass *pass = CONTAINER_OF(link, struct pass, link);
        if (pass->token == 0 && pass->until <= engine->now)
            forget_pass(&engine->gates, pass);
    }
}

void gates_tidy(struct engine *engine)
{
    LIST_EACH (link, &engine->gates.by_use)
        tidy_gate(engine, CONTAINER_OF(link, struct gate, by_use));
}

static void wake_waiters(struct engine *engine, struct gate *gate)
{
    list_move_all(&engine->waiters.woken, &gate->waiters);
    engine_wake_by(engine, engine->now);
}

/* Unconfirmed passes go too: the firewall works in order, so it undoes them after it makes them. */
static void close_gate(struct engine *engine, struct gate *gate)
{
    struct endpoint batch[ENGINE_EGRESS_BATCH];
    do {
        size_t count = 0;
        while (count < ARRAY_LENGTH(batch) && !list_is_empty(&gate->passes)) {
            struct pass *pass = CONTAINER_OF(gate->passes.next, struct pass, link);
            batch[count++] = pass->target;
            forget_pass(&engine->gates, pass);
        }
        engine->actions.close_egress(engine->actions.context, gate->key.data, batch, count);
    } while (!list_is_empty(&gate->passes));
    wake_waiters(engine, gate);
    list_remove(&gate->link);
    list_remove(&gate->by_use);
    if (--gate->holder->gate_count == 0)
        keyed_destroy(&engine->gates.holders, gate->holder);
    keyed_destroy(&engine->gates.gates, gate);
}

void gates_close(struct engine *engine, const char *agent)
{
    if (strcmp(agent, EVERY_AGENT) == 0) {
        LIST_EACH (link, &engine->gates.by_use)
            close_gate(engine, CONTAINER_OF(link, struct gate, by_use));
    }
    const struct holder *holder = NULL;
    while ((holder = keyed_find_text(&engine->gates.holders, agent)) != NULL)
        close_gate(engine, CONTAINER_OF(holder->gates.next, struct gate, link));
}

/* A listener that names its agent would go on naming it, whoever has the address now. */
static bool has_changed_hands(const struct engine *engine, const struct gate *gate)
{
    char text[ADDRESS_TEXT_SIZE];
    const char *holder = gate->holder->key.data;
    struct identity asker = agents_identify(engine, gate->listener, gate->key.data);
    const char *name = asker.name != NULL ? asker.name : address_format(gate->key.data, text);
    const char *owner = agents_identify(engine, NO_LISTENER, gate->key.data).name;
    return asker.profile == NULL || strcmp(name, holder) != 0 ||
           (owner != NULL && strcmp(owner, holder) != 0);
}

void gates_reconsider(struct engine *engine)
{
    LIST_EACH (link, &engine->gates.by_use) {
        struct gate *gate = CONTAINER_OF(link, struct gate, by_use);
        gate->holder->addresses_known = false;
        if (has_changed_hands(engine, gate))
            close_gate(engine, gate);
    }
}

static void note_address(struct address found[2], const struct address *address)
{
    struct address *place = &found[address->length == 16];
    if (place->length == 0 && address_classify(address) != ADDRESS_LOOPBACK)
        *place = *address;
}

static void find_named_addresses(const struct engine *engine, const char *agent,
                                 struct address found[2])
{
    memset(found, 0, 2 * sizeof(*found));
    const struct named_agent *named = policy_agent_named(engine->policy, agent);
    for (size_t i = 0; named != NULL && i < named->address_count; i++)
        note_address(found, &named->addresses[i]);
    const struct binding *binding = NULL;
    for (size_t at = 0; (binding = table_next(&engine->agents.bindings, &at)) != NULL;) {
        if (strcmp(binding->agent, agent) == 0)
            note_address(found, binding->key.data);
    }
}

/*
 * Where the agent will connect from; length 0 if nothing tells. That is not where it asked from
 * when it asked over loopback, or over IPv4 for an IPv6 address.
 */
static struct address source_toward(const struct engine *engine, const struct inquiry *inquiry,
                                    const struct address *target)
{
    const struct address *client = &inquiry->client;
    if (client->length == target->length && address_classify(client) != ADDRESS_LOOPBACK)
        return *client;
    if (inquiry->agent->tenure != TENURE_NAMED)
        return (struct address){0};
    struct holder stand_in = {0};
    struct holder *holder = keyed_find_text(&engine->gates.holders, inquiry->agent->name);
    holder = holder != NULL ? holder : &stand_in;
    if (!holder->addresses_known)
        find_named_addresses(engine, inquiry->agent->name, holder->addresses);
    holder->addresses_known = true;
    return holder->addresses[target->length == 16];
}

static bool close_if_idle(struct engine *engine, struct gate *gate)
{
    tidy_gate(engine, gate);
    if (!list_is_empty(&gate->passes) || !list_is_empty(&gate->waiters))
        return false;
    close_gate(engine, gate);
    return true;
}

static bool make_room_for_gate(struct engine *engine, const char *agent)
{
    struct gates *gates = &engine->gates;
    const struct holder *holder = keyed_find_text(&gates->holders, agent);
    if (holder != NULL && holder->gate_count >= GATES_PER_AGENT)
        return close_if_idle(engine, CONTAINER_OF(holder->gates.next, struct gate, link));
    return gates->gates.count < GATE_LIMIT ||
           close_if_idle(engine, CONTAINER_OF(gates->by_use.next, struct gate, by_use));
}

static struct gate *create_gate(struct gates *gates, const char *agent,
                                const struct address *source)
{
    struct holder *holder = keyed_find_text(&gates->holders, agent);
    if (holder == NULL) {
        holder = keyed_create_text(&gates->holders, sizeof(*holder), agent);
        list_init(&holder->gates);
    }
    struct gate *gate = keyed_create(&gates->gates, sizeof(*gate), source, sizeof(*source));
    gate->holder = holder;
    holder->gate_count++;
    list_init(&gate->link);
    list_init(&gate->by_use);
    list_init(&gate->passes);
    list_init(&gate->waiters);
    return gate;
}

/* The firewall knows only addresses, so a gate has one agent: the last to use it. */
static struct gate *use_gate(const struct admission *admission, const struct address *source)
{
    struct engine *engine = admission->engine;
    const char *agent = admission->inquiry->agent->name;
    struct gate *gate = table_find(&engine->gates.gates, source, sizeof(*source));
    if (gate == NULL || strcmp(gate->holder->key.data, agent) != 0) {
        if (!admission->may_ask || (gate != NULL && !list_is_empty(&gate->waiters)))
            return NULL;
        if (gate != NULL)
            close_gate(engine, gate);
        if (!make_room_for_gate(engine, agent))
            return NULL;
        gate = create_gate(&engine->gates, agent, source);
    }
    gate->listener = admission->inquiry->listener;
    list_remove(&gate->link);
    list_append(&gate->holder->gates, &gate->link);
    list_remove(&gate->by_use);
    list_append(&engine->gates.by_use, &gate->by_use);
    return gate;
}

static bool has_room_for_pass(const struct gates *gates, const struct holder *holder)
{
    return holder->pass_count <
           (gates->passes.count < PASS_LIMIT ? PASSES_PER_AGENT : PASSES_RESERVED);
}

static struct pass *create_pass(struct engine *engine, struct gate *gate, const struct key *key)
{
    struct holder *holder = gate->holder;
    if (!has_room_for_pass(&engine->gates, holder) && engine->now >= holder->tidy_at) {
        holder->tidy_at = engine->now + SECOND;
        LIST_EACH (link, &holder->gates)
            tidy_gate(engine, CONTAINER_OF(link, struct gate, link));
    }
    if (!has_room_for_pass(&engine->gates, holder))
        return NULL;
    struct pass *pass = keyed_create(&engine->gates.passes, sizeof(*pass), key->bytes, key->size);
    pass->gate = gate;
    list_init(&pass->unconfirmed);
    list_append(&gate->passes, &pass->link);
    holder->pass_count++;
    return pass;
}

static void send_batch(struct admission *admission)
{
    struct engine *engine = admission->engine;
    if (admission->count == 0)
        return;
    engine->actions.open_egress(engine->actions.context, admission->gate->key.data,
                                admission->batch, admission->count, admission->duration,
                                ++engine->gates.last_token);
    admission->count = 0;
}

static void ask_for(struct admission *admission, struct pass *pass)
{
    struct gates *gates = &admission->engine->gates;
    if (admission->gate != pass->gate || admission->count == ARRAY_LENGTH(admission->batch))
        send_batch(admission);
    admission->gate = pass->gate;
    admission->batch[admission->count++] = pass->target;
    pass->until = admission->engine->now + admission->duration;
    pass->token = gates->last_token + 1;
    list_append(&gates->unconfirmed, &pass->unconfirmed);
}

static bool admit_target(struct admission *admission, struct gate *gate, struct endpoint target)
{
    struct engine *engine = admission->engine;
    struct key key;
    key.size = 0;
    key_add(&key, gate->key.data, gate->key.size);
    key_add(&key, &target.address, sizeof(target.address));
    key_add(&key, &target.port, sizeof(target.port));
    struct pass *pass = table_find(&engine->gates.passes, key.bytes, key.size);
    if (pass != NULL && pass->token == 0 && pass->until >= engine->now + admission->need)
        return true;
    if (!admission->may_ask || (pass == NULL && (pass = create_pass(engine, gate, &key)) == NULL))
        return false;
    pass->target = target;
    if (pass->token == 0)
        ask_for(admission, pass);
    admission->awaited = gate;
    return true;
}

static void admit_address(struct admission *admission, const uint8_t *bytes, size_t length)
{
    struct endpoint target = {.address = address_from_bytes(bytes, length)};
    enum address_class class = address_classify(&target.address);
    struct address source = source_toward(admission->engine, admission->inquiry, &target.address);
    if (admission->failed || source.length == 0 || class == ADDRESS_LOOPBACK ||
        class == ADDRESS_UNSPECIFIED)
        return;
    struct gate *gate = use_gate(admission, &source);
    admission->failed = gate == NULL;
    for (size_t i = 0; i < admission->port_count && !admission->failed; i++) {
        target.port = admission->ports[i];
        admission->failed = !admit_target(admission, gate, target);
    }
}

static void admit_record(struct admission *admission, const struct record *record)
{
    struct service service;
    if (record->type == TYPE_A || record->type == TYPE_AAAA)
        admit_address(admission, record->data, record->size);
    if (!type_is_service(record->type) || !service_read(&service, record->data, record->size))
        return;
    uint16_t key = 0;
    struct reader value;
    while (service_next(&service.parameters, &key, &value)) {
        if (key != SERVICE_IPV4_HINT && key != SERVICE_IPV6_HINT)
            continue;
        size_t length = key == SERVICE_IPV4_HINT ? 4 : 16;
        for (const uint8_t *hint = NULL; (hint = read_bytes(&value, length)) != NULL;)
            admit_address(admission, hint, length);
    }
}

static int64_t time_needed(const struct engine *engine, const struct step *step)
{
    int64_t ttl = step->mirrored ? MIRROR_TTL : 0;
    for (size_t i = 0; !step->mirrored && i < step->count; i++)
        ttl = LARGER(ttl, step->records[i].ttl);
    return LARGER(engine->policy->egress_floor, SMALLER(ttl * SECOND, LONGEST_TTL));
}

/* Sinkholed names have another verdict, and special ones have neither a rule nor an approval. */
static bool gives_true_records(const struct decision *decision)
{
    return (decision->verdict == VERDICT_LOCAL || decision->verdict == VERDICT_ALLOWED) &&
           decision->step_count > 0 && (decision->match.rule != NULL || decision->approved);
}

struct list *gates_admit(struct engine *engine, const struct inquiry *inquiry, bool may_wait,
                         struct decision *decision)
{
    static const uint16_t web_ports[] = {80, 443};
    if (engine->actions.open_egress == NULL || !gives_true_records(decision))
        return NULL;
    const struct step *step = &decision->steps[decision->step_count - 1];
    const struct rule *rule = decision->match.rule;
    bool has_ports = rule != NULL && rule->action == RULE_ALLOW;
    int64_t need = time_needed(engine, step);
    struct admission admission = {
        .engine = engine,
        .inquiry = inquiry,
        .ports = has_ports ? rule->options->ports : web_ports,
        .port_count = has_ports ? rule->options->port_count : ARRAY_LENGTH(web_ports),
        .need = need,
        .duration = need + LARGER(need / 4, LEAST_SLACK),
        .may_ask = may_wait && !inquiry->out_of_time,
    };
    for (size_t i = 0; i < step->count; i++)
        admit_record(&admission, &step->records[i]);
    send_batch(&admission);
    if (!admission.failed)
        return admission.awaited != NULL ? &admission.awaited->waiters : NULL;
    decision_fail(decision, "the firewall could not be opened for the answer's addresses");
    return NULL;
}

void engine_egress_opened(struct engine *engine, uint64_t token, bool done, struct moment now)
{
    engine_set_time(engine, now);
    LIST_EACH (link, &engine->gates.unconfirmed) {
        struct pass *pass = CONTAINER_OF(link, struct pass, unconfirmed);
        if (pass->token > token)
            break;
        list_remove(link);
        pass->token = 0;
        if (!done) {
            pass->until = 0;
            LIST_EACH (waiter, &pass->gate->waiters)
                waiter_inquiry(waiter)->out_of_time = true;
        }
        wake_waiters(engine, pass->gate);
    }
    engine_advance(engine, now);
}

void engine_egress_lost(struct engine *engine, struct moment now)
{
    engine_set_time(engine, now);
    gates_close(engine, EVERY_AGENT);
    engine_advance(engine, now);
}
