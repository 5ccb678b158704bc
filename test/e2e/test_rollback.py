"""Updates that fail: rolling back, and trying again."""

import pytest
from harness import eventually
from harness.objects import (
    annotated,
    claim,
    config_map,
    definition,
    deployment,
    image_of,
    job,
    manifest,
    owner_of,
    widget,
    workload,
)
from harness.stack import Stack, action, condition

SLOWLY = {"retryDelay": "1h"}


def fail_after(stack, *objects, version="2", on_failure=SLOWLY, **options):
    """Updates to `objects`, with a last action that fails."""
    last = action("last", job("doom", "fails"), needs=["main"])
    stack.apply(action("main", *objects, **options), last, version=version, onFailure=on_failure)


def test_a_bad_image_is_rolled_back_and_the_reason_is_shown(ns, stack, pods):
    stack.install(deployment("web"), config_map("a", x="1"), config_map("dropped"), version="1")
    uid = ns.uid("ConfigMap", "dropped")

    objects = [deployment("web", "missing"), config_map("a", x="2"), config_map("new")]
    stack.apply(action("main", *objects, timeout="5s"), version="2", onFailure=SLOWLY)
    stack.because("RolledBack", "2 rolled back: Deployment/web: ImagePullBackOff")

    status = stack.status
    assert (status["mode"], status["completed"]["version"]) == ("Reconciling", "1")
    assert stack.history() == [("2", "RolledBack"), ("1", "Completed")]
    assert condition(status, "Available")["status"] == "True"
    assert status["nextAttemptTime"] > status["history"][0]["finishedTime"]
    assert image_of(ns.get("Deployment", "web")) == "runs" and ns.data("a") == {"x": "1"}
    assert not ns.get("ConfigMap", "new") and ns.uid("ConfigMap", "dropped") == uid
    assert stack.repairs() == 0
    stack.event("RolledBack", "ImagePullBackOff")

    stack.install(deployment("web"), config_map("a", x="1"), config_map("dropped"), version="1")
    assert stack.history() == [("2", "RolledBack"), ("1", "Completed")]
    assert "nextAttemptTime" not in stack.status


def test_it_tries_again_with_no_edit_once_the_cause_has_gone(ns, stack, webhook):
    stack.install(config_map("a", x="1"), version="1")
    webhook.judge = lambda request: request["name"] == "b" and not request["dryRun"] and "no"

    objects = [config_map("a", x="2"), config_map("b")]
    stack.apply(action("main", *objects), version="2", onFailure={"retryDelay": "1s"})
    stack.until(lambda status: status["history"][0]["attempts"] >= 2)

    webhook.judge = lambda request: None
    stack.ready("2")
    assert stack.history() == [("2", "Completed"), ("1", "Completed")]


def test_max_attempts_stalls_until_a_reconcile_request(ns, operator, stack, pods):
    stack.install(config_map("a"), version="1")
    fail_after(stack, config_map("a"), on_failure={"retryDelay": "1s", "maxAttempts": 2})
    stack.because("MaxAttemptsReached", "failed 2 times", type="Stalled")
    operator.start()
    stack.set(suspend=True).because("RolledBack")
    stack.set(suspend=False).because("RolledBack")
    assert stack.status["history"][0]["attempts"] == 2 and "nextAttemptTime" not in stack.status

    stack.reconcile()
    stack.until(lambda status: status["history"][0]["attempts"] == 4)
    stack.because("MaxAttemptsReached", type="Stalled")


def test_repair_goes_on_after_a_suspension_between_attempts(ns, stack, pods):
    stack.install(config_map("a", x="1"))
    fail_after(stack, config_map("a", x="2"))
    stack.because("RolledBack")
    stack.set(suspend=True).because("RolledBack")
    stack.set(suspend=False).because("RolledBack")

    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "1"})


def test_without_rollback_it_stays_and_retries_in_place(ns, stack, pods):
    stack.install(config_map("a", x="1"), version="1")
    fail_after(stack, config_map("a", x="2"), on_failure={"rollback": False, "retryDelay": "1s"})

    status = stack.until(lambda status: status["history"][0]["attempts"] >= 2)
    assert (status["mode"], status["history"][0]["state"]) == ("Updating", "Partial")
    assert ns.data("a") == {"x": "2"}


