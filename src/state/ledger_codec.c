/* A ledger as stored: gzipped JSON lines, a head and then one line per inventory entry. */
#include "evenkeel/base/codec.h"
#include "evenkeel/base/text.h"
#include "evenkeel/payload/key.h"
#include "evenkeel/payload/manifest.h"
#include "evenkeel/plan/ledger.h"

#include <inttypes.h>

static void set_flag(cJSON *record, const char *name, bool flag)
{
    if (flag)
        cJSON_AddTrueToObject(record, name);
}

static void set_count(cJSON *record, const char *name, int64_t count)
{
    if (count != 0)
        json_set_integer(record, name, count);
}

static cJSON *encode_head(const struct ledger *ledger)
{
    cJSON *head = cJSON_CreateObject();

    json_set_integer(head, "format", LEDGER_FORMAT);
    json_set(head, "history", history_to_json(&ledger->history));
    set_count(head, "attempt", ledger->attempt);
    set_count(head, "failures", ledger->failures);
    set_count(head, "failedMs", ledger->failed_ms);
    json_set_string(head, "desired", ledger->desired.text);
    json_set_string(head, "handledRequest", ledger->handled_request);
    set_flag(head, "sparingFixes", ledger->sparing_fixes);

    cJSON *revisions = cJSON_AddArrayToObject(head, "revisions");
    MAP_FOREACH (slot, &ledger->revisions) {
        const struct stored_revision *stored = slot->value;
        cJSON *record = json_append_object(revisions);

        json_set_string(record, "digest", slot->key);
        json_set_string(record, "blob", stored->blob.digest.text);
        set_count(record, "parts", stored->blob.parts);
        set_count(record, "completedIn", stored->completed_in);
    }

    cJSON *results = cJSON_AddArrayToObject(head, "jobResults");
    MAP_FOREACH (slot, &ledger->job_results) {
        cJSON *record = json_append_object(results);

        json_set_string(record, "run", slot->key);
        set_flag(record, "tentative", ((const struct job_result *)slot->value)->tentative);
    }
    return head;
}

static cJSON *encode_entry(const char *key, const struct inventory_entry *entry)
{
    OWNED(free) char *run = entry->job_run ? text_format("%016" PRIx64, entry->job_run) : NULL;
    cJSON *record = cJSON_CreateObject();

    json_set_string(record, "key", key);
    json_set_string(record, "apiVersion", entry->api_version);
    set_count(record, "depth", entry->depth);
    set_flag(record, "adopted", entry->adopted);
    set_flag(record, "fresh", entry->fresh);
    set_flag(record, "spared", entry->spared);
    json_set_string(record, "changedBy", entry->changed_by);
    json_set_string(record, "keptFrom", entry->kept_from);
    json_set_string(record, "takenIn", entry->taken_in);
    json_set_string(record, "jobRun", run);
    set_count(record, "jobAttempt", entry->job_attempt);
    set_flag(record, "jobVoid", entry->job_void);
    return record;
}

void ledger_encode(const struct ledger *ledger, struct buffer *bytes)
{
    OWNED(buffer_done) struct buffer lines = {0};

    json_lines_add(&lines, encode_head(ledger));
    MAP_FOREACH (slot, &ledger->inventory)
        json_lines_add(&lines, encode_entry(slot->key, slot->value));
    gzip_compress(lines.data, lines.length, bytes);
}

static uint64_t hex_of(const cJSON *record, const char *name)
{
    return strtoull(text_or(json_string(record, name), "0"), NULL, 16);
}

static struct error *decode_head(struct ledger *ledger, const cJSON *head)
{
    const cJSON *record = NULL;

    if (json_integer(head, "format", 0) != LEDGER_FORMAT)
        return error_new("its format is not %d: was it written by a newer evenkeel?",
                         LEDGER_FORMAT);
    ledger->attempt = json_integer(head, "attempt", 0);
    ledger->failures = json_integer(head, "failures", 0);
    ledger->failed_ms = json_integer(head, "failedMs", 0);
    ledger->desired = digest_from_text(json_string(head, "desired"));
    ledger->handled_request = text_copy(json_string(head, "handledRequest"));
    ledger->sparing_fixes = json_bool(head, "sparingFixes", false);

    cJSON_ArrayForEach (record, json_member(head, "revisions")) {
        struct stored_revision *stored =
            ledger_keep_revision(ledger, text_or(json_string(record, "digest"), ""));

        stored->blob.digest = digest_from_text(json_string(record, "blob"));
        stored->blob.parts = json_integer(record, "parts", 0);
        stored->completed_in = json_integer(record, "completedIn", 0);
    }
    cJSON_ArrayForEach (record, json_member(head, "jobResults"))
        ledger_note_job_success(ledger, hex_of(record, "run"),
                                json_bool(record, "tentative", false));
    return history_from_json(json_member(head, "history"), &ledger->history);
}

static struct error *decode_entry(struct ledger *ledger, const cJSON *record)
{
    const char *key = json_string(record, "key");

    if (!key_is_valid(key) || !json_string(record, "apiVersion"))
        return error_new("its inventory is damaged");

    struct inventory_entry *entry = ledger_edit(ledger, key);
    *entry = (struct inventory_entry){
        .api_version = ledger_intern(ledger, json_string(record, "apiVersion")),
        .depth = (unsigned)json_integer(record, "depth", 0),
        .adopted = json_bool(record, "adopted", false),
        .fresh = json_bool(record, "fresh", false),
        .spared = json_bool(record, "spared", false),
        .changed_by = ledger_intern(ledger, json_string(record, "changedBy")),
        .kept_from = ledger_intern(ledger, json_string(record, "keptFrom")),
        .taken_in = ledger_intern(ledger, json_string(record, "takenIn")),
        .job_run = hex_of(record, "jobRun"),
        .job_attempt = json_integer(record, "jobAttempt", 0),
        .job_void = json_bool(record, "jobVoid", false),
    };
    return NULL;
}

struct error *ledger_decode(const struct buffer *bytes, struct ledger **out)
{
    OWNED(ledger_free) struct ledger *ledger = ledger_new();
    OWNED(buffer_done) struct buffer lines = {0};
    OWNED(cJSON_Delete) cJSON *head = NULL;

    TRY(gzip_decompress(bytes->data, bytes->length, UNPACKED_BYTE_LIMIT, &lines));

    const char *at = buffer_text(&lines);
    TRY(json_lines_next(&at, &head));
    TRY(decode_head(ledger, head));
    while (*at) {
        OWNED(cJSON_Delete) cJSON *record = NULL;

        TRY(json_lines_next(&at, &record));
        TRY(decode_entry(ledger, record));
    }
    ledger->dirty = false;
    *out = TAKE(ledger);
    return NULL;
}
