"""Updates that succeed, history, and pinning."""

import pytest
from harness import eventually
from harness.objects import (
    annotated,
    config_map,
    definition,
    deployment,
    manifest,
    widget,
)
from harness.stack import Stack, action, condition


@pytest.mark.long
def test_one_change_in_a_thousand_objects_is_one_write(ns, proxy, stack):
    objects = [config_map(f"c{index}", x="1") for index in range(1000)]
    stack.apply(action("main", *objects)).ready(timeout=180)
    proxy.requests.clear()

    objects[500] = config_map("c500", x="2")
    stack.install(*objects)
    requests = proxy.seen(f"/namespaces/{ns.name}/configmaps")
    assert [("dryRun" in line, line.split("?")[0].split("/")[-1]) for line in requests] == [
        (True, "c500"),
        (False, "c500"),
    ]


def test_waiting_for_health_holds_no_worker(ns, operator, stack):
    operator.start("--workers", "1")
    stack.install(config_map("a"))
    stack.apply(action("main", deployment("d", "slow"))).because("NotHealthy")

    Stack(ns, "other").install(config_map("other"))


def test_an_update_goes_in_order_repairs_the_rest_and_prunes_last(ns, stack, pods):
    stack.apply(
        action("first", deployment("d")),
        action("second", config_map("a", x="1"), config_map("dropped"), needs=["first"]),
        version="1",
    ).ready()

    stack.apply(
        action("first", deployment("d", "slow")),
        action("second", config_map("a", x="2"), needs=["first"]),
        version="2",
    ).because("NotHealthy", "Deployment/d")
    status = stack.status
    assert (status["mode"], status["completed"]["version"]) == ("Updating", "1")
    assert condition(status, "Progressing")["reason"] == "Updating"
    assert stack.history() == [("2", "Partial"), ("1", "Completed")]

    ns.delete("ConfigMap", "a")
    ns.delete("ConfigMap", "dropped")
    eventually(lambda: ns.data("a") == {"x": "1"} and ns.get("ConfigMap", "dropped"))

    eventually(lambda: pods.runs_of("d") == 2)
    pods.report("d", "runs")
    stack.ready("2")
    assert ns.data("a") == {"x": "2"}
    eventually(lambda: not ns.get("ConfigMap", "dropped"))


def test_an_object_that_moves_to_another_action_keeps_its_uid(ns, stack):
    stack.apply(action("one", config_map("a")), action("two", config_map("b"))).ready()
    uids = [ns.uid("ConfigMap", name) for name in "ab"]

    stack.apply(action("three", config_map("a"), config_map("b"))).ready()
    assert [ns.uid("ConfigMap", name) for name in "ab"] == uids


def test_a_new_revision_interrupts_and_leaves_no_orphans(ns, operator, stack):
    stack.install(config_map("a", x="1"), version="1")
    half = [config_map("a", x="2"), config_map("half"), deployment("d", "slow")]
    stack.apply(action("main", *half), version="2").because("NotHealthy")
    operator.kill()

    stack.apply(action("main", config_map("a", x="1"), config_map("b")), version="3")
    operator.start()
    stack.ready("3")
    eventually(lambda: not ns.get("ConfigMap", "half") and not ns.get("Deployment", "d"))
    assert ns.data("a") == {"x": "1"}
    assert stack.history() == [("3", "Completed"), ("2", "Partial"), ("1", "Completed")]


def test_setting_the_spec_back_in_the_middle_is_an_update_too(ns, stack):
    stack.install(config_map("a", x="1"), version="1")
    half = [config_map("a", x="2"), deployment("d", "slow")]
    stack.apply(action("main", *half), version="2").because("NotHealthy")

    stack.install(config_map("a", x="1"), version="1")
    assert ns.data("a") == {"x": "1"}
    assert stack.history() == [("1", "Completed"), ("2", "Partial"), ("1", "Completed")]
    eventually(lambda: not ns.get("Deployment", "d"))


