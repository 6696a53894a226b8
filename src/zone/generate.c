#include "generate.h"

#include "dnsmoat/dns/protocol.h"

enum {
    PARTS_TEXT_SIZE = 48,
    WIDTH_LIMIT = 255,
};

/* ${OFFSET[,WIDTH[,BASE]]} */
struct modifier {
    int64_t offset;
    int width;
    char base;
};

static bool parse_range(struct generator *generator, const char *word)
{
    char copy[PARTS_TEXT_SIZE];
    text_copy(copy, sizeof(copy), word);
    char *step_text = copy;
    char *last_text = strsep(&step_text, "/");
    const char *first_text = strsep(&last_text, "-");
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t step = 1;
    if (strlen(word) >= sizeof(copy) || last_text == NULL ||
        !number_parse(first_text, INT32_MAX, &first) ||
        !number_parse(last_text, INT32_MAX, &last) ||
        (step_text != NULL && !number_parse(step_text, INT32_MAX, &step)))
        return false;
    generator->first = (uint32_t)first;
    generator->last = (uint32_t)last;
    generator->step = (uint32_t)step;
    return first <= last && step > 0;
}

/* BIND takes the data as one word, so data of several fields is written in quotes. */
static void add_unquoted(struct buffer *template, const char *word)
{
    for (const char *at = word + 1; at[1] != '\0'; at++) {
        size_t length = at[0] == '\\' && at[1] != '"' ? 2 : 1;
        at += at[0] == '\\';
        buffer_append(template, at + 1 - length, length);
    }
}

bool generator_read(struct generator *generator, struct entry *entry)
{
    const char *range = entry_take(entry);
    if (range == NULL || entry_peek(entry) == NULL)
        return entry_error(entry, "write $GENERATE FIRST-LAST[/STEP] NAME [TTL] TYPE DATA");
    if (!parse_range(generator, range))
        return entry_error(entry, "\"%s\" is not a rising range such as 1-254 or 0-100/10", range);
    if ((generator->last - generator->first) / generator->step >= GENERATE_LIMIT)
        return entry_error(entry, "the range %s is past the limit of %d records", range,
                           GENERATE_LIMIT);
    buffer_add(&generator->template, entry_take(entry));
    size_t data_words = 0;
    bool in_data = false;
    for (const char *word = NULL; (word = entry_take(entry)) != NULL;) {
        uint16_t type = 0;
        data_words += in_data;
        in_data = in_data || type_parse(word, &type);
        buffer_add(&generator->template, " ");
        if (data_words == 1 && word[0] == '"' && entry_peek(entry) == NULL)
            add_unquoted(&generator->template, word);
        else
            buffer_add(&generator->template, word);
    }
    return true;
}

/* `*at` is at the opening brace, and ends up past the closing one. */
static bool take_modifier(const char **at, struct modifier *modifier)
{
    char copy[PARTS_TEXT_SIZE];
    size_t length = strcspn(*at, "}");
    if ((*at)[length] != '}' || length > sizeof(copy))
        return false;
    text_copy(copy, length, *at + 1);
    *at += length + 1;
    char *base = copy;
    const char *offset_text = strsep(&base, ",");
    const char *width_text = strsep(&base, ",");
    bool negative = *offset_text == '-';
    uint64_t offset = 0;
    uint64_t width = 0;
    if (!number_parse(offset_text + (negative || *offset_text == '+'), INT32_MAX, &offset) ||
        (width_text != NULL && !number_parse(width_text, WIDTH_LIMIT, &width)) ||
        (base != NULL && (strlen(base) != 1 || strchr("doxXnN", *base) == NULL)))
        return false;
    modifier->offset = negative ? -(int64_t)offset : (int64_t)offset;
    modifier->width = (int)width;
    if (base != NULL)
        modifier->base = *base;
    return true;
}

/* The lowest digit first, a label each. The width counts the dots. */
static void add_nibbles(struct buffer *line, uint32_t value, struct modifier modifier)
{
    const char *digits = modifier.base == 'n' ? "0123456789abcdef" : "0123456789ABCDEF";
    do {
        buffer_append(line, &digits[value & 15], 1);
        value >>= 4;
        if (--modifier.width > 0 || value != 0) {
            buffer_add(line, ".");
            modifier.width--;
        }
    } while (value != 0 || modifier.width > 0);
}

/* As in BIND, only decimal has a sign; the other bases show the 32 bits. */
static void add_number(struct buffer *line, int32_t value, struct modifier modifier)
{
    if (modifier.base == 'd')
        buffer_format(line, "%0*d", modifier.width, value);
    else if (modifier.base == 'o')
        buffer_format(line, "%0*o", modifier.width, (uint32_t)value);
    else if (modifier.base == 'x')
        buffer_format(line, "%0*x", modifier.width, (uint32_t)value);
    else if (modifier.base == 'X')
        buffer_format(line, "%0*X", modifier.width, (uint32_t)value);
    else
        add_nibbles(line, (uint32_t)value, modifier);
}

/* `*at` is just past a dollar sign. */
static bool substitute(const char **at, uint32_t number, struct entry *entry, struct buffer *line)
{
    const char *start = *at;
    struct modifier modifier = {.base = 'd'};
    if (**at == '{' && !take_modifier(at, &modifier))
        return entry_error(entry,
                           "\"$%.*s\" is not ${OFFSET[,WIDTH[,BASE]]}, with a width of at most %d "
                           "and a base of d, o, x, X, n or N",
                           (int)strcspn(start, " "), start, WIDTH_LIMIT);
    if (number + modifier.offset > INT32_MAX)
        return entry_error(entry, "%u with its offset is more than %d", number, INT32_MAX);
    add_number(line, (int32_t)(number + modifier.offset), modifier);
    return true;
}

bool generator_expand(const struct generator *generator, uint32_t number, struct entry *entry,
                      struct buffer *line)
{
    buffer_clear(line);
    for (const char *at = buffer_text(&generator->template); *at != '\0';) {
        if (at[0] != '$') {
            size_t length = at[0] == '\\' && at[1] != '\0' ? 2 : 1;
            buffer_append(line, at, length);
            at += length;
        } else if (*++at == '$') {
            buffer_append(line, at++, 1);
        } else if (!substitute(&at, number, entry, line)) {
            return false;
        }
    }
    return true;
}
