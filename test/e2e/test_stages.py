"""Trouble stays in the stage where it starts: the rest of the pass goes on, and status says so."""

import base64
import gzip
import json
import re
import secrets
import socket

import pytest
from harness import eventually
from harness.cluster import ApiError
from harness.objects import (
    account,
    b64,
    binding,
    config_map,
    deployment,
    manifest,
    role,
)
from harness.proxy import Handler, LocalServer
from harness.stack import Stack, action, await_right, condition, from_source, limit_secrets

ALWAYS = 10**6
LEDGER = "evenkeel.app.ledger"
SOURCE = {"configMap": {"name": "source"}}


def set_source(ns, *objects):
    ns.apply(config_map("source", all="\n---\n".join(map(json.dumps, objects))))


def assert_it_repairs(ns, name):
    data = ns.data(name)
    ns.delete("ConfigMap", name)
    eventually(lambda: ns.data(name) == data)


def wait_for_another_timeout(ns, timeout):
    """Shows that the operator has been at work for so long."""
    never_healthy = action("main", deployment("clock"), timeout=timeout)
    Stack(ns, "clock").apply(never_healthy).because("TimedOut")


def requests_during_an_update_elsewhere(ns, proxy, pattern):
    before = len(proxy.seen(pattern))
    wait_for_another_timeout(ns, "2s")
    return len(proxy.seen(pattern)) - before


@pytest.mark.parametrize("failing", ["configmaps/source", "stacks/app"])
def test_repair_goes_on_while_resolving_meets_errors(ns, proxy, stack, failing):
    set_source(ns, config_map("a", x="1"))
    stack.apply(from_source(SOURCE)).ready()
    fault = proxy.inject(f"^GET .*/{failing}$", 500, times=ALWAYS)

    set_source(ns, config_map("a", x="2"))
    eventually(lambda: fault.hits)
    assert_it_repairs(ns, "a")
    stack.because("Resolving", "injected")

    fault.times = 0
    eventually(lambda: ns.data("a") == {"x": "2"})
    stack.ready()


def test_a_pass_that_keeps_failing_is_not_left_looking_ready(ns, proxy, operator, stack):
    stack.install(config_map("a"))
    fault = proxy.inject(f"^GET .*/secrets/{LEDGER}", 500, times=ALWAYS)

    operator.start()
    stack.because("Unreachable", LEDGER, "injected")
    fault.times = 0
    stack.ready()


def test_a_spec_that_came_while_passes_failed_is_not_ready_before_it_is_fetched(
    ns, proxy, operator, site, repository, stack
):
    repository.commit({"a.yaml": json.dumps(config_map("a"))})
    stack.apply(from_source(site.source("git", "/git/app"))).ready()
    operator.stop()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/app.git"
        stack.apply(from_source({"git": {"url": url}}))
        fault = proxy.inject(f"^GET .*/secrets/{LEDGER}", 500, times=ALWAYS)
        operator.start()
        stack.because("Unreachable")

        fault.times = 0
        status = stack.until(lambda status: condition(status)["reason"] != "Unreachable")
        assert condition(status)["reason"] == "Resolving"


def test_updates_go_on_when_old_state_cannot_be_deleted(ns, proxy, stack):
    denial = proxy.inject("^DELETE .*/secrets/", 403, times=ALWAYS)
    for version in "12345":
        stack.install(config_map("a", x=version), version=version)
    stack.event("StateNotCleaned", "cannot delete the Secret")
    assert_it_repairs(ns, "a")

    denial.times = 0
    eventually(lambda: len(stack.state_secrets()) == 4)


def test_state_that_cannot_be_deleted_holds_a_deletion_until_it_is_orphaned(ns, proxy, stack):
    stack.install(config_map("a"))
    proxy.inject("^DELETE .*/secrets/", 403, times=ALWAYS)

    ns.delete("Stack", "app")
    stack.because("DeleteFailed", "cannot delete the stored state", "Orphan")
    stack.set(deletionPolicy="Orphan").gone()
    stack.event("LeftBehind", "stored state")


def test_old_revisions_make_room_under_a_quota(ns, stack):
    limit_secrets(ns, 4)

    for version in "12345":
        stack.install(config_map("a", x=version), version=version)
    stack.event("RevisionDropped", "quota")
    stack.set(pinnedDigest=stack.status["history"][1]["digest"]).ready("4")


def test_a_quota_with_no_room_to_make_deletes_nothing(ns, stack):
    limit_secrets(ns, 2)
    names = stack.install(config_map("a", x="1"), version="1").state_secrets()

    stack.apply(action("main", config_map("a", x="2"))).because("StateNotStored", "exceeded quota")
    assert stack.state_secrets() == names and ns.data("a") == {"x": "1"}
    assert_it_repairs(ns, "a")


def test_a_revision_is_not_dropped_for_one_that_would_still_not_fit(ns, stack):
    limit_secrets(ns, 3)
    for version in "12":
        stack.install(config_map("a", x=version), version=version)
    names = stack.state_secrets()

    large = [config_map(name, x=secrets.token_urlsafe(500_000)) for name in "ab"]
    stack.apply(action("main", *large)).because("StateNotStored", "exceeded quota")
    assert stack.state_secrets() == names


