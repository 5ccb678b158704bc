"""Backups come back in any order, and what is stored has the last word."""

import threading

import pytest
from harness import eventually
from harness.backup import as_backed_up, lose_stack_and_state
from harness.etcd import restore_snapshot, save_snapshot
from harness.files import chart
from harness.objects import account, b64, config_map, job, manifest
from harness.stack import action, from_source

LEDGER = "evenkeel.app.ledger"
PASSWORD = """
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: {{ randAlphaNum 20 | quote }}}
"""

pytestmark = pytest.mark.timings(stateWait="1h")


def install_with_migration(stack, version):
    stack.apply(
        action("migrate", job("migrate")),
        action("main", config_map("a", x=version), needs=["migrate"]),
        version=version,
    ).ready(version)


def settle(stack, revisions):
    """Waits for the audit that follows an update."""
    eventually(lambda: len(stack.state_secrets()) == revisions + 1)
    return stack.state_secrets()


@pytest.mark.long
@pytest.mark.timings(watchBackoff="500ms")
def test_after_an_etcd_restore_it_goes_on_from_the_restored_ledger(own_cluster, ns, stack):
    for version in "12":
        stack.install(config_map("a", x=version), config_map("old"), version=version)
    restored, first = settle(stack, 2), stack.status["history"][1]["digest"]
    save_snapshot(own_cluster)
    for version in "345":
        stack.install(config_map("a", x=version), config_map("new"), version=version)

    restore_snapshot(own_cluster)
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "2"})
    stack.event("StateRestored")
    stack.install(config_map("a", x="6"), version="6")
    assert stack.history() == [(version, "Completed") for version in "621"]
    assert set(restored) < set(settle(stack, 3))
    eventually(lambda: not ns.get("ConfigMap", "old"))

    stack.set(pinnedDigest=first).ready("1")
    assert ns.data("a") == {"x": "1"}


@pytest.mark.parametrize("without", [(), ("finalizers",)], ids=["its finalizer", "its objects"])
def test_a_stack_that_shows_a_past_waits_for_its_state(ns, operator, stack, pods, without):
    for version in "12":
        install_with_migration(stack, version)
    history, names = stack.status["history"], stack.state_secrets()
    document, ledger, revisions = lose_stack_and_state(operator, stack, without)
    ns.delete("Job", "migrate")

    ns.create(document)
    stack.because("AwaitingState", LEDGER)
    for secret in [*revisions, ledger]:
        ns.create(secret)
    assert stack.ready("2")["history"] == history
    assert stack.state_secrets() == names and not ns.get("Job", "migrate")


@pytest.mark.timings(watchBackoff="500ms")
def test_objects_that_cannot_be_listed_are_not_taken_for_none(ns, proxy, operator, stack):
    history = stack.install(config_map("a"), version="1").status["history"]
    document, ledger, revisions = lose_stack_and_state(operator, stack, ["finalizers"])
    fault = proxy.inject(r"^GET /api/v1/configmaps\?.*labelSelector", 500, times=10**6)

    ns.create(document)
    eventually(lambda: "status" in stack.get())
    stack.because("Unobserved", "injected")
    assert not stack.state_secrets()
    fault.times = 0
    stack.because("AwaitingState", LEDGER)
    for secret in [*revisions, ledger]:
        ns.create(secret)
    assert stack.ready("1")["history"] == history


def test_a_pinned_stack_waits_for_revisions_that_come_after_the_ledger(ns, operator, stack):
    for version in "123":
        stack.install(config_map("a", x=version), version=version)
    stack.set(pinnedDigest=stack.status["history"][2]["digest"]).ready("1")
    history, names = stack.status["history"], stack.state_secrets()
    document, ledger, revisions = lose_stack_and_state(operator, stack)

    ns.create(ledger)
    ns.create(document)
    stack.because("AwaitingState", "revision")
    for secret in revisions:
        ns.create(secret)
    assert stack.ready("1")["history"] == history
    assert stack.state_secrets() == names
    stack.set(pinnedDigest=history[2]["digest"]).ready("2")


def test_a_generated_password_waits_for_the_revision_that_holds_it(ns, operator, stack):
    ns.create(manifest("ConfigMap", "chart", binaryData={"demo.tgz": b64(chart(a=PASSWORD))}))
    digest = stack.apply(from_source({"configMap": {"name": "chart"}})).ready()["desired"]["digest"]
    password = ns.get("Secret", "login")["data"]
    document, ledger, revisions = lose_stack_and_state(operator, stack)

    ns.create(document)
    stack.because("AwaitingState", LEDGER)
    ns.create(ledger)
    stack.because("AwaitingState", "revision")
    for secret in revisions:
        ns.create(secret)
    assert stack.ready()["completed"]["digest"] == digest
    assert ns.get("Secret", "login")["data"] == password


def test_a_reconcile_request_ends_the_wait(ns, operator, stack):
    stack.install(config_map("a"), version="1")
    uid = ns.uid("ConfigMap", "a")
    document, _, _ = lose_stack_and_state(operator, stack)

    ns.create(document)
    stack.because("AwaitingState", "evenkeel.dev/reconcile")
    stack.reconcile()
    stack.ready("1")
    stack.event("StateLost", "installing afresh")
    assert ns.uid("ConfigMap", "a") == uid


def test_a_ledger_that_is_put_back_under_a_running_operator_is_used(ns, proxy, stack):
    stack.install(config_map("a", x="1"), version="1")
    backup = [as_backed_up(ns.get("Secret", name)) for name in settle(stack, 1)]
    ledger = next(secret for secret in backup if secret["metadata"]["name"] == LEDGER)
    (revision,) = (secret for secret in backup if secret is not ledger)
    for version in "234":
        stack.install(config_map("a", x=version), version=version)
    eventually(lambda: not ns.get("Secret", revision["metadata"]["name"]))

    # The ledger does not refer to it yet, and the audit must leave it all the same.
    ns.create(revision)
    proxy.requests.clear()
    stack.install(config_map("a", x="5"), version="5")
    eventually(lambda: proxy.seen("^DELETE .*/secrets/"))
    stack.refresh()
    ns.patch("Secret", LEDGER, {"data": ledger["data"]})
    eventually(lambda: stack.history() == [("5", "Completed"), ("1", "Completed")])
    stack.set(pinnedDigest=stack.status["history"][1]["digest"]).ready("1")
    assert ns.data("a") == {"x": "1"}


def test_a_summary_that_no_list_has_confirmed_completes_no_update(ns, proxy, stack):
    stack.install(config_map("a"), version="1")
    listed = threading.Event()
    proxy.inject(r"^GET /api/v1/serviceaccounts\?", before=lambda: listed.wait(60), times=10**6)

    stack.apply(action("main", config_map("a"), account("new")), version="2")
    eventually(lambda: ns.get("ServiceAccount", "new"))
    for _ in range(3):  # each repair shows that another pass has run
        ns.delete("ConfigMap", "a")
        eventually(lambda: ns.get("ConfigMap", "a"))
    assert ("2", "Completed") not in stack.history()
    listed.set()
    stack.ready("2")
