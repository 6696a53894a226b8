#include "dnsmoat/dns/pattern.h"

#include <ctype.h>
#include <idn2.h>
#include <stdio.h>

enum {
    /* Room for the longest name in escapes, or in Unicode before it is composed. */
    TYPED_LIMIT = 2048
};

static bool is_ascii(const char *text)
{
    for (; *text != '\0'; text++) {
        if ((unsigned char)*text > 0x7f)
            return false;
    }
    return true;
}

static bool check_length(const char *text, struct error *error)
{
    if (text[0] == '\0')
        return error_set(error, "the name is empty");
    return strnlen(text, TYPED_LIMIT) < TYPED_LIMIT ||
           error_set(error, "'%.40s...' is too long: a name has at most 253 characters", text);
}

/* Browsers and curl fall back to the older rules too, for names that only those permit. */
static bool to_ascii(char ascii[TYPED_LIMIT], const char *text, struct error *error)
{
    char *converted = NULL;
    ascii[0] = '\0';
    int status = IDN2_OK;
    if (!is_ascii(text))
        status = idn2_to_ascii_8z(text, &converted, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (status == IDN2_DISALLOWED)
        status = idn2_to_ascii_8z(text, &converted, IDN2_NFC_INPUT | IDN2_TRANSITIONAL);
    if (status == IDN2_ENCODING_ERROR || status == IDN2_ICONV_FAIL)
        return error_set(error, "'%s' is not UTF-8; save it as UTF-8, or write its xn-- form",
                         text);
    if (status != IDN2_OK)
        return error_set(error, "'%s' is not a valid international name: %s", text,
                         idn2_strerror(status));
    text_copy(ascii, TYPED_LIMIT, converted != NULL ? converted : text);
    idn2_free(converted);
    return true;
}

static bool parse_ascii(struct name *name, const char *ascii, const char *typed,
                        struct error *error)
{
    if (name_parse(name, ascii))
        return true;
    if (ascii[0] == '\0' || ascii[0] == '.' || strstr(ascii, "..") != NULL)
        return error_set(error, "'%s' has an empty label; remove the extra dot", typed);
    if (strchr(ascii, '\\') != NULL)
        return error_set(error, "'%s' is too long, or has an escape other than \\000 to \\255",
                         typed);
    return error_set(error, "'%.300s' is too long: a label has at most 63 characters, a name 253",
                     typed);
}

static bool refuse_url(const char *text, struct error *error)
{
    const char *scheme_end = strstr(text, "://");
    const char *host = scheme_end != NULL ? scheme_end + 3 : text;
    const char *user_end = memchr(host, '@', strcspn(host, "/?"));
    host = user_end != NULL ? user_end + 1 : host;
    char bare[NAME_TEXT_SIZE];
    snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(host, "/?:"), host);
    struct address address;
    if (bare[0] == '\0' || bare[0] == '[' || address_parse(&address, bare))
        return error_set(error, "'%s' holds no name; write one such as 'example.com'", text);
    return error_set(error, "'%s' is a URL, and DNS sees only the name; write '%s'", text, bare);
}

static bool refuse_wildcard(const char *text, struct error *error)
{
    const char *rest = strchr(strrchr(text, '*'), '.');
    if (strncmp(text, "**.", 3) == 0 && rest == text + 2)
        return error_set(error, "'%s': write '%s' for the name and all below it", text, rest);
    return error_set(error,
                     "'%s': a wildcard can only be the whole first label; list the names, or "
                     "write '*%s' for every name below",
                     text, rest != NULL && rest[1] != '\0' ? rest : ".example.com");
}

static bool refuse_address(const char *text, struct error *error)
{
    return error_set(
        error, "'%s' is an address, and rules match names; write one such as 'example.com'", text);
}

static bool is_address(const char *text)
{
    struct network network;
    struct endpoint endpoint;
    return network_parse(&network, text) || endpoint_parse(&endpoint, text, 1);
}

/* Not isalnum, which costs a call for each character of a million rules. */
static inline bool is_name_character(const char *at)
{
    unsigned char byte = (unsigned char)*at;
    return (unsigned char)((byte | 0x20) - 'a') < 26 || (unsigned char)(byte - '0') < 10 ||
           byte == '.' || byte == '-' || byte == '_' ||
           (byte == '\\' && isdigit((unsigned char)at[1]));
}

