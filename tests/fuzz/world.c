#include "world.h"

#include <stdlib.h>

#include "dnsmoat/dns/query.h"

static const char configuration[] = "upstream main 192.0.2.1\n"
                                    "upstream inside 192.0.2.2 trusted\n"
                                    "clients 10.0.0.0/8\n"
                                    "state world-state\n"
                                    "zone world.zone\n"
                                    "search svc.test\n"
                                    "budget 48\n"
                                    "quarantine after=3 within=1m\n"
                                    "rate-limit 20\n"
                                    "sinkhole-address 192.0.2.9 2001:db8::9\n"
                                    "allow exact.test types=A,HTTPS,TXT\n"
                                    "allow *.wild.test types=A,AAAA,CNAME,MX,SRV\n"
                                    "allow web-*-*.glob.test\n"
                                    "allow .inside.test via=inside\n"
                                    "deny .bad.wild.test\n"
                                    "sinkhole .sink.test\n"
                                    "agent named 10.0.0.2\n"
                                    "profile strict 10.0.0.3 {\n"
                                    "default sinkhole\n"
                                    "hold-score 10\n"
                                    "}\n";

static const char zone[] = "$ORIGIN zone.test.\n"
                           "a A 10.1.0.1\n"
                           "*.w MX 1 a\n"
                           "in CNAME a\n"
                           "out CNAME x.wild.test.\n"
                           "loop CNAME loop\n"
                           "d DNAME a-longer-name-than-its-owner.w\n"
                           "cut NS a\n"
                           "$GENERATE 1-90 big AAAA 2001:db8::$\n";

/* What a reply that comes later is held to. */
struct ticket {
    uint16_t id;
    size_t limit;
};

static const struct policy *load_policy(void)
{
    static struct policy *policy;
    if (policy == NULL) {
        struct report report = {0};
        char *path = scratch_write("world.conf", configuration, strlen(configuration));
        free(scratch_write("world.zone", zone, strlen(zone)));
        policy = policy_load(&(struct policy_sources){.file = path}, FUZZ_WALL, &report);
        report_print(&report);
        report_free(&report);
        free(path);
        CHECK(policy != NULL);
    }
    return policy;
}

static void check_reply(const struct ticket *ticket, const uint8_t *packet, size_t size)
{
    CHECK(size <= ticket->limit);
    ldns_pkt *reply = check_message(packet, size);
    CHECK(ldns_pkt_id(reply) == ticket->id && ldns_pkt_qr(reply) && ldns_pkt_ra(reply));
    ldns_pkt_free(reply);
}

static void schedule(void *context, int64_t steady)
{
    (void)context;
    (void)steady;
}

static void fetch(void *context, const struct upstream *upstream, enum lane lane,
                  const struct question *question, uint64_t token)
{
    (void)lane;
    struct world *world = context;
    struct match match = policy_match_alias(world->policy, world->policy->top, question->name.wire,
                                            question->type, world->now.wall);
    /* An unlisted name may have been approved. */
    if (match.rule != NULL)
        CHECK(match.rule->action == RULE_ALLOW && match.rule->options->upstream == upstream);
    else
        CHECK(world->has_operator);
    CHECK(world->fetch_count < ENGINE_FETCH_LIMIT);
    world->fetches[world->fetch_count++] = (struct world_fetch){*question, token};
}

static void persist(void *context, struct journal *journal)
{
    struct world *world = context;
    CHECK(!world->persisting);
    world->persisting = true;
    journal_free(journal);
    *journal = (struct journal){0};
}

static void count_rate_limited(void *context, const char *agent)
{
    struct world *world = context;
    check_printable(agent);
    CHECK(world->unlogged-- > 0);
}

static void log_query(void *context, const struct query_event *event)
{
    count_rate_limited(context, event->agent);
    CHECK(event->score.value <= 100);
    if (event->answers != NULL) {
        check_printable(event->answers);
        CHECK(strlen(event->answers) < EVENT_ANSWERS_SIZE);
    }
}

