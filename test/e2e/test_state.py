"""The stored ledger and revisions, and what happens without them."""

import base64
import gzip
import hashlib
import json
import secrets

import pytest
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


def test_state_that_has_lost_its_label_gets_it_back(ns, operator, stack):
    names = stack.install(config_map("a")).state_secrets()
    operator.stop()
    for name in names:
        ns.patch("Secret", name, {"metadata": {"labels": None}})

    operator.start()
    eventually(lambda: stack.state_secrets() == names)
    stack.delete()
    assert not ns.list("Secret")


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


def replace_secret(ns, name, **data):
    stored = ns.get("Secret", name)
    ns.delete("Secret", name)
    labels = {"labels": stored["metadata"]["labels"]}
    ns.create(manifest("Secret", name, metadata=labels, type=stored["type"], data=data))


def stored_bytes(ns, name, key):
    return base64.b64decode(ns.get("Secret", name)["data"][key])


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, lambda content: content[:-9], lambda content: b"", gzip.decompress],
    ids=["a flipped bit", "cut off", "empty", "unpacked"],
)
def test_a_damaged_ledger_is_reported_and_not_acted_on(ns, proxy, operator, stack, damage):
    stack.install(config_map("a"), config_map("b"))
    operator.stop()
    name = "evenkeel.app.ledger"
    replace_secret(ns, name, ledger=b64(damage(stored_bytes(ns, name, "ledger"))))
    stack.apply(action("main", config_map("a", x="2")))

    proxy.requests.clear()
    operator.start()
    stack.because("StateUnreadable", name)
    ns.delete("Stack", "app")
    stack.because("StateUnreadable", name)
    assert not proxy.seen("^(PATCH|POST|DELETE) .*/(configmaps|secrets)")


def test_a_damaged_revision_is_reported_and_written_again(ns, operator, stack):
    ns.create(config_map("source", all=json.dumps(config_map("a", x="1"))))
    stack.apply({"name": "main", "source": {"configMap": {"name": "source"}}}).ready()
    operator.stop()
    name = next(name for name in stack.state_secrets() if not name.endswith("ledger"))
    sound = stored_bytes(ns, name, "part")
    replace_secret(ns, name, part=b64(flip_a_bit(sound)))
    ns.delete("ConfigMap", "source")
    ns.patch("ConfigMap", "a", {"data": {"x": "edited"}})

    operator.start()
    stack.because("StateLost")
    stack.event("RevisionLost", "damaged")
    assert ns.data("a") == {"x": "edited"}

    ns.create(config_map("source", all=json.dumps(config_map("a", x="1"))))
    stack.ready()
    eventually(lambda: ns.data("a") == {"x": "1"})
    assert stored_bytes(ns, name, "part") == sound


def test_a_revision_from_a_newer_release_is_left_alone(ns, proxy, operator, stack):
    stack.install(config_map("a"), config_map("b"))
    operator.stop()
    future = b'{"format":2}\n'
    digest = hashlib.sha256(future).hexdigest()
    head, entries = gzip.decompress(stored_bytes(ns, "evenkeel.app.ledger", "ledger")).split(
        b"\n", 1
    )
    head = json.loads(head)
    head["revisions"][0]["blob"] = f"sha256:{digest}"
    ledger = gzip.compress(json.dumps(head).encode() + b"\n" + entries)
    replace_secret(ns, "evenkeel.app.ledger", ledger=b64(ledger))
    ns.create(manifest("Secret", f"evenkeel.app.{digest[:20]}-0", data={"part": b64(future)}))
    stack.apply(action("main", config_map("a")))

    proxy.requests.clear()
    operator.start()
    stack.because("StateUnreadable", "newer evenkeel")
    assert not proxy.seen("^(PATCH|POST|DELETE) .*/(configmaps|secrets)")