def test_a_failure_stops_every_action(ns, stack, pods):
    stack.install(config_map("a"))
    stack.apply(
        action("doomed", job("doom", "fails")),
        action("slow", deployment("d", "slow")),
        action("later", config_map("later"), needs=["slow"]),
        onFailure={"rollback": False, **SLOWLY},
    ).because("Failed", "Job/doom")

    eventually(lambda: pods.runs_of("d"))
    pods.report("d", "runs")
    stack.until(lambda status: status["actions"][1]["status"] == "True")
    assert not ns.get("ConfigMap", "later")


def test_a_new_revision_and_a_deletion_interrupt_the_delay(ns, stack, pods):
    stack.install(config_map("a"))
    fail_after(stack, config_map("a"))
    stack.because("RolledBack")
    stack.install(config_map("a", x="3"), onFailure=SLOWLY)

    stack.apply(action("main", deployment("d", "slow"), timeout="1h")).because("NotHealthy")
    stack.delete()
    assert not ns.get("Deployment", "d") and not ns.get("ConfigMap", "a")


@pytest.mark.long
def test_more_than_ten_failures_in_a_row(ns, stack, pods):
    stack.install(config_map("a", x="good"), version="good")
    for version in map(str, range(11)):
        fail_after(stack, config_map("a", x=version), version=version)
        stack.because("RolledBack", f"{version} rolled back")

    assert len(stack.history()) == 10 and stack.history()[-1] == ("good", "Completed")
    assert stack.status["mode"] == "Reconciling" and ns.data("a") == {"x": "good"}
    eventually(lambda: len(stack.state_secrets()) == 3)


def test_the_operator_may_die_in_the_middle_of_a_rollback(ns, proxy, operator, stack, pods):
    stack.install(config_map("a", x="1"), version="1")
    crash = proxy.inject("^DELETE .*/configmaps/new", 500, before=operator.kill)
    fail_after(stack, config_map("a", x="2"), config_map("new"))
    eventually(lambda: crash.hits and not operator.process)

    operator.start()
    stack.because("RolledBack")
    assert ns.data("a") == {"x": "1"} and not ns.get("ConfigMap", "new")


def test_suspend_stops_the_clock(ns, stack, pods):
    stack.install(config_map("a"), version="1")
    stack.apply(action("main", deployment("d", "slow"), timeout="6s"), version="2")
    stack.because("NotHealthy")
    stack.set(suspend=True)

    clock = Stack(ns, "clock").apply(action("main", deployment("c", "slow"), timeout="7s"))
    clock.because("TimedOut")
    pods.report("d", "runs")
    stack.because("Suspended")
    assert stack.set(suspend=False).ready("2")["history"][0]["attempts"] == 1


def test_an_adopted_object_stays(ns, stack, pods):
    uid = ns.create(config_map("theirs"))["metadata"]["uid"]
    stack.install(config_map("a"))

    fail_after(stack, config_map("a"), config_map("theirs"))
    stack.because("RolledBack")
    assert ns.uid("ConfigMap", "theirs") == uid and not owner_of(ns.get("ConfigMap", "theirs"))


def test_a_replaced_object_is_replaced_again(ns, stack, pods):
    def frozen(value):
        return manifest("ConfigMap", "frozen", immutable=True, data={"x": value})

    stack.install(frozen("1"))
    fail_after(stack, annotated(frozen("2"), replace="true"))
    stack.because("RolledBack")
    assert ns.data("frozen") == {"x": "1"}


def test_a_held_object_is_not_rolled_back(ns, stack, pods):
    stack.install(config_map("a", x="1"))
    objects = [config_map("a", x="2"), job("gate", "slow")]
    stack.apply(action("main", *objects), onFailure=SLOWLY).because("NotHealthy")
    ns.annotate("ConfigMap", "a", "evenkeel.dev/hold", "true")
    eventually(lambda: pods.runs_of("gate"))
    pods.report("gate", "fails")

    stack.because("RolledBack")
    assert ns.data("a") == {"x": "2"}
    ns.annotate("ConfigMap", "a", "evenkeel.dev/hold", None)
    eventually(lambda: ns.data("a") == {"x": "1"})


