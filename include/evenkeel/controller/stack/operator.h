/* The Stack controller: its watches, its queue and its workers. */
#pragma once

#include "evenkeel/kube/transport.h"
#include "evenkeel/task/nats.h"

struct stack_operator;

/* Without `nats`, sources are fetched and rendered by children. */
struct stack_operator *stack_operator_start(struct transport *transport, struct nats *nats,
                                            unsigned workers);

/* Whether it has listed the Stacks. From any thread. */
bool stack_operator_is_ready(struct stack_operator *stack_operator);

/* Waits for the passes under way, closes the transport, and frees everything. */
void stack_operator_stop(struct stack_operator *stack_operator);
