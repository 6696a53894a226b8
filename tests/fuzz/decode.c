/* The chosen labels of names, one name a line, put together as `decode` and `hunt` do it. */
#include <stdlib.h>

#include "../../src/forensics/decode/codecs.h"
#include "../../src/forensics/decode/secrets.h"
#include "../../src/forensics/hunt/pieces.h"
#include "fuzz.h"

enum {
    NAME_COUNT_LIMIT = 128,
    LABELS_LIMIT = NAME_WIRE_LIMIT - 3,
};

static void check_assembled(struct kept_name *const *names, size_t count)
{
    struct chunk chunks[NAME_COUNT_LIMIT];
    for (size_t i = 0; i < count; i++)
        chunks[i] = (struct chunk){names[i]->labels, names[i]->size};
    struct payload payload = chunks_assemble(chunks, count);
    /* A counter that leaps must not make much out of little. */
    CHECK(payload.used > 0 && payload.used <= count && payload.missing <= count);
    CHECK(payload.bytes.length <= (payload.used + payload.missing) * (LABELS_LIMIT + 1));
    CHECK(payload.by_counter || payload.missing == 0);
    for (size_t position = 0; secrets_next(&payload.bytes, &position) != NULL;)
        CHECK(payload.bytes.length > 0);
    buffer_free(&payload.bytes);
}

static void check_recovered(struct kept_name **names, size_t count)
{
    struct recovery recovery = {0};
    bool found = pieces_recover(names, count, &recovery);
    size_t carriers = 0;
    for (size_t i = 0; i < count; i++)
        carriers += names[i]->is_carrier;
    CHECK(found == (carriers > 0) && found == (recovery.size > 0));
}

static void look_for_text(const char *labels)
{
    struct name name;
    if (!name_parse(&name, labels))
        return;
    /* Of the exact size, so that a sanitizer sees a read past the last label. */
    uint8_t *wire = memory_copy(name.wire, name.length - 1U);
    labels_hide_text(wire, name.length - 1U);
    free(wire);
}

void fuzz_decode(struct reader input, const char *format)
{
    (void)format;
    struct kept_name *names[NAME_COUNT_LIMIT];
    size_t count = 0;
    while (count < NAME_COUNT_LIMIT && reader_left(&input) > 0) {
        struct reader line = take_until(&input, '\n');
        if (line.size == 0 || line.size > LABELS_LIMIT)
            continue;
        struct kept_name *name = memory_zeroed(1, sizeof(*name) + line.size + 1);
        name->sequence = (uint32_t)count;
        name->size = (uint8_t)line.size;
        memcpy(name->labels, line.data, line.size);
        look_for_text(name->labels);
        names[count++] = name;
    }
    if (count > 0) {
        check_assembled(names, count);
        check_recovered(names, count);
    }
    for (size_t i = 0; i < count; i++)
        free(names[i]);
}
