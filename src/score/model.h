/*
 * An order-2 model of the characters in ordinary host names, as code lengths. In every context the
 * lengths of the symbols satisfy Kraft's inequality: they come from integer frequencies that sum to
 * at most their total, and are rounded up.
 */
#pragma once

#include <stdint.h>

enum {
    /* Symbols 0 to 25 are the letters. */
    MODEL_DIGIT = 26,
    MODEL_HYPHEN = 36,
    MODEL_UNDERSCORE,
    MODEL_OTHER, /* stands for all other bytes together */
    MODEL_END,
    MODEL_SYMBOLS,
};

/* A context is the classes of the last two symbols. Each letter is a class of its own. */
enum {
    MODEL_CLASS_DIGIT = 26,
    MODEL_CLASS_MARK,
    MODEL_CLASS_START,
    MODEL_CLASSES,
};

enum {
    MODEL_STEPS_PER_BIT = 4
};

/* A row for each context, and in it a character for each symbol: '#' plus its length in steps. */
extern const char model_table[MODEL_CLASSES * MODEL_CLASSES][MODEL_SYMBOLS + 1];

struct model_context {
    unsigned before_last;
    unsigned last;
};

static inline struct model_context model_start(void)
{
    return (struct model_context){MODEL_CLASS_START, MODEL_CLASS_START};
}

static inline unsigned model_symbol(uint8_t byte)
{
    if (byte >= 'a' && byte <= 'z')
        return byte - 'a';
    if (byte >= '0' && byte <= '9')
        return MODEL_DIGIT + byte - '0';
    if (byte == '-')
        return MODEL_HYPHEN;
    return byte == '_' ? MODEL_UNDERSCORE : MODEL_OTHER;
}

/* The symbol's length in steps. It becomes part of the context. */
static inline unsigned model_take(struct model_context *context, unsigned symbol)
{
    const char *row = model_table[context->before_last * MODEL_CLASSES + context->last];
    unsigned capped = symbol < MODEL_CLASS_DIGIT ? symbol : MODEL_CLASS_DIGIT;
    context->before_last = context->last;
    context->last = capped + (symbol >= MODEL_HYPHEN);
    return (unsigned)(row[symbol] - '#');
}
