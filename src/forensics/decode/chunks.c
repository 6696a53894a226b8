/* Tries each place for a counter, each encoding, and the chunks whole and apart; keeps the best. */
#include "chunks.h"

#include <stdlib.h>
#include <string.h>

#include "codecs.h"
#include "counters.h"
#include "dnsmoat/dns/name.h"

enum {
    TEXT_PERCENT = 90,
    /* What a reading gains, in percentage points of text. */
    MERIT_ENCODED = 1,
    MERIT_COUNTER = 2,
    /* Labels at either end of a lone name. A name can have 127, and each pair of ends is a try. */
    FRAMING_LIMIT = 4,
};

static bool same_label(struct chunk a, struct chunk b)
{
    return a.size == b.size && strncasecmp(a.text, b.text, a.size) == 0;
}

/* The label that more than half of the chunks start or end with (Boyer and Moore's vote). */
static bool find_constant(const struct chunk *chunks, size_t count, bool last, struct chunk *label)
{
    size_t lead = 0;
    for (size_t i = 0; i < count; i++) {
        struct chunk edge = chunk_edge(chunks[i], last, ".");
        if (lead == 0)
            *label = edge;
        lead = same_label(edge, *label) ? lead + 1 : lead - 1;
    }
    size_t votes = 0;
    for (size_t i = 0; i < count; i++)
        votes +=
            chunks[i].size > label->size && same_label(chunk_edge(chunks[i], last, "."), *label);
    return votes > 1 && votes * 2 > count;
}

static void drop_constants(struct chunk *chunks, size_t count)
{
    struct chunk label = {"", 0};
    for (int last = 0; last <= 1; last++) {
        while (find_constant(chunks, count, last, &label)) {
            for (size_t i = 0; i < count; i++) {
                if (same_label(chunk_edge(chunks[i], last, "."), label))
                    chunks[i] = chunk_without(chunks[i], last, label.size + 1);
            }
        }
    }
}

static void add_undotted(struct buffer *out, struct chunk chunk)
{
    char text[NAME_WIRE_LIMIT];
    size_t size = 0;
    for (size_t i = 0; i < chunk.size; i++) {
        if (chunk.text[i] != '.')
            text[size++] = chunk.text[i];
    }
    buffer_append(out, text, size);
}

struct reading {
    struct payload payload;
    size_t merit;
};

struct attempt {
    const struct numbering *numbering;
    const struct chunk *data; /* of each piece */
    enum codec codec;
    bool apart;
};

static size_t missing_before(const struct numbering *numbering, size_t index)
{
    if (numbering->stride == 0 || index == 0)
        return 0;
    const struct piece *piece = &numbering->pieces[index];
    return (size_t)((piece->number - piece[-1].number) / numbering->stride - 1);
}

/* A lost chunk is filled in, or all that follows it would be out of step. */
static void write_piece(const struct attempt *attempt, size_t index, struct buffer *text)
{
    struct buffer before = {0};
    size_t missing = missing_before(attempt->numbering, index);
    if (missing > 0)
        add_undotted(&before, attempt->data[index - 1]);
    for (size_t i = 0; i < before.length; i++)
        before.data[i] = codec_zero(attempt->codec);
    for (size_t i = 0; i < missing; i++) {
        buffer_append(text, before.data, before.length);
        buffer_add(text, attempt->apart ? "=" : "");
    }
    add_undotted(text, attempt->data[index]);
    buffer_add(text, attempt->apart ? "=" : "");
    buffer_free(&before);
}

/* A few chunks may be in no encoding: markers such as "end". */
static bool decode_pieces(const struct attempt *attempt, struct payload *payload)
{
    size_t count = attempt->numbering->count;
    struct buffer text = {0};
    for (size_t i = 0; i < count && (i - payload->used) * 3 <= count; i++) {
        size_t start = text.length;
        write_piece(attempt, i, &text);
        if (!codec_fits(attempt->codec, buffer_text(&text) + start, text.length - start)) {
            text.length = start;
            continue;
        }
        payload->used++;
        payload->missing += missing_before(attempt->numbering, i);
    }
    payload->ragged_ends = codec_decode(attempt->codec, text.data, text.length, &payload->bytes);
    buffer_free(&text);
    return payload->used * 3 >= count * 2 && payload->bytes.length > 0;
}

