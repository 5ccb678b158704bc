/* Whose an existing object is, and whether this Stack may take it. */
#include "evenkeel/plan/planner.h"

#include "evenkeel/base/text.h"

static bool has_other_owner(const struct goal *goal)
{
    const struct observation *live = goal->object->live;

    return *live->owner ||
           (live->rival.tool != RIVAL_NONE &&
            !rival_equal(live->rival,
                         action_release(&goal->revision->actions.at[goal->item->action])));
}

/* Once per revision and never while merely keeping things, so that two owners cannot fight. */
static bool may_take_from_others(const struct model *model, const struct goal *goal)
{
    return model->spec->adopt == ADOPT_ALWAYS &&
           (goal->intent == INTENT_ROLL_OUT || goal->intent == INTENT_REQUIRE) &&
           !(goal->entry && text_equal(goal->entry->taken_in, goal->revision->digest.text));
}

enum claim claim_of(const struct model *model, const struct goal *goal)
{
    const struct observation *live = goal->object->live;

    if (text_equal(live->owner, model->spec->owner))
        return live->labelled ? CLAIM_OURS : CLAIM_UNMARKED;
    if (has_other_owner(goal))
        return may_take_from_others(model, goal) ? CLAIM_ADOPTABLE : CLAIM_REFUSED;
    if (live->applied_by_us && goal->entry && !goal->entry->fresh)
        return CLAIM_UNMARKED;
    return model->spec->adopt == ADOPT_NEVER ? CLAIM_REFUSED : CLAIM_ADOPTABLE;
}

char *claim_refusal(const struct model *model, const struct observation *live)
{
    const char *hint = model->spec->adopt == ADOPT_ALWAYS ? "only a new revision takes it back"
                                                          : "adopt: Always would take it over";

    if (*live->owner)
        return text_format("belongs to the Stack %s (%s)", live->owner, hint);
    if (live->rival.tool == RIVAL_NONE)
        return text_copy("exists already, and adopt is Never");

    OWNED(free) char *rival = rival_label(live->rival);
    return text_format("belongs to %s (%s)", rival, hint);
}
