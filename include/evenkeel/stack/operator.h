/* The Stack controller: its watches, its queue and its workers. */
#pragma once

#include "evenkeel/kube/transport.h"

struct stack_operator;

struct stack_operator *stack_operator_start(struct transport *transport, unsigned workers);

/* Waits for the passes under way, and frees everything. */
void stack_operator_stop(struct stack_operator *stack_operator);