/* Zero bytes count for neither side, since they also stand for lost chunks. */
static size_t percent_text(const struct buffer *bytes)
{
    size_t text = 0;
    size_t other = 0;
    for (size_t i = 0; i < bytes->length;) {
        unsigned code = 0;
        uint8_t byte = (uint8_t)bytes->data[i];
        size_t size = byte > 0x7f ? utf8_decode(bytes->data + i, &code) : byte_is_text(byte);
        text += size;
        other += size == 0 && byte != 0;
        i += LARGER(size, 1);
    }
    return text * 4 > bytes->length ? text * 100 / (text + other) : 0;
}

/* Among readings that give no text the first stands, unless it had to leave chunks out. */
static void consider(struct reading *best, const struct attempt *attempt, size_t chunk_count)
{
    struct payload payload = {.encoding = codec_name(attempt->codec),
                              .by_counter = attempt->numbering->stride > 0};
    size_t merit = 0;
    if (decode_pieces(attempt, &payload)) {
        size_t percent = percent_text(&payload.bytes);
        payload.is_text = percent >= TEXT_PERCENT;
        merit = MERIT_ENCODED + (payload.is_text ? percent : 0) +
                (payload.by_counter ? MERIT_COUNTER : 0) + (payload.used == chunk_count);
    }
    if (merit <= best->merit) {
        buffer_free(&payload.bytes);
        return;
    }
    buffer_free(&best->payload.bytes);
    *best = (struct reading){payload, merit};
}

static void try_codecs(struct reading *best, const struct numbering *numbering, size_t chunk_count)
{
    struct chunk *data = memory_zeroed(numbering->count, sizeof(*data));
    for (size_t i = 0; i < numbering->count; i++)
        data[i] = numbering->pieces[i].data;
    drop_constants(data, numbering->count);
    for (enum codec codec = 0; codec < CODEC_COUNT; codec++) {
        consider(best, &(struct attempt){numbering, data, codec, false}, chunk_count);
        consider(best, &(struct attempt){numbering, data, codec, true}, chunk_count);
    }
    free(data);
}

static struct chunk without_label(struct chunk chunk, bool last)
{
    return chunk_without(chunk, last, chunk_edge(chunk, last, ".").size + 1);
}

/* One name shows no label to be constant, so runs of its labels are tried, the longest first. */
static void try_runs_of_labels(struct reading *best, struct chunk whole)
{
    struct reading text = {0};
    struct chunk from = whole;
    for (int i = 0; i <= FRAMING_LIMIT && from.size > 0; i++, from = without_label(from, false)) {
        struct chunk run = from;
        for (int j = 0; j <= FRAMING_LIMIT && run.size > 0; j++, run = without_label(run, true)) {
            struct reading reading = {0};
            try_codecs(&reading, &(struct numbering){&(struct piece){run, 0}, 1, 0}, 1);
            size_t length = reading.payload.is_text ? reading.payload.bytes.length : 0;
            if (length * 3 > whole.size && reading.merit > text.merit) {
                buffer_free(&text.payload.bytes);
                text = reading;
            } else {
                buffer_free(&reading.payload.bytes);
            }
        }
    }
    *best = text;
}

struct payload chunks_assemble(struct chunk *chunks, size_t count)
{
    struct reading best = {0};
    drop_constants(chunks, count);
    if (count == 1)
        try_runs_of_labels(&best, chunks[0]);
    if (best.merit == 0) {
        struct numbering numbering = {.pieces = memory_zeroed(count, sizeof(struct piece))};
        for (size_t guess = 0; guess < counter_guesses(); guess++) {
            if (counter_try(guess, chunks, count, &numbering))
                try_codecs(&best, &numbering, count);
        }
        free(numbering.pieces);
    }
    for (size_t i = 0; best.merit == 0 && i < count; i++) {
        buffer_append(&best.payload.bytes, chunks[i].text, chunks[i].size);
        buffer_add(&best.payload.bytes, "\n");
        best.payload.used++;
    }
    return best.payload;
}