static void reply_later(void *context, const void *copy, const uint8_t *packet, size_t size)
{
    struct world *world = context;
    struct ticket ticket;
    CHECK(world->waiting-- > 0);
    check_reply(memcpy(&ticket, copy, sizeof(ticket)), packet, size);
}

static void notify(void *context, const struct notice *notice)
{
    (void)context;
    check_printable(notice->agent);
}

struct world *world_create(void)
{
    struct error error;
    struct world *world = memory_zeroed(1, sizeof(*world));
    struct engine_actions actions = {.context = world,
                                     .schedule = schedule,
                                     .fetch = fetch,
                                     .persist = persist,
                                     .log = log_query,
                                     .count_rate_limited = count_rate_limited,
                                     .reply = reply_later,
                                     .notify = notify};
    world->now = (struct moment){HOUR, FUZZ_WALL};
    world->script = reader_over("", 0);
    world->policy = load_policy();
    world->scorer = scorer_create(&error);
    CHECK(world->scorer != NULL);
    world->engine = engine_create(world->policy, world->scorer, actions);
    engine_start(world->engine, false, world->now);
    return world;
}

void world_free(struct world *world)
{
    struct journal last = {0};
    engine_stop(world->engine, &last, world->now);
    CHECK(world->unlogged == 0 && world->waiting == 0);
    journal_free(&last);
    engine_free(world->engine);
    scorer_free(world->scorer);
    free(world);
}

void world_query(struct world *world, unsigned client, enum transport transport,
                 struct reader packet)
{
    static const uint8_t clients[][4] = {{10, 0, 0, 1}, {10, 0, 0, 2}, {10, 0, 0, 3}, {11}};
    struct query query;
    bool is_answered = query_parse(&query, packet.data, packet.size) != RCODE_NONE;
    struct ticket ticket = {query.id,
                            transport == TRANSPORT_TCP ? DNS_MESSAGE_LIMIT : query.udp_size};
    struct arrival arrival = {address_from_bytes(clients[client % ARRAY_LENGTH(clients)], 4),
                              transport, 0, &ticket, sizeof(ticket)};
    uint8_t *copy = memory_copy(packet.data, packet.size);
    uint8_t *reply =
        memory_zeroed(transport == TRANSPORT_TCP ? ticket.limit : DNS_EDNS_UDP_LIMIT, 1);
    world->unlogged++;
    size_t size = engine_query(world->engine, &arrival, copy, packet.size, reply, world->now);
    CHECK(is_answered == (size != 0));
    if (size == ENGINE_LATER)
        world->waiting++;
    else if (size > 0)
        check_reply(&ticket, reply, size);
    free(reply);
    free(copy);
}

static struct answer *follow_script(struct reader script, const struct question *question)
{
    uint8_t packet[DNS_MESSAGE_LIMIT];
    struct writer out = writer_over(packet, sizeof(packet));
    write_u16(&out, 0);
    write_u16(&out, read_u16(&script));
    write_u16(&out, 1);
    for (int section = 0; section < 3; section++)
        write_u16(&out, read_u16(&script));
    write_bytes(&out, question->name.wire, question->name.length);
    write_u16(&out, question->type);
    write_u16(&out, CLASS_IN);
    write_bytes(&out, script.data + script.position, reader_left(&script));
    struct answer *answer = NULL;
    answer_read(question, 0, packet, out.position, &answer);
    return answer;
}

void world_wait(struct world *world, int64_t duration)
{
    world->now.steady += duration;
    world->now.wall += duration;
    engine_advance(world->engine, world->now);
    if (world->persisting) {
        world->persisting = false;
        engine_persisted(world->engine, NULL, world->now);
    }
    for (size_t left = world->fetch_count; left > 0; left--) {
        struct world_fetch done = world->fetches[--world->fetch_count];
        engine_fetched(world->engine, done.token, follow_script(world->script, &done.question),
                       &(struct fetch_failure){.heard = world->script.size > 0}, world->now);
    }
}
