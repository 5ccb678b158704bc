/* Runs the `exec` plugin of a kubeconfig's user. */
#pragma once

#include "evenkeel/kube/config.h"

#include <stdatomic.h>

/* For a program that a person runs, before any thread starts. A plugin then has no limit on its
 * time, since it may wait for a login in a browser, and it may read the terminal. */
void credential_plugin_allow_login(void);
bool credential_plugin_may_log_in(void);

/* Gives its ExecCredential. Another thread can end it by setting `is_cancelled`, which may be
 * NULL. */
MUST_USE struct error *credential_plugin_run(const struct kube_config *config,
                                             atomic_bool *is_cancelled, cJSON **answer);