def test_an_update_is_finished_though_its_source_breaks(ns, stack, pods):
    stack.install(config_map("a"), version="1")
    stack.apply(action("main", deployment("d", "slow")), version="2").because("NotHealthy")
    stack.apply({"name": "main", "source": {"configMap": {"name": "absent"}}})
    stack.because("SourceFailed")

    eventually(lambda: pods.runs_of("d"))
    pods.report("d", "runs")
    stack.until(lambda status: status["completed"]["version"] == "2")


def test_an_update_may_cure_an_object_that_it_does_not_change(ns, group, stack):
    def report(status):
        conditions = {"conditions": [{"type": "Stalled", "status": status, "reason": "BadConfig"}]}
        version = f"{group}/v1"
        ns.patch("Widget", "w", {"status": conditions}, subresource="status", api_version=version)

    fixed = [definition(group, status=True), widget(group, "w")]
    stack.install(*fixed, config_map("a", x="bad"))
    report("True")
    stack.because("Failed", "Widget/w: BadConfig")

    stack.apply(action("main", *fixed, config_map("a", x="good")), version="2")
    eventually(lambda: ns.data("a") == {"x": "good"})
    report("False")
    assert stack.ready("2")["history"][0]["attempts"] == 1


def test_a_deployment_can_go_to_the_recreate_strategy_and_back(ns, stack):
    stack.install(deployment("d", replicas=0))
    uid = ns.uid("Deployment", "d")

    stack.install(deployment("d", replicas=0, strategy={"type": "Recreate"}))
    assert ns.get("Deployment", "d")["spec"]["strategy"] == {"type": "Recreate"}
    stack.install(deployment("d", replicas=0))
    assert ns.get("Deployment", "d")["spec"]["strategy"]["type"] == "RollingUpdate"
    assert ns.uid("Deployment", "d") == uid


def test_replace_deletes_and_creates(ns, stack):
    def frozen(value):
        return manifest("ConfigMap", "frozen", immutable=True, data={"x": value})

    stack.install(frozen("1"))
    stack.install(annotated(frozen("2"), replace="true"))
    assert ns.data("frozen") == {"x": "2"}
    assert stack.repairs() == 0


def test_a_crd_version_can_be_removed(ns, group, stack):
    name = f"widgets.{group}"
    old = [widget(group, "w", size="1"), widget(group, "dropped")]
    stack.install(definition(group), *old)
    stack.install(definition(group, versions=["v1", "v2"]), *old)
    for stored in ("w", "dropped"):  # as a storage migration would
        ns.patch("Widget", stored, {"metadata": {"labels": {"a": "b"}}}, api_version=f"{group}/v2")
    migrated = {"status": {"storedVersions": ["v2"]}}
    ns.patch("CustomResourceDefinition", name, migrated, subresource="status")

    stack.install(definition(group, versions=["v2"]), widget(group, "w", "v2"))
    assert ns.get("Widget", "w", f"{group}/v2").get("spec", {}) == {}
    eventually(lambda: not ns.get("Widget", "dropped", f"{group}/v2"))
    ns.delete("Widget", "w", f"{group}/v2")
    eventually(lambda: ns.get("Widget", "w", f"{group}/v2"))


def test_three_revisions_are_kept_and_any_of_them_can_be_pinned(ns, operator, stack):
    digests = {}
    for version in "1234":
        status = stack.install(config_map("a", x=version), version=version).status
        digests[version] = status["completed"]["digest"]
    eventually(lambda: len(stack.state_secrets()) == 4)
    operator.start()

    stack.set(pinnedDigest=digests["1"]).because("InvalidSpec", "not stored", type="Stalled")
    stack.set(pinnedDigest=digests["2"]).ready("2")
    assert ns.data("a") == {"x": "2"}
    stack.set(pinnedDigest=None).ready("4")
