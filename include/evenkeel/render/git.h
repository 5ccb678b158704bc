/* How git reaches a repository. Settings go to it by the environment, where `ps` does not show
 * them. */
#pragma once

#include "evenkeel/render/fetch.h"

/* Sets everything up for the source's URL, and gives the one to use. */
MUST_USE struct error *git_connect(struct fetch *fetch, char **url);

/* git would give a command with options to a shell, so it is told that evenkeel-render is its ssh.
 * This returns at once unless the process was started as that. */
void git_become_ssh_if_asked(char **arguments);
