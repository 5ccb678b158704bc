#include "evenkeel/base/text.h"

#include "evenkeel/base/buffer.h"

#include <curl/curl.h>
#include <openssl/asn1.h>
#include <stdio.h>
#include <string.h>

char *text_copy(const char *text)
{
    return text ? must_allocate(strdup(text)) : NULL;
}

char *text_copy_n(const char *text, size_t length)
{
    return must_allocate(strndup(text, length));
}

char *text_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;

    return must_allocate(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

void text_replace(char **slot, char *owned)
{
    free(*slot);
    *slot = owned;
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(text_or(a, ""), text_or(b, "")) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text_or(text, ""), prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text_or(text, ""));
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

bool text_contains(const char *text, const char *part)
{
    return strstr(text_or(text, ""), part) != NULL;
}

bool text_is_one_of(const char *text, const char *const *choices)
{
    for (; *choices; choices++)
        if (text_equal(text, *choices))
            return true;
    return false;
}

bool text_contains_one_of(const char *text, const char *const *choices)
{
    for (; *choices; choices++)
        if (text_contains(text, *choices))
            return true;
    return false;
}

size_t text_decode_utf8(const char *text, size_t available, unsigned long *codepoint)
{
    int length = UTF8_getc((const unsigned char *)text, (int)MIN(available, 4), codepoint);

    return length > 0 ? (size_t)length : 0;
}

static bool is_control(unsigned long codepoint)
{
    return codepoint < 0x20 || (codepoint >= 0x7f && codepoint <= 0x9f) || codepoint == 0x2028 ||
           codepoint == 0x2029;
}

char *text_one_line(const char *text, size_t limit)
{
    static const char ellipsis[] = "...";
    struct buffer line = {0};
    size_t left = strlen(text);
    size_t room = left <= limit ? limit : limit - strlen(ellipsis);

    while (left > 0) {
        unsigned long codepoint = 0;
        size_t length = text_decode_utf8(text, left, &codepoint);

        if (line.length + MAX(length, 1) > room) {
            buffer_add_text(&line, ellipsis);
            break;
        }
        if (length == 0)
            buffer_add_text(&line, "?");
        else if (is_control(codepoint))
            buffer_add_text(&line, " ");
        else
            buffer_add(&line, text, length);
        text += MAX(length, 1);
        left -= MAX(length, 1);
    }
    return buffer_take(&line);
}

char *text_url_escape(const char *text)
{
    /* libcurl allocates with malloc() unless it is told otherwise. */
    return must_allocate(curl_easy_escape(NULL, text, 0));
}

const char *text_or(const char *text, const char *if_empty)
{
    return text_is_empty(text) ? if_empty : text;
}

char *text_substitute(const char *text, const char *part, const char *replacement)
{
    struct buffer result = {0};

    for (const char *found; (found = strstr(text, part)); text = found + strlen(part)) {
        buffer_add(&result, text, (size_t)(found - text));
        buffer_add_text(&result, replacement);
    }
    buffer_add_text(&result, text);
    return buffer_take(&result);
}

bool text_is_utf8(const char *text, size_t length)
{
    unsigned long codepoint = 0;

    for (size_t at = 0, size = 0; at < length; at += size) {
        size = (unsigned char)text[at] < 0x80
                   ? 1
                   : text_decode_utf8(text + at, length - at, &codepoint);
        if (size == 0)
            return false;
    }
    return true;
}
