#include "words.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "dnsmoat/base/address.h"
#include "dnsmoat/base/distance.h"

enum {
    GUESS_LENGTH_LIMIT = 64
};

/* What editors and web pages leave around a pasted word. The two joiners can be part of a name. */
static bool is_unicode_padding(unsigned code)
{
    return code == 0xa0 || (code >= 0x2000 && code <= 0x200b) || code == 0x200e || code == 0x200f ||
           (code >= 0x202a && code <= 0x202f) || code == 0x205f || code == 0x2060 ||
           code == 0x3000 || code == 0xfeff;
}

static size_t padding_at(const char *text)
{
    if ((unsigned char)*text <= 0x7f)
        return *text == ' ' || *text == '\t' || *text == '\v' || *text == '\f' || *text == '\r';
    unsigned code = 0;
    size_t length = utf8_decode(text, &code);
    return length > 0 && is_unicode_padding(code) ? length : 0;
}

static char *skip_padding(char *text)
{
    for (size_t length = padding_at(text); length > 0; length = padding_at(text))
        text += length;
    return text;
}

static bool ends_word(const char *text)
{
    return *text == '\0' || *text == '#' || padding_at(text) > 0;
}

/* These two return where the word's source ends, or NULL. */
static char *scan_quoted(char *word, struct error *error)
{
    char *close = strchr(word + 1, word[0]);
    if (close == NULL) {
        error_set(error, "the quote in %.200s is not closed", word);
        return NULL;
    }
    if (!ends_word(close + 1)) {
        error_set(error, "unexpected text after the closing quote in %.200s", word);
        return NULL;
    }
    *close = '\0';
    return close + 1;
}

static char *scan_bare(char *word, struct error *error)
{
    char *end = word;
    while (!ends_word(end))
        end++;
    if (end[0] != '#' || !isdigit((unsigned char)end[1]))
        return end;
    /* Other resolvers write a port this way; read as a comment, it would quietly become 53. */
    struct address address;
    *end = '\0';
    if (address_parse(&address, word)) {
        error_set(error, "'#' starts a comment; for a port write '%s%s%s:%.*s'",
                  address.length == 16 ? "[" : "", word, address.length == 16 ? "]" : "",
                  (int)strspn(end + 1, "0123456789"), end + 1);
        return NULL;
    }
    return end;
}

bool words_split(struct words *words, char *line, struct error *error)
{
    words->count = 0;
    for (char *at = skip_padding(line); *at != '\0' && *at != '#';) {
        bool quoted = *at == '"' || *at == '\'';
        char *end = quoted ? scan_quoted(at, error) : scan_bare(at, error);
        if (end == NULL)
            return false;
        words->items = (char **)memory_grow((void *)words->items, &words->capacity,
                                            words->count + 2, sizeof(*words->items));
        words->items[words->count++] = at + quoted;
        words->items[words->count] = NULL;
        at = skip_padding(end);
        *end = '\0';
    }
    return true;
}

char *word_value(char *word, const char *key)
{
    size_t length = strlen(key);
    return strncasecmp(word, key, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

void guess_offer(struct guess *guess, const char *candidate)
{
    size_t typed_length = strcspn(guess->typed, "=");
    size_t length = strcspn(candidate, "=");
    if (LARGER(typed_length, length) > GUESS_LENGTH_LIMIT)
        return;
    size_t most = (length + 2) / 4 + (length < 2);
    size_t distance = edit_distance(guess->typed, typed_length, candidate, length, most);
    if (distance <= most && (guess->best == NULL || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

const char *guess_text(struct guess *guess)
{
    if (guess->best != NULL)
        snprintf(guess->text, sizeof(guess->text), "; did you mean '%s'?", guess->best);
    return guess->text;
}
