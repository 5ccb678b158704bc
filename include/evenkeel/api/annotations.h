/* The labels and annotations on Stacks and StackSets. payload/marks.h has those on managed objects.
 */
#pragma once

/* Set by users. */
#define ANNOTATION_APPROVED "evenkeel.dev/approved"
#define ANNOTATION_RECONCILE "evenkeel.dev/reconcile"
#define ANNOTATION_REFRESH "evenkeel.dev/refresh"

/* Set by a StackSet on its members. */
#define LABEL_STACK_SET "evenkeel.dev/stackset"
#define ANNOTATION_CLUSTER "evenkeel.dev/cluster"
#define ANNOTATION_SECRET_UID "evenkeel.dev/secret-uid"
#define ANNOTATION_WAVE "evenkeel.dev/wave"
#define ANNOTATION_TEMPLATE "evenkeel.dev/template"
