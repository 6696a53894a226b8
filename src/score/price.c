#include "dnsmoat/score/price.h"

#include "dnsmoat/dns/name.h"
#include "model.h"

enum {
    STEP = PRICE_UNIT / MODEL_STEPS_PER_BIT,
    /* After each label: another with probability 1/4, or the name's end with 3/4. */
    ANOTHER_LABEL = 2 * PRICE_UNIT,
    NAME_END = 107,
    /* Says which of the bytes that share MODEL_OTHER it is. */
    LITERAL_BYTE = 8 * PRICE_UNIT,
};

/*
 * A gap is coded as its class, then its place in the class. Zero takes 1/4 of the code space; 1 to
 * 127 and each further width up to 24 bits (46 hours) take 1/32, 18/32 together; the 40 widths left
 * take 1/256 each. That is 31/32 in all.
 */
enum {
    ZERO_GAP_BITS = 2,
    SHORT_GAP_WIDTH = 8,
    USUAL_GAP_WIDTH = 24,
    USUAL_CLASS_BITS = 5,
    RARE_CLASS_BITS = 8,
};

static unsigned bit_width(uint64_t number)
{
    return 64 - (unsigned)__builtin_clzll(number);
}

static uint64_t shift_rounding_up(uint64_t number, unsigned places)
{
    return (number >> places) + ((number & ((UINT64_C(1) << places) - 1)) != 0);
}

/* A binary logarithm by repeated squaring, in which every step rounds up. */
uint32_t price_of_rule(size_t choices)
{
    const unsigned point = 30;
    const uint64_t one = UINT64_C(1) << point;
    if (choices <= 1)
        return 0;
    unsigned whole = bit_width(choices) - 1;
    uint64_t rest = whole > point ? shift_rounding_up(choices, whole - point)
                                  : (uint64_t)choices << (point - whole);
    uint32_t price = whole * PRICE_UNIT;
    for (uint32_t digit = PRICE_UNIT / 2; digit > 0; digit /= 2) {
        rest = shift_rounding_up(rest * rest, point);
        if (rest >= 2 * one) {
            rest = shift_rounding_up(rest, 1);
            price += digit;
        }
    }
    return price + (rest > one);
}

static uint32_t price_of_label(const uint8_t *label)
{
    struct model_context context = model_start();
    uint32_t price = 0;
    for (size_t i = 1; i <= label[0]; i++) {
        unsigned symbol = model_symbol(label[i]);
        price += model_take(&context, symbol) * STEP;
        if (symbol == MODEL_OTHER)
            price += LITERAL_BYTE;
    }
    return price + model_take(&context, MODEL_END) * STEP;
}

uint32_t price_of_labels(const uint8_t *labels, size_t size)
{
    const uint8_t *label = labels;
    uint32_t price = 0;
    while (size > 0) {
        size -= label[0] + 1U;
        price += price_of_label(label) + (size > 0 ? ANOTHER_LABEL : NAME_END);
        label = name_parent(label);
    }
    return price;
}

uint32_t price_of_gap(uint64_t ticks)
{
    if (ticks == 0)
        return ZERO_GAP_BITS * PRICE_UNIT;
    unsigned width = bit_width(ticks);
    if (width < SHORT_GAP_WIDTH)
        width = SHORT_GAP_WIDTH;
    unsigned class_bits = width <= USUAL_GAP_WIDTH ? USUAL_CLASS_BITS : RARE_CLASS_BITS;
    return (class_bits + width - 1) * PRICE_UNIT;
}

uint32_t price_of_lease(size_t choices, const uint8_t *labels, size_t size, uint64_t ticks)
{
    uint32_t length = price_of_rule(choices) + price_of_labels(labels, size) + price_of_gap(ticks);
    return (length + PRICE_UNIT - 1) / PRICE_UNIT + 1;
}
