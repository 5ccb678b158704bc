/* All that is special about a kind, as one row of one table. */
#pragma once

#include "evenkeel/payload/health.h"

/* The order of applying inside an action. Deleting goes the other way. */
enum wave {
    WAVE_FOUNDATIONS,
    WAVE_BUILT_IN,
    WAVE_BINDINGS, /* the server refuses a binding to a role that it cannot find */
    WAVE_WORKLOADS,
    WAVE_CUSTOM,
    WAVE_ADMISSION,
};

enum kind_trait {
    KIND_CLUSTER_SCOPED = 1 << 0, /* known without discovery, which has the last word */
    KIND_PROTECTED = 1 << 1,      /* holds data: never replaced, deleted only when asked */
    KIND_RUN_ONCE = 1 << 2,
    KIND_HAS_PODS = 1 << 3,
    KIND_STICKY_PODS = 1 << 4, /* its controller waits for ever for a Pod that cannot start */
    KIND_SCALABLE = 1 << 5,
    KIND_SECRET = 1 << 6,
    KIND_CA_BUNDLES = 1 << 7, /* has caBundle fields that a controller fills in */
    KIND_ROLE = 1 << 8,
    KIND_BINDING = 1 << 9,
    KIND_GATE = 1 << 10,    /* decides whether the server accepts other objects */
    KIND_WEBHOOK = 1 << 11, /* hands that decision to a workload */
    KIND_SCHEMA = 1 << 12,  /* defines a kind; large, and of no use until it is established */
    KIND_CLAIM = 1 << 13,
    KIND_CUSTOM = 1 << 14,
};

struct kind_rules {
    const char *type; /* "GROUP/Kind" */
    enum wave wave;
    unsigned traits;
    health_rule health;                        /* NULL: to exist is to be healthy */
    struct error *(*normalize)(cJSON *object); /* or NULL */
    const char *referred_to_as;                /* the field by which other objects name one */
};

/* Never NULL: kinds with no row of their own get one of two defaults. Takes a type or a key. */
const struct kind_rules *kind_rules_for(const char *type);

bool kind_is(const struct kind_rules *rules, unsigned any_of_traits);