class LabelStripper(Handler):
    def do_POST(self):
        request = json.loads(self.read_body())["request"]
        patch = [{"op": "add", "path": "/metadata/labels", "value": {}}]
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        review["response"] = response | {"patch": b64(json.dumps(patch))}
        self.answer(200, json.dumps(review).encode())


@pytest.fixture
def secrets_lose_their_labels(cluster, ns):
    server, kind = LocalServer(cluster, LabelStripper), "MutatingWebhookConfiguration"
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}
    hook = {
        "name": "labels.evenkeel.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": f"https://127.0.0.1:{server.port}/",
            "caBundle": b64(cluster.ca.read_bytes()),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "rules": [{**rule, "operations": ["CREATE", "UPDATE"]}],
    }
    ns.create(manifest(kind, ns.name, version, webhooks=[hook]))
    probe = manifest("Secret", "probe", metadata={"labels": {"a": "b"}})

    def is_stripped():
        try:
            created = cluster.request("POST", ns.path("Secret"), probe, dryRun="All")
        except ApiError:
            return False
        return "labels" not in created["metadata"]

    eventually(is_stripped)
    yield
    ns.delete(kind, ns.name, version)
    server.close()


def test_state_without_labels_is_still_tidied_and_deleted(ns, secrets_lose_their_labels, stack):
    other = Stack(ns, "app.other").install(config_map("b"))
    for version in "1234":
        stack.install(config_map("a", x=version), version=version)
    eventually(lambda: len(ns.list("Secret")) == 2 + 4)

    stack.delete()
    assert len(ns.list("Secret")) == 2
    other.delete()
    assert not ns.list("Secret")


def test_a_deletion_with_a_failing_source_waits_quietly(ns, proxy, stack, site):
    kept = manifest("ConfigMap", "a", metadata={"finalizers": ["example.com/hold"]})
    stack.install(kept)
    absent = {"url": f"https://127.0.0.1:{site.port}/absent.yaml", "secretRef": {"name": "access"}}
    stack.apply(from_source({"http": absent})).because("SourceFailed")

    ns.delete("Stack", "app")
    stack.because("Deleting")
    assert requests_during_an_update_elsewhere(ns, proxy, "/stacks/app$") < 10
    ns.patch("ConfigMap", "a", {"metadata": {"finalizers": None}})
    stack.gone()


def test_objects_that_fail_for_one_cause_back_off_together(ns, proxy, stack):
    typo, count = f"{ns.name}-typo", 2000
    objects = [config_map(f"c{index}") for index in range(count)]
    stack.apply(action("main", *objects), targetNamespace=typo)
    stack.because("ApplyFailed", f'"{typo}" not found')

    assert requests_during_an_update_elsewhere(ns, proxy, f"/{typo}/") < 60
    assert len(proxy.seen(f"/{typo}/")) < count / 2

    stack.apply(action("main", *objects[:50]), targetNamespace=typo).because("ApplyFailed")
    ns.create(manifest("Namespace", typo))
    stack.ready()


def test_a_rollback_that_cannot_undo_the_update_does_not_claim_to_have(ns, proxy, stack):
    ns.create(account("limited"))
    ns.create(role("limited", ["configmaps", "deployments", "pods"], groups=("", "apps")))
    grant = binding("limited", "limited", "limited", ns.name, role_kind="Role")
    ns.create(grant)
    await_right(ns, "limited", "patch", "configmaps")

    def release(version, *objects):
        main = action("main", config_map("a", x=version), *objects, timeout="3s")
        spec = {"serviceAccountName": "limited", "onFailure": {"retryDelay": "1h"}}
        return stack.apply(main, version=version, **spec)

    def lose_rights():
        eventually(lambda: ns.data("a") == {"x": "2"})
        ns.delete("RoleBinding", "limited")
        await_right(ns, "limited", "patch", "configmaps", allowed=False)

    release("1").ready("1")
    proxy.inject(r"^PATCH .*/deployments/web\?(?!.*dryRun)", before=lose_rights)
    release("2", deployment("web"))
    stack.event("RollingBack")
    wait_for_another_timeout(ns, "4s")
    stack.because("RollingBack", "cannot undo ConfigMap/a", "cannot patch")
    assert ns.data("a") == {"x": "2"} and stack.history()[0] == ("2", "RollingBack")
    ns.create(grant)
    stack.because("RolledBack")
    assert ns.data("a") == {"x": "1"}


def test_a_failure_from_a_clock_that_was_ahead_is_retried_after_the_delay(ns, operator, stack):
    stack.install(config_map("a"), version="1")
    failing = action("main", deployment("web"), timeout="1s")
    stack.apply(failing, version="2", onFailure={"retryDelay": "1h"}).because("RolledBack")
    operator.stop()

    ledger = gzip.decompress(base64.b64decode(ns.get("Secret", LEDGER)["data"]["ledger"])).decode()
    ahead = re.sub(r'(?<="failedMs":)\d+', lambda ms: str(int(ms[0]) + 2 * 3600 * 1000), ledger)
    assert ahead != ledger
    ns.patch("Secret", LEDGER, {"data": {"ledger": b64(gzip.compress(ahead.encode()))}})
    stack.set(onFailure={"retryDelay": "1s"})
    operator.start()
    status = stack.until(lambda status: status["history"][0]["attempts"] > 1)
    assert condition(status)["status"] == "False"
