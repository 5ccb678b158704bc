"""What a backup tool keeps, and the loss that it is for."""


def as_backed_up(live, without=()):
    """Backup tools keep these, and leave out what the server sets and the status."""
    kept = {"name", "labels", "annotations", "finalizers"} - set(without)
    metadata = {key: value for key, value in live["metadata"].items() if key in kept}
    return {key: value for key, value in live.items() if key != "status"} | {"metadata": metadata}


def lose_stack_and_state(operator, stack, without=()):
    """Returns the backups of the Stack, its ledger and its revisions. Its objects stay."""
    ns = stack.scope
    state = {name: as_backed_up(ns.get("Secret", name)) for name in stack.state_secrets()}
    document = as_backed_up(stack.get(), without)
    operator.stop()
    ns.patch("Stack", stack.name, {"metadata": {"finalizers": None}})
    stack.delete()
    for name in state:
        ns.delete("Secret", name)
    operator.start()
    return document, state.pop(f"evenkeel.{stack.name}.ledger"), list(state.values())
