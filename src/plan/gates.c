#include "gates.h"

#include "evenkeel/base/text.h"
#include "transition.h"

#define OPEN ((struct closed_gate){.opens_ms = NEVER_MS})

/* Takes over `message`. */
static struct closed_gate closed(enum reason reason, char *message, int64_t opens_ms)
{
    return (struct closed_gate){{reason, message}, opens_ms};
}

bool gate_needs_preflight(const struct model *model)
{
    /* Before the first completion there is nothing to protect. */
    return model_completed(model) || model->spec->require_approval;
}

bool gate_is_approved(const struct model *model)
{
    return !model->spec->require_approval ||
           text_equal(model->spec->approved, model->desired->digest.text);
}

bool gate_awaits_approval(const struct model *model)
{
    const struct preflight *preflight = &model->preflight;

    /* It goes on waiting while its preflight is being repeated. */
    return !gate_is_approved(model) && !transition_has_arrived(model) && preflight->ended_ms != 0 &&
           !preflight->refusal && text_equal(preflight->digest.text, model->desired->digest.text);
}

/* Between two attempts, the status goes on telling of the one that failed. */
static struct closed_gate after_failure(const struct model *model, int64_t opens_ms)
{
    const struct history_entry *newest = history_newest(&model->ledger->history);

    return closed(
        REASON_ROLLED_BACK,
        text_format("%s rolled back: %s", newest->version, text_or(newest->message, "it failed")),
        opens_ms);
}

static struct closed_gate sources(const struct model *model)
{
    if (model->desired)
        return OPEN;
    return closed(model->unresolved.reason, text_copy(model->unresolved.message), NEVER_MS);
}

static struct closed_gate storage(const struct model *model)
{
    if (!model_waits_for_storage(model))
        return OPEN;
    return closed(model->not_stored.reason, text_copy(model->not_stored.message),
                  model->store_again_ms);
}

static struct closed_gate refusal(const struct model *model)
{
    if (!model->preflight.refusal)
        return OPEN;
    return closed(
        REASON_PREFLIGHT_FAILED,
        text_format("%s was refused: %s", model->desired->version, model->preflight.refusal),
        NEVER_MS);
}

static struct closed_gate approval(const struct model *model)
{
    if (!gate_awaits_approval(model))
        return OPEN;
    return closed(REASON_AWAITING_APPROVAL,
                  text_format("%s awaits approval: annotate the Stack " ANNOTATION_APPROVED "=%s",
                              model->desired->version, model->desired->digest.text),
                  NEVER_MS);
}

static struct closed_gate retry_delay(const struct model *model)
{
    int64_t due_ms = transition_next_attempt_ms(model);

    if (!transition_desires_newest(model) || due_ms <= model->wall_ms)
        return OPEN;
    return after_failure(model,
                         due_ms == NEVER_MS ? NEVER_MS : model->now_ms + (due_ms - model->wall_ms));
}

static struct closed_gate suspension(const struct model *model)
{
    if (!model->spec->suspend)
        return OPEN;
    if (transition_desires_newest(model))
        return after_failure(model, NEVER_MS);
    return closed(REASON_SUSPENDED,
                  text_format("%s waits until the Stack is resumed", model->desired->version),
                  NEVER_MS);
}

static struct closed_gate dry_run(const struct model *model)
{
    const struct preflight *preflight = &model->preflight;

    if (!gate_needs_preflight(model) ||
        (preflight->state == PREFLIGHT_PASSED &&
         text_equal(preflight->digest.text, model->desired->digest.text)))
        return OPEN;
    if (transition_desires_newest(model))
        return after_failure(model, NEVER_MS);
    return closed(REASON_PREFLIGHT,
                  text_format("%s is being tried as a dry run", model->desired->version), NEVER_MS);
}

/* In the order in which they are reported. */
static const struct {
    struct closed_gate (*check)(const struct model *model);
    bool holds_up_preflight;
} gates[] = {
    {sources, true},     {storage, true},    {refusal, false}, {approval, false},
    {retry_delay, true}, {suspension, true}, {dry_run, false},
};

static struct closed_gate first_closed(const struct model *model, bool only_before_preflight)
{
    struct closed_gate gate = OPEN;

    for (size_t i = 0; i < ARRAY_SIZE(gates) && gate.obstacle.reason == REASON_NONE; i++)
        if (gates[i].holds_up_preflight || !only_before_preflight)
            gate = gates[i].check(model);
    return gate;
}

struct closed_gate gates_first_closed(const struct model *model)
{
    return first_closed(model, false);
}

struct closed_gate gates_first_before_preflight(const struct model *model)
{
    return first_closed(model, true);
}
