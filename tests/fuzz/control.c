/* Control messages, one a line, carried out on an engine. Any other line is asked as a name. */
#include <jansson.h>
#include <stdlib.h>

#include "../../src/control/operations.h"
#include "dnsmoat/dns/domain.h"
#include "world.h"

static void ask(struct world *world, struct reader line)
{
    uint8_t packet[QUESTION_SIZE_LIMIT];
    struct question question = {.type = TYPE_A};
    char *text = copy_as_text(line);
    if (name_parse(&question.name, text))
        world_query(world, 0, TRANSPORT_UDP,
                    reader_over(packet, question_write(&question, 0, packet)));
    free(text);
}

static void check_rows(const struct buffer *rows)
{
    check_printable(buffer_text(rows));
    struct reader text = reader_over(buffer_text(rows), rows->length);
    while (reader_left(&text) > 0) {
        struct reader line = take_until(&text, '\n');
        json_t *row = json_loadb((const char *)line.data, line.size, JSON_REJECT_DUPLICATES, NULL);
        CHECK(json_is_object(row));
        json_decref(row);
    }
}

static void carry_out(struct world *world, const struct control_message *message)
{
    static struct domains *domains;
    struct buffer rows = {0};
    struct buffer warnings = {0};
    struct control_call call = {.engine = world->engine,
                                .policy = world->policy,
                                .wall = world->now.wall,
                                .message = message,
                                .actor = {0, message->reason},
                                .warnings = &warnings,
                                .json = {.out = &rows}};
    call.domains = domains = domains != NULL ? domains : domains_create(&call.error);
    uint64_t changes = engine_changes_made(world->engine);
    bool is_done = message->operation->run(&call);
    while (call.inspection != NULL && !inspection_step(call.inspection, call.policy, call.wall))
        continue;
    inspection_free(call.inspection);
    if (is_done)
        check_rows(&rows);
    else
        CHECK(call.error.text[0] != '\0' && engine_changes_made(world->engine) == changes);
    check_printable(buffer_text(&warnings));
    buffer_free(&warnings);
    buffer_free(&rows);
}

void fuzz_control(struct reader input, const char *format)
{
    (void)format;
    struct world *world = world_create();
    world->has_operator = true;
    for (int count = 0; count < 32 && reader_left(&input) > 0; count++) {
        struct reader line = take_until(&input, '\n');
        struct control_message message;
        struct error error;
        if (!control_message_parse(&message, (const char *)line.data, line.size, &error))
            ask(world, line);
        /* `status` and `reload` need a daemon, and `reads` would look at any path. */
        else if (message.operation->run != NULL && message.operation->run != control_status &&
                 message.operation->run != control_reads)
            carry_out(world, &message);
        control_message_free(&message);
        world_wait(world, SECOND);
    }
    world_free(world);
}
