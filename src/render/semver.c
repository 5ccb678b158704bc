#include "evenkeel/render/semver.h"

#include "evenkeel/base/text.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-."
#define PARTS 3

struct version {
    unsigned long long parts[PARTS];
    size_t given; /* how many of them; the others are left out or wild */
    const char *pre_release;
    size_t pre_release_length;
};

/* Returns where it ends, or NULL. */
static const char *parse(const char *text, struct version *version)
{
    *version = (struct version){0};
    text += *text == 'v';
    for (size_t i = 0; i < PARTS && (i == 0 || *text == '.'); i++) {
        text += i > 0;

        size_t digits = strspn(text, DIGITS);
        if (digits > 0 && version->given == i)
            version->parts[version->given++] = strtoull(text, NULL, 10);
        if (digits == 0 && (!*text || !strchr("xX*", *text)))
            return NULL;
        text += MAX(digits, 1);
    }
    if (*text == '-') {
        version->pre_release = ++text;
        version->pre_release_length = strspn(text, LETTERS);
        text += version->pre_release_length;
    }
    return *text == '+' ? text + 1 + strspn(text + 1, LETTERS) : text;
}

/* Numbers go by value and before words, and words as text. */
static int compare_identifiers(const char *a, const char *b)
{
    bool a_is_number = !a[strspn(a, DIGITS)];
    bool b_is_number = !b[strspn(b, DIGITS)];

    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (a_is_number && strlen(a) != strlen(b))
        return strlen(a) < strlen(b) ? -1 : 1;
    return strcmp(a, b);
}

static int compare_pre_releases(const struct version *a, const struct version *b)
{
    if (!a->pre_release || !b->pre_release)
        return !a->pre_release - !b->pre_release;

    OWNED(free) char *text_a = text_copy_n(a->pre_release, a->pre_release_length);
    OWNED(free) char *text_b = text_copy_n(b->pre_release, b->pre_release_length);
    char *rest_a = text_a;
    char *rest_b = text_b;

    while (rest_a && rest_b) {
        int order = compare_identifiers(strsep(&rest_a, "."), strsep(&rest_b, "."));

        if (order != 0)
            return order;
    }
    return (rest_a != NULL) - (rest_b != NULL);
}

static int compare_parts(const struct version *a, const struct version *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a->parts[i] != b->parts[i])
            return a->parts[i] < b->parts[i] ? -1 : 1;
    return 0;
}

/* As far as `bound` goes: 1.2.7 is equal to 1.2. */
static int compare(const struct version *version, const struct version *bound)
{
    int order = compare_parts(version, bound, bound->given);

    return order != 0 || bound->given < PARTS ? order : compare_pre_releases(version, bound);
}

/* A caret keeps everything up to the first part that is not 0. */
static size_t parts_kept_by_caret(const struct version *bound)
{
    size_t kept = 0;

    while (kept < bound->given && bound->parts[kept++] == 0)
        continue;
    return kept;
}

static bool satisfies(const struct version *version, const char *relation,
                      const struct version *bound)
{
    int order = compare(version, bound);

    if (text_is_one_of(relation, CHOICES("~", "~>")))
        return order >= 0 && compare_parts(version, bound, MIN(bound->given, 2)) == 0;
    if (text_equal(relation, "^"))
        return order >= 0 && compare_parts(version, bound, parts_kept_by_caret(bound)) == 0;
    if (text_equal(relation, "!="))
        return order != 0;
    if (order == 0)
        return !*relation || strchr(relation, '=');
    return strchr(relation, order < 0 ? '<' : '>') != NULL;
}

/* Reads terms that must all hold, up to the next "|". Returns where they end, or NULL. */
static const char *match_terms(const char *at, const struct version *version, bool *holds)
{
    bool names_pre_release = false;
    size_t terms = 0;

    *holds = true;
    for (; *(at += strspn(at, " ,")) && *at != '|'; terms++) {
        bool ends_span = terms > 0 && text_starts_with(at, "- ");
        size_t length = ends_span ? 1 : strspn(at, "<>=!~^");
        OWNED(free) char *relation = ends_span ? text_copy("<=") : text_copy_n(at, length);
        struct version bound;

        at = parse(at + length + strspn(at + length, " "), &bound);
        if (!at || (*at && !strchr(" ,|", *at)) ||
            !text_is_one_of(relation, CHOICES("", "=", "!=", "<", "<=", ">", ">=", "~", "~>", "^")))
            return NULL;
        *holds &= satisfies(version, text_starts_with(at, " - ") ? ">=" : relation, &bound);
        names_pre_release |= bound.pre_release != NULL;
    }
    *holds &= names_pre_release || !version->pre_release;
    return terms > 0 ? at : NULL;
}

/* False for a range that is not valid. */
static bool match(const char *range, const struct version *version, bool *in_range)
{
    for (const char *at = range;; at += strlen("||")) {
        bool holds = false;

        at = match_terms(at, version, &holds);
        if (!at)
            return false;
        *in_range |= holds;
        if (!text_starts_with(at, "||"))
            return !*at;
    }
}

bool semver_range_is_valid(const char *range)
{
    bool in_range = false;

    return match(range, &(struct version){.given = PARTS}, &in_range);
}

static bool parse_whole(const char *text, struct version *version)
{
    const char *end = parse(text_or(text, ""), version);
    bool valid = end && !*end && version->given > 0;

    version->given = PARTS;
    return valid;
}

bool semver_is_better(const char *candidate, const char *best, const char *range)
{
    struct version version;
    struct version rival;
    bool in_range = false;

    if (!parse_whole(candidate, &version) || !match(range, &version, &in_range) || !in_range)
        return false;
    return !parse_whole(best, &rival) || compare(&version, &rival) > 0;
}
