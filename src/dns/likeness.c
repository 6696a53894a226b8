#include "dnsmoat/dns/likeness.h"

#include <idn2.h>
#include <stdlib.h>

#include "dnsmoat/base/distance.h"

enum {
    /* Shorter labels are a letter away from too many honest ones. */
    TELLING_LENGTH = 4,
    TWO_SLIPS_LENGTH = 9,
    FOREIGN = '?', /* name_format never writes it */
};

/* A name as the eye takes it: characters that look alike are one, and so are dots and hyphens. */
struct outline {
    char text[NAME_TEXT_SIZE];
    size_t length;
};

struct likeness {
    struct domains *domains;
    struct name name;
    const uint8_t *base;
    char *unicode;
    char reads_as[NAME_TEXT_SIZE];
    struct outline whole;
    struct outline owner; /* the first label of the base domain */
    bool base_is_trusted;
    struct name found[LIKENESS_CHARACTERS + 1];
};

/* Lower-case Latin, Greek, Cyrillic and Armenian letters that pass for a to z. */
static const char *const doubles[] = {
    "àáâãäåāăąǎạảɑαάа",
    "ḃḅƅɓьъ",
    "çćĉċčсϲᴄ",
    "ďđḋḍɗԁ",
    "èéêëēĕėęěẹẻẽеёєεҽ",
    "ḟƒ",
    "ĝğġģǵɡց",
    "ĥħḥһհ",
    "ìíîïĩīĭįıịỉɩιίії",
    "ĵǰјϳ",
    "ķḳḵκк",
    "ĺļľłḷӏ",
    "ḿṁṃм",
    "ñńņňṅṇηпո",
    "òóôõöøōŏőơọỏοόσоօᴏ",
    "ṕṗρр",
    "ԛզ",
    "ŕŗřṛг",
    "śŝşšșṣѕ",
    "ţťŧțṭτт",
    "ùúûüũūŭůűųưụυս",
    "ṽṿνѵᴠ",
    "ŵẁẃẅԝѡωᴡ",
    "ẋẍχх",
    "ýÿŷỳỵуүγ",
    "źżžẓᴢ",
};

const char *likeness_kind_name(enum likeness_kind kind)
{
    static const char *const names[] = {NULL, "ending", "embedded", "spelling", "look-alike"};
    return names[kind];
}

static char double_of(const char *character, size_t size)
{
    for (size_t i = 0; i < ARRAY_LENGTH(doubles); i++) {
        if (memmem(doubles[i], strlen(doubles[i]), character, size) != NULL)
            return (char)('a' + i);
    }
    return FOREIGN;
}

static void transliterate(const char *unicode, char ascii[NAME_TEXT_SIZE])
{
    size_t length = 0;
    while (*unicode != '\0' && length + 1 < NAME_TEXT_SIZE) {
        unsigned code = 0;
        size_t size = utf8_decode(unicode, &code);
        bool combining = code >= 0x300 && code <= 0x36f;
        if (size <= 1)
            ascii[length++] = *unicode;
        else if (!combining)
            ascii[length++] = double_of(unicode, size);
        unicode += LARGER(size, 1);
    }
    ascii[length] = '\0';
}

/* NULL for a name with no punycode, or with some that is broken. The caller frees it. */
static char *decode(const char *text)
{
    char *decoded = NULL;
    if (strstr(text, "xn--") == NULL || idn2_to_unicode_8z8z(text, &decoded, 0) != IDN2_OK)
        return NULL;
    char *unicode = strcmp(decoded, text) != 0 ? memory_text(decoded) : NULL;
    idn2_free(decoded);
    return unicode;
}

static char fold(const char **text)
{
    char first = *(*text)++;
    if ((first == 'r' && **text == 'n') || (first == 'v' && **text == 'v')) {
        (*text)++;
        return first == 'r' ? 'm' : 'w';
    }
    switch (first) {
    case '0':
        return 'o';
    case '1':
    case 'i':
        return 'l';
    case '-':
    case '_':
        return '.';
    default:
        return first;
    }
}

static void outline_name(struct outline *outline, const uint8_t *wire)
{
    char text[NAME_TEXT_SIZE];
    char *unicode = decode(name_format(wire, text));
    if (unicode != NULL)
        transliterate(unicode, text);
    free(unicode);
    outline->length = 0;
    for (const char *at = text; *at != '\0';)
        outline->text[outline->length++] = fold(&at);
    outline->text[outline->length] = '\0';
}

static void outline_label(struct outline *outline, const uint8_t *wire)
{
    struct name label;
    name_join(&label, wire, wire[0] != 0 ? wire[0] + 1U : 0, (const uint8_t *)"");
    outline_name(outline, label.wire);
}

struct likeness *likeness_create(struct domains *domains, const uint8_t *name)
{
    struct likeness *likeness = memory_zeroed(1, sizeof(*likeness));
    char text[NAME_TEXT_SIZE];
    likeness->domains = domains;
    name_set(&likeness->name, name);
    likeness->base = domain_base(domains, likeness->name.wire);
    likeness->unicode = decode(name_format(name, text));
    if (likeness->unicode != NULL)
        transliterate(likeness->unicode, likeness->reads_as);
    outline_name(&likeness->whole, name);
    outline_label(&likeness->owner, likeness->base);
    return likeness;
}