def test_protected_kinds_stay_as_the_failed_revision_made_them(ns, group, operator, stack, pods):
    new_group = f"new.{group}"
    stack.install(definition(group), version="1")
    added = [definition(new_group), claim("data"), annotated(claim("scratch"), prune="true")]
    fail_after(stack, definition(group, fields=["size", "colour"]), *added, wait=False)
    stack.because("RolledBack")
    eventually(lambda: not ns.get("PersistentVolumeClaim", "scratch"))
    ns.create(widget(group, "theirs", colour="red"))
    ns.create(widget(new_group, "theirs"))

    operator.start()
    for name in (group, new_group):
        edit = [{"op": "add", "path": "/spec/versions/0/served", "value": False}]
        ns.patch("CustomResourceDefinition", f"widgets.{name}", edit)
    stack.until(lambda status: status["drift"]["repairs"] == 2)

    assert eventually(lambda: ns.get("Widget", "theirs", f"{group}/v1"))["spec"] == {
        "colour": "red"
    }
    assert eventually(lambda: ns.get("Widget", "theirs", f"{new_group}/v1"))
    assert owner_of(ns.get("PersistentVolumeClaim", "data"))
    assert not ns.get("PersistentVolumeClaim", "scratch")
    assert "scratch was deleted, and has been repaired" not in operator.log()


def test_a_protected_object_that_was_never_written_is_not_rolled_forward(ns, proxy, stack):
    def labelled(value):
        return manifest("Namespace", f"{ns.name}-inner", metadata={"labels": {"v": value}})

    stack.install(labelled("1"))
    outage = proxy.inject(rf"^PATCH .*/{ns.name}-inner\?(?!.*dryRun)", 500, times=10000)
    stack.apply(action("main", labelled("2"), timeout="2s"), onFailure=SLOWLY).because("RolledBack")

    outage.times = 0
    ns.patch("Namespace", f"{ns.name}-inner", {"metadata": {"labels": {"v": None}}})
    stack.until(lambda status: status["drift"]["repairs"] == 1)
    assert ns.get("Namespace", f"{ns.name}-inner")["metadata"]["labels"]["v"] == "1"


def test_a_stateful_sets_stuck_pod_is_deleted(ns, stack, pods):
    stack.install(workload("StatefulSet", "db", "runs"), version="1")

    broken = workload("StatefulSet", "db", "missing")
    stack.apply(action("main", broken, timeout="5s"), version="2", onFailure=SLOWLY)
    stack.because("RolledBack", "StatefulSet/db: ImagePullBackOff")
    assert ns.get("Pod", "db-0")["spec"]["containers"][0]["image"] == "runs"
    assert stack.actions()["main"]["status"] == "True"


def test_a_rollback_that_cannot_get_healthy_ends_at_the_timeout(ns, stack, pods):
    stack.apply(
        action("main", deployment("d", "slow"), timeout="4s"), onFailure={"retryDelay": "1s"}
    )
    eventually(lambda: pods.runs_of("d"))
    pods.report("d", "runs")
    stack.ready()
    pods.report("d", "missing")

    broken = action("main", deployment("d", "missing"), timeout="2s")
    stack.apply(broken, onFailure=SLOWLY).because("RollingBack", type="Progressing")
    stack.because("RolledBack")
    assert condition(stack.status, "Available")["status"] == "False"


CREATION = "^PATCH .*/configmaps/new(?!.*dryRun)"


@pytest.mark.parametrize("fault", [{"code": 409}, {"lose_answer": True}], ids=["quota", "resent"])
def test_a_creation_that_met_a_conflict_is_undone(ns, proxy, stack, pods, fault):
    """A ResourceQuota answers 409 when it is busy. A creation that is sent again meets itself."""
    stack.install(config_map("a"))
    injected = proxy.inject(CREATION, **fault)

    fail_after(stack, config_map("a"), config_map("new"))
    stack.because("RolledBack")
    assert injected.hits == 1 and not ns.get("ConfigMap", "new")


def test_an_object_that_appears_just_before_its_creation_is_given_back(ns, proxy, stack, pods):
    """Even if it names this Stack, as one that is restored from a backup does."""
    stack.install(config_map("a"))
    restored = annotated(config_map("new"), owner=f"{ns.name}/app")
    proxy.inject(CREATION, before=lambda: ns.create(restored))

    fail_after(stack, config_map("a"), config_map("new"))
    stack.because("RolledBack")
    assert owner_of(ns.get("ConfigMap", "new")) is None
