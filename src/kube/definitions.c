#include "evenkeel/kube/definitions.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/api_error.h"
#include "evenkeel/kube/resource.h"

#include <string.h>

/* A CRD is named "PLURAL.GROUP", and only its spec tells the kind. */
struct error *definition_exists(struct client client, const char *group, const char *kind,
                                bool *exists)
{
    OWNED(free) char *collection = resource_path(&resource_definitions, NULL, NULL);
    OWNED(cJSON_Delete) cJSON *items = NULL;
    const cJSON *item = NULL;

    TRY(client_list(client, collection, NULL, DETAIL_METADATA_LIST, &items));
    *exists = false;
    cJSON_ArrayForEach (item, items) {
        const char *name = text_or(json_string(item, "metadata.name"), "");
        const char *dot = strchr(name, '.');

        if (*exists || !dot || !text_equal(dot + 1, group))
            continue;

        OWNED(free) char *path = resource_path(&resource_definitions, NULL, name);
        OWNED(cJSON_Delete) cJSON *definition = NULL;
        OWNED(error_free) struct error *error = client_get(client, path, DETAIL_FULL, &definition);
        if (error && !api_is_not_found(error))
            return TAKE(error);
        *exists = text_equal(json_string(definition, "spec.names.kind"), kind);
    }
    return NULL;
}