void likeness_free(struct likeness *likeness)
{
    free(likeness->unicode);
    free(likeness);
}

/* The table cannot hold every double, so a few unknown letters may stand for any. */
static bool look_the_same(const struct outline *a, const struct outline *b)
{
    size_t unknown = 0;
    if (a->length != b->length)
        return false;
    for (size_t i = 0; i < a->length; i++) {
        if (a->text[i] == FOREIGN)
            unknown++;
        else if (a->text[i] != b->text[i])
            return false;
    }
    return unknown * 3 <= a->length;
}

static enum likeness_kind compare(const struct outline *asked, const struct outline *trusted,
                                  size_t slips)
{
    if (look_the_same(asked, trusted))
        return LIKENESS_CHARACTERS;
    if (trusted->length < TELLING_LENGTH || strchr(trusted->text, FOREIGN) != NULL)
        return LIKENESS_NONE;
    return edit_distance(asked->text, asked->length, trusted->text, trusted->length, slips) <= slips
               ? LIKENESS_SPELLING
               : LIKENESS_NONE;
}

static enum likeness_kind compare_owners(const struct outline *asked, const struct outline *trusted)
{
    return compare(asked, trusted, trusted->length >= TWO_SLIPS_LENGTH ? 2 : 1);
}

/* Whether `part` ends a word of `whole`, and if `starts_word` is wanted, begins one too. */
static bool holds(const struct outline *whole, const struct outline *part, bool starts_word)
{
    if (strchr(part->text, FOREIGN) != NULL)
        return false;
    for (const char *at = whole->text; (at = strstr(at, part->text)) != NULL; at++) {
        if ((at[part->length] == '\0' || at[part->length] == '.') &&
            (!starts_word || at == whole->text || at[-1] == '.'))
            return true;
    }
    return false;
}

static enum likeness_kind compare_bases(const struct likeness *likeness, const uint8_t *base)
{
    struct outline owner;
    struct outline whole;
    outline_label(&owner, base);
    outline_name(&whole, base);
    bool telling = owner.length >= TELLING_LENGTH;
    if (memcmp(base, likeness->base, SMALLER(base[0], likeness->base[0]) + 1U) == 0)
        return LIKENESS_ENDING;
    enum likeness_kind kind = compare_owners(&likeness->owner, &owner);
    bool same_ending = name_equal(name_parent(base), name_parent(likeness->base));
    if (kind == LIKENESS_CHARACTERS || (kind == LIKENESS_SPELLING && same_ending))
        return kind;
    if (holds(&likeness->whole, &whole, !telling) ||
        (telling && holds(&likeness->owner, &owner, true)))
        return LIKENESS_EMBEDDED;
    return LIKENESS_NONE;
}

/* Finding a base domain is slow, and of a long list nearly all names share nothing with this one.
 */
static bool shares_a_label(const struct likeness *likeness, const uint8_t *trusted)
{
    for (; trusted[0] != 0 && name_parent(trusted)[0] != 0; trusted = name_parent(trusted)) {
        struct outline label;
        outline_label(&label, trusted);
        if (strstr(likeness->whole.text, label.text) != NULL ||
            compare_owners(&likeness->owner, &label) != LIKENESS_NONE)
            return true;
    }
    return false;
}

static void note(struct likeness *likeness, enum likeness_kind kind, const uint8_t *trusted)
{
    if (likeness->found[kind].length == 0 || name_size(trusted) < likeness->found[kind].length)
        name_set(&likeness->found[kind], trusted);
}

void likeness_offer(struct likeness *likeness, const uint8_t *trusted)
{
    if (likeness->base[0] == 0 || !shares_a_label(likeness, trusted))
        return;
    const uint8_t *base = domain_base(likeness->domains, trusted);
    if (!name_equal(base, likeness->base)) {
        note(likeness, compare_bases(likeness, base), trusted);
        return;
    }
    /* One base may have many owners below it: buckets, pages, apps. */
    likeness->base_is_trusted = true;
    struct outline whole;
    outline_name(&whole, trusted);
    if (name_find_suffix(likeness->name.wire, trusted) == NULL)
        note(likeness, compare(&likeness->whole, &whole, 1), trusted);
}

enum likeness_kind likeness_result(const struct likeness *likeness, struct name *trusted)
{
    for (enum likeness_kind kind = LIKENESS_CHARACTERS; kind != LIKENESS_NONE; kind--) {
        if (likeness->found[kind].length > 0 &&
            (kind != LIKENESS_ENDING || !likeness->base_is_trusted)) {
            *trusted = likeness->found[kind];
            return kind;
        }
    }
    return LIKENESS_NONE;
}

const char *likeness_unicode(const struct likeness *likeness)
{
    return likeness->unicode;
}

const char *likeness_reads_as(const struct likeness *likeness)
{
    bool whole = likeness->unicode != NULL && strchr(likeness->reads_as, FOREIGN) == NULL;
    return whole ? likeness->reads_as : NULL;
}
