/* When a request that failed is tried again.
 *
 * Objects that fail for one cause, such as a missing namespace or a webhook that is down, back off
 * together: a few of them are tried in turn, and the rest follow once one of those gets through. */
#pragma once

#include "evenkeel/base/error.h"
#include "evenkeel/base/map.h"

#include <stdint.h>

/* Of one object, or of all that share a cause. */
struct retry_state {
    struct error *error;
    uint64_t manifest_hash; /* of what was to be written, or 0 for a removal */
    uint64_t cause;         /* 0 if the failure is the object's own */
    bool is_of_delete;      /* and not of a release, which is a removal too */
    unsigned count;
    int64_t since_ms; /* the first failure of this sort */
    int64_t last_ms;
    int64_t due_ms;
};

/* The back-offs that a Stack's objects share. A zeroed one is ready for use. */
struct causes {
    struct map by_hash; /* to struct retry_state */
};

struct failure {
    const char *key;
    uint64_t manifest_hash;
    struct error *error; /* taken over */
    int64_t now_ms;
    bool is_of_delete;
};

void retry_note_failure(struct retry_state **retry, struct causes *causes, struct failure failure);

/* For an object that has not been tried, because others have shown how it would fail. */
void retry_join_cause(struct retry_state **retry, struct failure failure);

/* Ends the back-off of the object, and that of its cause. */
void retry_note_success(struct retry_state **retry, struct causes *causes);

/* Ends the back-off of the object alone. */
void retry_clear(struct retry_state **retry);

/* The back-off that `retry` shares with others, or NULL. */
const struct retry_state *causes_find(const struct causes *causes, const struct retry_state *retry);

/* The error that others have met because the namespace of `key` is missing, or NULL. */
const struct error *causes_of_namespace(const struct causes *causes, const char *key);

/* Whether the server has answered that the object's namespace is missing or being deleted. */
bool error_is_about_namespace(const struct error *error);

/* Starts every shared back-off again from its shortest delay. */
void causes_restart(struct causes *causes, int64_t now_ms);
void causes_done(struct causes *causes);
