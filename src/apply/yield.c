#include "evenkeel/apply/yield.h"

#include "evenkeel/base/pointer.h"
#include "evenkeel/base/text.h"
#include "evenkeel/kube/managed_fields.h"

#define BLANK_VALUES CHOICES("", "Cg==") /* the second is a line feed in base64 */

void yield_field(cJSON *manifest, const cJSON *live, const char *pointer)
{
    const cJSON *value = pointer_get(live, pointer);
    bool ours = managed_fields_hold(managed_fields_ours(live), live, pointer);
    bool is_leaf = !cJSON_IsObject(value) && !cJSON_IsArray(value);

    if (!pointer_get(manifest, pointer) && !ours)
        return;

    /* To leave a field out of an apply deletes it, unless another manager holds it. Otherwise we
     * restate its value, which is safe because the apply is conditional on what we read. */
    if (!value || (is_leaf && managed_fields_other_holder(live, pointer)))
        pointer_remove(manifest, pointer);
    if (value &&
        (pointer_get(manifest, pointer) || !is_leaf || !managed_fields_other_holder(live, pointer)))
        pointer_set(manifest, pointer, cJSON_Duplicate(value, true));
}

static void add_if_present(const cJSON *manifest, char *pointer, struct list *pointers)
{
    if (pointer_get(manifest, pointer))
        list_add(pointers, pointer);
    else
        free(pointer);
}

static void find_ca_bundles(const cJSON *manifest, struct list *pointers)
{
    int webhooks = cJSON_GetArraySize(json_member(manifest, "webhooks"));

    add_if_present(manifest, text_copy("/spec/caBundle"), pointers);
    add_if_present(manifest, text_copy("/spec/conversion/webhook/clientConfig/caBundle"), pointers);
    for (int i = 0; i < webhooks; i++)
        add_if_present(manifest, text_format("/webhooks/%d/clientConfig/caBundle", i), pointers);
}

void placeholders_find(const cJSON *manifest, const struct kind_rules *rules, struct list *pointers)
{
    const cJSON *entry = NULL;

    if (kind_is(rules, KIND_CA_BUNDLES))
        find_ca_bundles(manifest, pointers);
    if (kind_is(rules, KIND_SECRET))
        cJSON_ArrayForEach (entry, json_member(manifest, "data"))
            if (text_is_empty(cJSON_GetStringValue(entry)))
                list_add(pointers, pointer_join("/data", entry->string));
}

void placeholder_yield(cJSON *manifest, const cJSON *live, const char *pointer)
{
    const cJSON *holder = managed_fields_other_holder(live, pointer);
    bool blank = text_is_one_of(cJSON_GetStringValue(pointer_get(manifest, pointer)), BLANK_VALUES);

    /* Some manifests ship a real-looking certificate as their placeholder. That one is yielded to
     * a controller, but an edit by hand is drift. */
    if (holder && (blank || !managed_fields_is_kubectl(holder)))
        yield_field(manifest, live, pointer);
}
