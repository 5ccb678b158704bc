#include "prune.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/payload/key.h"

#include <string.h>

static bool may_be_deleted(const struct model *model, const struct observation *live,
                           const struct inventory_entry *entry, const struct kind_rules *rules)
{
    bool everything = model->spec->deleting && model->spec->deletion_policy == DELETION_DELETE_ALL;

    if (model_orphans(model) || entry->spared || live->held || live->prune == PRUNE_FORBIDDEN)
        return false;
    /* An adoption by an update that never completed is undone by giving the object back. */
    if (entry->fresh && entry->adopted && history_completed(&model->ledger->history))
        return false;
    return !kind_is(rules, KIND_PROTECTED) || live->prune == PRUNE_ALLOWED || everything;
}

static enum prune_decision decide_for_unseen(const struct tracked *object)
{
    /* The account may not even look, and the operator's own watch shows nothing of ours: this
     * is how an entry ends whose object the account was never allowed to create. */
    bool vouched_for = object->kind->watch_state == WATCH_SYNCED && object->retry &&
                       object->retry->manifest_hash == 0 && api_is_forbidden(object->retry->error);

    return object->lookup.absent || vouched_for ? DECISION_FORGET : DECISION_UNKNOWN;
}

/* Objects outlive their kind's being served, if its CRD serves no version or its APIService has
 * been removed. So the entry stays, and is pruned if the kind returns. With no CRD, it does not
 * hold up the deletion of the Stack. */
static enum prune_decision decide_for_unserved(const struct model *model,
                                               const struct kind_view *kind)
{
    if (kind->may_have_objects && !model_orphans(model))
        return DECISION_UNKNOWN;
    return model->spec->deleting ? DECISION_FORGET : DECISION_LEAVE;
}

enum prune_decision prune_decide(const struct model *model, const struct tracked *object,
                                 const struct inventory_entry *entry)
{
    const struct kind_rules *rules = kind_rules_for(object->key);
    const struct observation *live = object->live;
    bool keeps_going = !model->spec->deleting;
    bool retained = keeps_going && entry->changed_by && kind_is(rules, KIND_PROTECTED);

    if (object->kind->watch_state == WATCH_KIND_NOT_SERVED)
        return decide_for_unserved(model, object->kind);
    if (object->kind->watch_state == WATCH_DISCOVERY_FAILED)
        return model_orphans(model) ? DECISION_FORGET : DECISION_UNKNOWN;
    if (!live)
        return retained && entry->kept_from ? DECISION_RETAIN : decide_for_unseen(object);
    if (!text_equal(live->owner, model->spec->owner))
        return DECISION_FORGET;
    if (keeps_going && live->held)
        return DECISION_HOLD;
    if (keeps_going && entry->fresh && kind_is(rules, KIND_RUN_ONCE))
        return DECISION_LEAVE;
    if (may_be_deleted(model, live, entry, rules) && (!retained || entry->fresh))
        return DECISION_DELETE;
    return retained ? DECISION_RETAIN : DECISION_RELEASE;
}

static char *namespace_key_of(const char *key)
{
    OWNED(free) char *namespace = key_namespace(key);

    return key_new("", resource_namespaces.kind, NULL, namespace);
}

static void spare(struct ledger *ledger, const struct revision *wanted, const char *key)
{
    const struct inventory_entry *entry = key ? ledger_find(ledger, key) : NULL;

    if (entry && !entry->spared && !revision_find(wanted, key))
        ledger_edit(ledger, key)->spared = true;
}

void prune_spare_containers(struct model *model, const struct revision *wanted,
                            const struct tracked *object)
{
    OWNED(free) char *namespace = namespace_key_of(object->key);

    spare(model->ledger, wanted, namespace);
    spare(model->ledger, wanted, object->kind->definition_key);
}

static bool refers_to(struct item_reader *reader, const struct revision *revision,
                      const struct item *item, const char *reference)
{
    const char *text = NULL;
    OWNED(error_free) struct error *error = item_text(reader, revision, item, &text);

    return error || memmem(text, item->length, reference, strlen(reference));
}

static bool is_named_by_any(const struct revision *wanted, const char *key, const char *field)
{
    OWNED(item_reader_done) struct item_reader reader = {0};
    OWNED(free) char *reference = text_format("\"%s\":\"%s\"", field, key_name(key));
    OWNED(free) char *namespace = key_namespace(key);

    LIST_FOREACH (struct item, item, &wanted->items) {
        OWNED(free) char *item_namespace = key_namespace(item->key);

        if ((!*namespace || text_equal(namespace, item_namespace)) &&
            refers_to(&reader, wanted, item, reference))
            return true;
    }
    return false;
}

static bool is_support_of(struct model *model, const char *key, const char *dependent)
{
    OWNED(free) char *namespace = namespace_key_of(dependent);
    const struct kind_view *kind = model_object(model, dependent)->kind;

    /* While a kind cannot be discovered, any CRD might be its own. */
    return text_equal(namespace, key) || text_equal(kind->definition_key, key) ||
           (kind->watch_state == WATCH_DISCOVERY_FAILED &&
            kind_is(kind_rules_for(key), KIND_SCHEMA));
}

bool prune_is_depended_on(struct model *model, const struct revision *wanted, const char *key)
{
    const char *field = kind_rules_for(key)->referred_to_as;
    OWNED(free) char *home = key_new("", resource_namespaces.kind, NULL, model->spec->namespace);

    if (field)
        return is_named_by_any(wanted, key, field);
    LIST_FOREACH (struct item, item, &wanted->items)
        if (is_support_of(model, key, item->key))
            return true;
    return text_equal(key, home) || text_equal(key_name(key), STACK_DEFINITION);
}

bool prune_allows_replacing(const struct model *model, const struct item *wanted,
                            const struct observation *live)
{
    const struct item *standing = revision_find(model_completed(model), wanted->key);

    if (kind_is(wanted->rules, KIND_PROTECTED) || (live && live->prune == PRUNE_FORBIDDEN))
        return false;

    /* The live object's wish counts unless it is only the one that `wanted` is taking back. */
    return wanted->replace || (live && live->replace && !(standing && standing->replace));
}

bool prune_would_delete(const struct model *model, const char *key, const struct observation *live)
{
    const struct inventory_entry *entry = ledger_find(model->ledger, key);

    return entry && may_be_deleted(model, live, entry, kind_rules_for(key));
}
