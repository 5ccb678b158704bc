/* Actions and their prerequisites. */
#pragma once

#include "evenkeel/base/json.h"
#include "evenkeel/payload/rival.h"

#define ACTION_LIMIT 64

struct action {
    char *name;
    uint64_t needs; /* bit N stands for action N */
    int64_t timeout_ms;
    bool wait;
    char *release_name; /* of the Helm release that it takes over, or NULL */
    char *release_namespace;
    cJSON *checks;  /* or NULL; see check.h */
    unsigned depth; /* the longest chain of prerequisites below it */
};

struct actions {
    struct action *at;
    size_t count;
    unsigned char order[ACTION_LIMIT]; /* each action after all that it needs */
};

/* The Helm release whose objects the action may take over. Its tool is RIVAL_NONE if there is none.
 */
struct rival action_release(const struct action *action);
void action_set_release(struct action *action, struct rival release);

/* Reads an array shaped like a Stack's spec.actions. Refuses unknown names and cycles. */
MUST_USE struct error *actions_parse(const cJSON *array, struct actions *actions);

/* Validates the checks, and gives `namespace` to those that name none. */
MUST_USE struct error *actions_normalize_checks(struct actions *actions, const char *namespace);

/* In the same shape, with nothing left to defaults. */
cJSON *actions_to_json(const struct actions *actions);

/* `count` if there is none of that name. */
size_t actions_find(const struct actions *actions, const char *name);

bool action_needs(const struct action *action, size_t other);

/* The actions that `index` needs, directly or not, as bits. */
uint64_t actions_before(const struct actions *actions, size_t index);

void actions_done(struct actions *actions);
DEFINE_OWNED_VALUE(actions_done)
