/* From a Stack's spec, its sources and its earlier revisions to its desired revision.
 *
 * Tasks run in the background. The end of each wakes the Stack, which resolves again with one more
 * result at hand. */
#pragma once

#include "evenkeel/api/event.h"
#include "evenkeel/kube/discovery.h"
#include "evenkeel/payload/builder.h"
#include "evenkeel/source/source.h"
#include "evenkeel/state/store.h"
#include "evenkeel/task/cache.h"

/* The cluster that a Stack installs on. */
struct target {
    struct client account;
    struct discovery *discovery;
};

/* All of it is lent. */
struct resolve_inputs {
    const struct stack_spec *spec;
    const cJSON *actions;
    struct source_reader reader;
    struct target target;

    /* Called only if a source has to be rendered, and with the reader's context. */
    struct error *(*load_earlier)(void *context, struct earlier_revisions *earlier);

    int64_t now_ms;
    int64_t interval_began_ms;
    bool has_revision; /* the caller still has the last one that was built */
};

enum resolve_state {
    RESOLVE_UNCHANGED, /* the last revision, or the last failure, stands */
    RESOLVE_BUILT,
    RESOLVE_PENDING, /* a task is under way */
    RESOLVE_FAILED,
};

/* A zeroed one is ready for use. */
struct resolve_result {
    enum resolve_state state;
    struct revision *revision; /* if it was built */
    struct obstacle obstacle;  /* if it is pending or has failed */
    bool is_new_request; /* the user has changed something, so the last result is out of date */
    struct list events;
};

void resolve_result_done(struct resolve_result *result);
DEFINE_OWNED_VALUE(resolve_result_done)

/* What resolving remembers from one time to the next. */
struct resolver {
    struct task_cache *cache;
    const char *subscriber;
    struct map tasks; /* its keys in the cache, to whether the last run has used them */

    struct resolver_memory {
        bool has_run;
        uint64_t request;    /* a hash of what the user last asked for, or 0 if that is not known */
        uint64_t refresh;    /* a hash of the last refresh request */
        struct digest input; /* that the last revision, or the last failure, came from */
        int64_t not_before_ms; /* a fetch that began earlier is too old */
        int64_t interval_ms;   /* the start of the last interval that has been allowed for */
        bool is_waiting;       /* for a task */
        unsigned failures;
        int64_t failed_ms;
        int64_t retry_ms; /* 0 unless a failure stands */
    } memory;
};

/* `subscriber` is the Stack's name in the cache, and must outlive the resolver. */
void resolver_init(struct resolver *resolver, struct task_cache *cache, const char *subscriber);
void resolver_done(struct resolver *resolver);

/* An error says nothing about the sources: the API server has failed, or `load_earlier` has. */
MUST_USE struct error *resolver_run(struct resolver *resolver, const struct resolve_inputs *inputs,
                                    struct resolve_result *result);

/* When it is to run again though nothing has changed, or NEVER_MS. */
int64_t resolver_retry_ms(const struct resolver *resolver);

/* Has the next run build or fail anew, where it would have answered "unchanged". */
void resolver_forget_result(struct resolver *resolver);

/* For a Stack that does not follow its sources: gives up its tasks, and forgets everything. */
void resolver_reset(struct resolver *resolver);

/* local.c: renders one file in a child, and waits for it. It stands for the source of the only
 * action. `label` names it in messages. */
MUST_USE struct error *resolve_local_file(const struct resolve_inputs *inputs, const char *label,
                                          const struct source_file *file, struct builder *builder);
