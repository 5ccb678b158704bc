#include "evenkeel/kube/credentials.h"

#include "evenkeel/base/clock.h"
#include "evenkeel/base/codec.h"
#include "evenkeel/base/file.h"
#include "evenkeel/base/log.h"
#include "evenkeel/base/text.h"
#include "evenkeel/base/timings.h"
#include "evenkeel/kube/credential_plugin.h"

#include <string.h>

#define RENEW_EARLY_MS (10 * SECOND_MS)
#define SHORTEST_LIFE_MS SECOND_MS /* so that a run of refusals is not a run of plugins */

static struct error *set_token(struct credentials *credentials, const char *token)
{
    static const char space[] = " \t\r\n";

    token += strspn(token, space);

    size_t length = strcspn(token, space);
    if (length == 0 || token[length + strspn(token + length, space)] != '\0')
        return error_new("the token is empty or has white space inside it");
    text_replace(&credentials->authorization, text_format("Bearer %.*s", (int)length, token));
    return NULL;
}

static void set_password(struct credentials *credentials, const cJSON *user)
{
    OWNED(free)
    char *pair = text_format("%s:%s", json_string(user, "username"),
                             text_or(json_string(user, "password"), ""));
    OWNED(free) char *encoded = base64_encode(pair, strlen(pair));

    credentials->authorization = text_format("Basic %s", encoded);
}

static struct error *obtain_from_plugin(struct credentials *fresh, const struct kube_config *config,
                                        atomic_bool *is_cancelled)
{
    OWNED(cJSON_Delete) cJSON *answer = NULL;
    int64_t expiry_ms = 0;

    TRY(credential_plugin_run(config, is_cancelled, &answer));

    const cJSON *status = json_member(answer, "status");
    if (json_string(status, "clientCertificateData")) {
        text_replace(&fresh->certificate_pem,
                     text_copy(json_string(status, "clientCertificateData")));
        text_replace(&fresh->key_pem, text_copy(json_string(status, "clientKeyData")));
    }
    if (!text_is_empty(json_string(status, "token")))
        TRY(set_token(fresh, json_string(status, "token")));
    if (!fresh->authorization && !fresh->certificate_pem)
        return error_new("its answer has neither a token nor a certificate");

    fresh->stale_at_ms = NEVER_MS;
    if (timestamp_parse(json_string(status, "expirationTimestamp"), &expiry_ms))
        fresh->stale_at_ms =
            clock_steady_ms() + MAX(expiry_ms - clock_wall_ms() - RENEW_EARLY_MS, SHORTEST_LIFE_MS);
    return NULL;
}

bool credentials_need_plugin(const struct kube_config *config)
{
    return text_is_empty(json_string(config->user, "tokenFile")) &&
           text_is_empty(json_string(config->user, "token")) &&
           cJSON_IsObject(json_member(config->user, "exec"));
}

struct error *credentials_obtain(const struct kube_config *config, atomic_bool *is_cancelled,
                                 struct credentials *fresh)
{
    const cJSON *user = config->user;
    OWNED(buffer_done) struct buffer token = {0};

    fresh->stale_at_ms = clock_steady_ms() + timing_ms(TIMING_CREDENTIAL_FILES);
    TRY(kube_config_read_pem(user, "client-certificate", &fresh->certificate_pem));
    TRY(kube_config_read_pem(user, "client-key", &fresh->key_pem));
    if (credentials_need_plugin(config))
        return error_wrap(obtain_from_plugin(fresh, config, is_cancelled), "exec plugin");
    if (!text_is_empty(json_string(user, "tokenFile"))) {
        TRY(error_wrap(file_read(json_string(user, "tokenFile"), &token), "tokenFile"));
        return set_token(fresh, buffer_text(&token));
    }
    if (!text_is_empty(json_string(user, "token")))
        return set_token(fresh, json_string(user, "token"));
    if (!text_is_empty(json_string(user, "username")))
        set_password(fresh, user);
    return NULL;
}

void credentials_replace(struct credentials *credentials, struct credentials *fresh,
                         const struct error *error)
{
    if (error) {
        /* The old ones may well be good still, and the server will say if they are not. */
        LOG(LOG_WARN, "cannot renew the credentials", "error", error->message);
        credentials_done(fresh);
        credentials->is_refused = false;
        credentials->stale_at_ms = clock_steady_ms() + RENEW_EARLY_MS;
    } else {
        credentials_done(credentials);
        *credentials = *fresh;
        *fresh = (struct credentials){0};
    }
    credentials->obtained_ms = clock_steady_ms();
}

void credentials_reject(struct credentials *credentials, int64_t sent_ms)
{
    if (sent_ms < credentials->obtained_ms)
        return;
    credentials->is_refused = true;
    credentials->stale_at_ms =
        MIN(credentials->stale_at_ms, credentials->obtained_ms + SHORTEST_LIFE_MS);
}

void credentials_done(struct credentials *credentials)
{
    free(credentials->authorization);
    free(credentials->certificate_pem);
    free(credentials->key_pem);
    *credentials = (struct credentials){0};
}
