/* The StackSet controller: its watches, its queue and its worker. */
#pragma once

#include "evenkeel/kube/transport.h"

struct stack_set_operator;

struct stack_set_operator *stack_set_operator_start(struct transport *transport);
void stack_set_operator_stop(struct stack_set_operator *stack_set_operator);
