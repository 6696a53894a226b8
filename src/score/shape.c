#include "shape.h"

#include <math.h>
#include <string.h>

#include "dnsmoat/base/memory.h"

enum {
    BIT = MODEL_STEPS_PER_BIT,
    SURPRISE_LIMIT = 11 * BIT,
};

static const struct {
    const char *name;
    const char *alphabet;
} encodings[ENCODING_COUNT] = {
    {"hex", "0123456789abcdef"},
    {"base32", "abcdefghijklmnopqrstuvwxyz234567"},
    {"base36", "abcdefghijklmnopqrstuvwxyz0123456789"},
    {"base64", "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz0123456789-_"},
};

const char *encoding_name(enum encoding encoding)
{
    return encodings[encoding].name;
}

void shape_tables_init(struct shape_tables *tables)
{
    for (unsigned count = 1; count <= NAME_WIRE_LIMIT; count++)
        tables->count_log[count] = (float)(count * log2(count));
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        tables->symbol[byte] = (uint8_t)model_symbol((uint8_t)byte);
    for (size_t encoding = 0; encoding < ENCODING_COUNT; encoding++) {
        const char *alphabet = encodings[encoding].alphabet;
        double counts[MODEL_SYMBOLS] = {0};
        for (const char *next = alphabet; *next != '\0'; next++)
            counts[model_symbol((uint8_t)*next)]++;
        for (size_t symbol = 0; symbol < MODEL_SYMBOLS; symbol++) {
            double bits = counts[symbol] > 0 ? log2((double)strlen(alphabet) / counts[symbol]) : 20;
            tables->cost[symbol][encoding] = (int16_t)lround(bits * BIT);
        }
    }
}

void shape_measure(const struct shape_tables *tables, const uint8_t *wire, const uint8_t *base,
                   const uint8_t *asked, struct shape *shape)
{
    (void)base;
    (void)asked;
    uint8_t counts[UINT8_MAX + 1] = {0};
    int run[ENCODING_COUNT] = {0};
    int best = 0;
    unsigned total = 0;
    float sum = 0;
    struct model_context context = model_start();
    *shape = (struct shape){0};
    for (; wire[0] != 0; wire = name_parent(wire)) {
        for (size_t i = 1; i <= wire[0]; i++, total++) {
            unsigned symbol = tables->symbol[wire[i]];
            int surprise = (int)model_take(&context, symbol);
            unsigned count = counts[wire[i]]++;
            sum += tables->count_log[count + 1] - tables->count_log[count];
            shape->odd_bytes += symbol == MODEL_OTHER;
            for (size_t k = 0; k < ENCODING_COUNT; k++) {
                run[k] += SMALLER(surprise, SURPRISE_LIMIT) - tables->cost[symbol][k];
                run[k] = LARGER(run[k], 0);
                if (run[k] > best) {
                    best = run[k];
                    shape->encoding = (enum encoding)k;
                }
            }
        }
    }
    shape->data_bits = (unsigned)best * 2 / BIT;
    shape->entropy = total > 0 ? fmax(0, (tables->count_log[total] - sum) / (float)total) : 0;
}
