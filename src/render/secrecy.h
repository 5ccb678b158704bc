/* Helm and Kustomize quote their input when they complain. This takes the values of Secrets out. */
#pragma once

#include "evenkeel/render/objects.h"

/* Notes every scalar of a values file that came from a Secret. It is also checked here, by a parser
 * that quotes nothing. */
MUST_USE struct error *secrecy_note_values(struct list *secrets, const char *text, bool is_secret);

/* Notes the values of the objects that are Secrets. */
void secrecy_note_objects(struct list *secrets, const struct objects *objects);

void secrecy_redact(struct list *secrets, struct error *error);
