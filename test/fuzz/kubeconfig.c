/* A kubeconfig from a tenant's Secret, up to where a connection would be made. */
#include "fuzz.h"

#include "evenkeel/base/text.h"
#include "evenkeel/kube/endpoint.h"

void fuzz(const struct buffer *input)
{
    struct kube_config *config = NULL;
    OWNED(endpoint_free) struct endpoint *endpoint = NULL;
    struct access access = {0};

    if (!succeeds(kube_config_of_tenant(input, &config)))
        return;
    require(!cJSON_IsObject(json_member(config->user, "exec")), "a tenant names no command");
    for (const char *const *name = CHOICES("tokenFile", "client-certificate", "client-key"); *name;
         name++)
        require(text_is_empty(json_member_string(config->user, *name)), "a tenant names no file");
    if (succeeds(endpoint_new(config, &endpoint)))
        endpoint_access(endpoint, &access);
    access_done(&access);
}
