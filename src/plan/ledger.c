#include "evenkeel/plan/ledger.h"

#include "evenkeel/base/text.h"
#include "evenkeel/payload/kinds.h"

#include <inttypes.h>

struct ledger *ledger_new(void)
{
    return xcalloc(1, sizeof(struct ledger));
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    history_done(&ledger->history);
    map_clear(&ledger->inventory, free);
    map_clear(&ledger->job_results, free);
    map_clear(&ledger->revisions, free);
    free(ledger->handled_request);
    map_done(&ledger->strings);
    free(ledger);
}

const char *ledger_intern(struct ledger *ledger, const char *text)
{
    return text ? map_slot(&ledger->strings, text)->key : NULL;
}

static void *edit(struct ledger *ledger, struct map *map, const char *key, size_t size)
{
    ledger->dirty = true;
    return map_ensure(map, key, size);
}

struct inventory_entry *ledger_find(const struct ledger *ledger, const char *key)
{
    return map_get(&ledger->inventory, key);
}

struct inventory_entry *ledger_edit(struct ledger *ledger, const char *key)
{
    return edit(ledger, &ledger->inventory, key, sizeof(struct inventory_entry));
}

void ledger_forget(struct ledger *ledger, const char *key)
{
    free(map_remove(&ledger->inventory, key));
    ledger->dirty = true;
}

struct stored_revision *ledger_keep_revision(struct ledger *ledger, const char *digest)
{
    return edit(ledger, &ledger->revisions, digest, sizeof(struct stored_revision));
}

bool ledger_job_succeeded(const struct ledger *ledger, uint64_t run)
{
    OWNED(free) char *key = text_format("%016" PRIx64, run);

    return map_has(&ledger->job_results, key);
}

void ledger_note_job_success(struct ledger *ledger, uint64_t run, bool tentative)
{
    OWNED(free) char *key = text_format("%016" PRIx64, run);

    free(map_remove(&ledger->job_results, key)); /* to move it to the end */

    struct job_result *result = edit(ledger, &ledger->job_results, key, sizeof *result);
    result->tentative = tentative;
}

/* Whether a protected object is kept as that revision made it. */
static bool retains(const struct ledger *ledger, const char *digest)
{
    MAP_FOREACH (slot, &ledger->inventory) {
        const struct inventory_entry *entry = slot->value;

        if ((text_equal(entry->changed_by, digest) || text_equal(entry->kept_from, digest)) &&
            kind_is(kind_rules_for(slot->key), KIND_PROTECTED))
            return true;
    }
    return false;
}

static bool is_recently_completed(const struct ledger *ledger, const struct stored_revision *stored)
{
    size_t newer = 0;

    MAP_FOREACH (slot, &ledger->revisions)
        newer += ((const struct stored_revision *)slot->value)->completed_in > stored->completed_in;
    return stored->completed_in > 0 && newer < COMPLETED_REVISIONS_KEPT;
}

void ledger_drop_old_revisions(struct ledger *ledger, const char *pinned)
{
    const struct history_entry *newest = history_newest(&ledger->history);

    MAP_FOREACH (slot, &ledger->revisions) {
        if (is_recently_completed(ledger, slot->value) || text_equal(slot->key, pinned) ||
            text_equal(slot->key, ledger->desired.text) ||
            (newest && text_equal(slot->key, newest->digest.text)) || retains(ledger, slot->key))
            continue;
        free(map_remove(&ledger->revisions, slot->key));
        ledger->dirty = true;
    }
}