/* Says what `text` is instead of a pattern, given its first character that no name has. */
static bool refuse_character(const char *text, const char *bad, struct error *error)
{
    const char *colon = strchr(text, ':');
    if (is_address(text))
        return refuse_address(text, error);
    if (strpbrk(text, ",;") != NULL && strstr(text, "://") == NULL)
        return error_set(error, "'%s': write one name a line, with no comma or semicolon", text);
    if (strncmp(text, "@@||", 4) == 0 || strncmp(text, "||", 2) == 0) {
        const char *name = strstr(text, "||") + 2;
        return error_set(error, "'%s' is an adblock rule; write '%s .%.*s'", text,
                         text[0] == '@' ? "allow" : "deny", (int)strcspn(name, "^$"), name);
    }
    if (strstr(text, "://") != NULL || *bad == '/' || *bad == '@' ||
        (*bad == ':' && strchr(bad, '/') != NULL))
        return refuse_url(text, error);
    if (*bad == ':' && colon != NULL && isdigit((unsigned char)colon[1]))
        return error_set(error, "'%s' has a port, and DNS sees only the name; write '%.*s'", text,
                         (int)(colon - text), text);
    if (*bad == '*' && strchr(text, '*') != NULL)
        return refuse_wildcard(text, error);
    return error_set(error,
                     "'%s': a name cannot hold '%c'; write example.com, *.example.com or "
                     ".example.com",
                     text, *bad);
}

/* Bytes past ASCII pass, to be checked again once they are converted. */
static bool check_characters(const char *name, const char *typed, struct error *error)
{
    for (; *name != '\0'; name++) {
        if ((unsigned char)*name <= 0x7f && !is_name_character(name))
            return refuse_character(typed, name, error);
    }
    return true;
}

/* No top-level domain is a number (RFC 3696, section 2). */
static bool ends_in_number(const uint8_t *wire)
{
    while (name_parent(wire)[0] != 0)
        wire = name_parent(wire);
    return strspn((const char *)wire + 1, "0123456789") == wire[0];
}

static const char *take_scope(const char *text, enum pattern_scope *scope)
{
    if (text[0] == '*' && (text[1] == '.' || text[1] == '\0')) {
        *scope = SCOPE_BELOW;
        return text + 1 + (text[1] == '.');
    }
    *scope = text[0] == '.' ? SCOPE_BOTH : SCOPE_EXACT;
    return text + (text[0] == '.');
}

bool pattern_parse(struct pattern *pattern, const char *text, struct error *error)
{
    if (!check_length(text, error))
        return false;
    const char *name = take_scope(text, &pattern->scope);
    if (name[0] == '\0')
        return name_parse(&pattern->name, ".");
    char ascii[TYPED_LIMIT];
    if (!check_characters(name, text, error) || !to_ascii(ascii, name, error) ||
        !check_characters(ascii, text, error) || !parse_ascii(&pattern->name, ascii, text, error))
        return false;
    if (pattern->name.wire[0] == 0)
        return error_set(error, "'%s' has an empty label; remove the extra dot", text);
    name_lower(&pattern->name);
    return !ends_in_number(pattern->name.wire) || refuse_address(text, error);
}

const char *pattern_format(const uint8_t *wire, enum pattern_scope scope,
                           char text[PATTERN_TEXT_SIZE])
{
    if (wire[0] == 0) {
        text_copy(text, PATTERN_TEXT_SIZE, scope == SCOPE_BELOW ? "*" : ".");
        return text;
    }
    char *out = text;
    if (scope == SCOPE_BELOW)
        *out++ = '*';
    if (scope != SCOPE_EXACT)
        *out++ = '.';
    /* What a log shows plainly is not all safe in a rule: a label "*" would become a wildcard. */
    char plain[NAME_TEXT_SIZE];
    for (const char *at = name_format(wire, plain); *at != '\0'; at++) {
        if (is_name_character(at))
            *out++ = *at;
        else
            out += snprintf(out, sizeof("\\000"), "\\%03u", (unsigned char)*at);
    }
    *out = '\0';
    return text;
}

bool pattern_covers(const struct pattern *pattern, const uint8_t *wire)
{
    const uint8_t *suffix = name_find_suffix(wire, pattern->name.wire);
    return suffix != NULL && (pattern->scope & (suffix == wire ? SCOPE_EXACT : SCOPE_BELOW)) != 0;
}

bool name_parse_typed(struct name *name, const char *text, struct error *error)
{
    char ascii[TYPED_LIMIT];
    if (!check_length(text, error))
        return false;
    if (strstr(text, "://") != NULL)
        return refuse_url(text, error);
    return to_ascii(ascii, text, error) && parse_ascii(name, ascii, text, error);
}
