"""The stored ledger and revisions, and what happens without them."""

import gzip
import json
import secrets

from harness import eventually
from harness.objects import b64, config_map, manifest
from harness.stack import action


def test_state_is_in_secrets_with_no_owner(ns, stack):
    stack.install(config_map("a"))

    stored = [ns.get("Secret", name) for name in stack.state_secrets()]
    assert len(stored) == 2
    assert not any("ownerReferences" in secret["metadata"] for secret in stored)


def test_repair_needs_no_source(ns, operator, stack):
    big = [config_map(f"c{index}", x=secrets.token_urlsafe(450000)) for index in range(3)]
    for index, wanted in enumerate(big):
        ns.create(config_map(f"source{index}", manifest=json.dumps(wanted)))
    sources = [{"configMap": {"name": f"source{index}"}} for index in range(3)]
    stack.apply(*({"name": f"a{i}", "source": source} for i, source in enumerate(sources))).ready()
    assert len(stack.state_secrets()) > 2  # the revision takes several

    operator.stop()
    ns.delete("ConfigMap", "source0")
    ns.delete("ConfigMap", "c2")
    operator.start()
    eventually(lambda: ns.data("c2") == big[2]["data"])


def test_deleted_state_is_written_again(ns, stack):
    stack.install(config_map("a"))
    names = stack.state_secrets()

    for name in names:
        ns.delete("Secret", name)
    eventually(lambda: stack.state_secrets() == names)


def test_with_all_state_lost_nothing_is_pruned(ns, operator, stack):
    stack.install(config_map("a"), config_map("b"))
    operator.stop()
    for name in stack.state_secrets():
        ns.delete("Secret", name)
    uid = ns.uid("ConfigMap", "a")

    stack.apply(action("main", config_map("a")))
    operator.start()
    stack.ready()
    assert ns.uid("ConfigMap", "a") == uid
    stack.delete()
    assert ns.get("ConfigMap", "b") and not ns.get("ConfigMap", "a")


def test_with_the_revision_lost_it_says_so_and_then_prunes_nothing(ns, operator, stack):
    stack.install(config_map("a"), config_map("b"), version="1")
    operator.stop()
    for name in stack.state_secrets():
        if not name.endswith("ledger"):
            ns.delete("Secret", name)

    stack.apply({"name": "main", "source": {"configMap": {"name": "absent"}}})
    operator.start()
    stack.because("StateLost", "revision 1 is lost")

    stack.install(config_map("a"), version="2")
    stack.event("Released", "ConfigMap/b")
    assert ns.get("ConfigMap", "b")


def test_a_stack_restored_without_status_carries_on(ns, operator, stack):
    stack.install(config_map("a"), version="1")
    stack.install(config_map("a"), config_map("b"), version="2")
    spec, history = stack.get()["spec"], stack.status["history"]
    operator.stop()
    ns.patch("Stack", "app", {"metadata": {"finalizers": None}})
    stack.delete()

    ns.create(manifest("Stack", "app", spec=spec))
    operator.start()
    assert stack.ready()["history"] == history


def test_a_ledger_from_a_newer_release_is_left_alone(ns, operator, stack):
    stack.install(config_map("a"))
    operator.stop()
    future = b64(gzip.compress(b'{"format":2}\n'))
    ns.patch("Secret", "evenkeel.app.ledger", {"data": {"ledger": future}})

    operator.start()
    stack.because("StateUnreadable", "evenkeel.app.ledger", "newer evenkeel")
    assert ns.get("Secret", "evenkeel.app.ledger")["data"] == {"ledger": future}
    stack.set(deletionPolicy="Orphan").delete()
    assert ns.get("ConfigMap", "a")


def test_a_revision_that_cannot_be_stored_does_not_start(ns, proxy, stack):
    stack.install(config_map("a", x="1"))
    quota = proxy.inject("^POST .*/secrets", 403, times=1000)

    stack.apply(action("main", config_map("a", x="2")), onFailure={"retryDelay": "1s"})
    stack.because("StateNotStored", "cannot store the revision")
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "1"})

    quota.times = 0
    stack.ready()
    assert ns.data("a") == {"x": "2"}


def test_the_ledger_is_written_before_the_step(ns, proxy, operator, stack):
    stack.install(config_map("a"))
    crash = proxy.inject(r"^PATCH .*/configmaps/b\?(?!.*dryRun)", before=operator.kill)
    stack.apply(action("main", config_map("a"), config_map("b")))
    eventually(lambda: crash.hits and ns.get("ConfigMap", "b"))

    stack.apply(action("main", config_map("a"), config_map("c")))
    operator.start()
    stack.ready()
    eventually(lambda: not ns.get("ConfigMap", "b"))
