"""Before an update touches anything: the dry run, and approval."""

import pytest
from harness import eventually
from harness.objects import (
    account,
    annotated,
    binding,
    claim,
    config_map,
    definition,
    deployment,
    image_of,
    manifest,
    placed,
    role,
    service,
    widget,
)
from harness.stack import action, await_right, condition


def frozen(value):
    return manifest("ConfigMap", "frozen", immutable=True, data={"x": value})


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (service("bad", port=0), "spec.ports[0].port: Invalid value: 0"),
        (manifest("ConfigMap", "bad", dta={}), "field not declared in schema"),
        (manifest("Deploymnt", "bad", "apps/v1"), "no kind Deploymnt in apps/v1"),
        (placed(config_map("bad"), "no-such-namespace"), '"no-such-namespace" not found'),
        (frozen("2"), 'evenkeel.dev/replace: "true"'),
    ],
)
def test_a_refusal_touches_nothing_and_leaves_no_history(ns, stack, bad, words):
    stack.install(config_map("a", x="1"), config_map("dropped"), frozen("1"), version="1")
    version = ns.version("ConfigMap", "a")

    first = action("first", config_map("a", x="2"), config_map("new"))
    stack.apply(first, action("last", bad, needs=["first"]), version="2")
    stack.because("PreflightFailed", "2 was refused", words)

    status = stack.status
    assert (status["mode"], stack.history()) == ("Reconciling", [("1", "Completed")])
    assert condition(status, "Available")["status"] == "True" and status["nextAttemptTime"]
    assert ns.version("ConfigMap", "a") == version and not ns.get("ConfigMap", "new")
    ns.delete("ConfigMap", "dropped")
    eventually(lambda: ns.get("ConfigMap", "dropped"))


def test_a_manifest_that_is_valid_only_beside_live_fields_is_refused(ns, stack):
    def mounting(image, volumes):
        wanted = deployment("d", image, replicas=0)
        pod = wanted["spec"]["template"]["spec"]
        pod["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
        pod["volumes"] = volumes
        return wanted

    stack.install(mounting("one", [{"name": "v", "emptyDir": {}}]))
    stack.apply(action("main", mounting("two", []))).because("PreflightFailed", "volumeMounts")
    assert image_of(ns.get("Deployment", "d")) == "one"


def test_a_refusal_is_tried_again_by_itself(ns, stack, webhook):
    stack.install(config_map("a", x="1"), onFailure={"retryDelay": "1s"})
    webhook.judge = lambda request: "not today"
    stack.apply(action("main", config_map("a", x="2")), onFailure={"retryDelay": "1s"})
    stack.because("PreflightFailed", "not today")

    webhook.judge = lambda request: None
    stack.ready()


def test_an_object_of_another_owner_fails_preflight(ns, stack):
    stack.install(config_map("a"))
    release = {"annotations": {"meta.helm.sh/release-name": "web"}}
    ns.create(manifest("ConfigMap", "b", metadata=release))

    stack.apply(action("main", config_map("b"))).because("PreflightFailed", "Helm release web")


def test_what_the_payload_itself_provides_passes(ns, group, stack):
    inner = f"{ns.name}-inner"
    stack.install(config_map("a"))

    stack.install(
        placed(widget(group, "w", size="1"), inner), definition(group), manifest("Namespace", inner)
    )
    stack.install(
        widget(group, "w", size="1", colour="red"), definition(group, fields=["size", "colour"])
    )
    assert ns.get("Widget", "w", f"{group}/v1")["spec"]["colour"] == "red"
    assert {entry["attempts"] for entry in stack.status["history"]} == {1}


def test_a_right_that_the_payload_grants_passes_and_one_that_it_does_not_fails(ns, stack):
    ns.create(account("limited"))
    ns.create(role("base", ["roles", "rolebindings", "configmaps"], groups=["*"]))
    ns.create(binding("base", "base", "limited", ns.name, role_kind="Role"))
    await_right(ns, "limited", "patch", "configmaps")
    stack.install(config_map("a"), serviceAccountName="limited")

    stack.apply(action("main", service("s")), serviceAccountName="limited")
    stack.because("PreflightFailed", f"{ns.name}:limited", "services")

    rights = [
        role("more", ["services"]),
        binding("more", "more", "limited", ns.name, False, "Role"),
    ]
    first = action("rights", *rights)
    stack.apply(first, action("use", service("s"), needs=["rights"]), serviceAccountName="limited")
    stack.ready()


def test_a_webhook_that_is_slow_to_answer_causes_no_rollback(ns, stack, webhook):
    stack.install(config_map("a", x="1"), version="1")
    webhook.answering = False
    stack.apply(action("main", config_map("a", x="2")), version="2")
    stack.because("ApplyFailed", "failed calling webhook")
    eventually(lambda: len(webhook.reviews) > 10)

    webhook.answering = True
    assert stack.ready("2")["history"][0]["attempts"] == 1


def test_a_protected_kind_is_never_replaced(ns, stack):
    def data(modes):
        return action(
            "main", annotated(claim("data", accessModes=modes), replace="true"), wait=False
        )

    stack.apply(data(["ReadWriteOnce"])).ready()
    uid = ns.uid("PersistentVolumeClaim", "data")

    stack.apply(data(["ReadWriteMany"])).because("PreflightFailed", "immutable")
    assert ns.uid("PersistentVolumeClaim", "data") == uid


def test_nothing_is_deleted_for_a_replacement_that_is_invalid(ns, stack):
    stack.install(frozen("1"))
    invalid = annotated(manifest("ConfigMap", "frozen", data={"no spaces": "2"}), replace="true")

    stack.apply(action("main", invalid)).because("PreflightFailed", "no spaces")
    assert ns.data("frozen") == {"x": "1"}


def test_approval_is_awaited_for_each_revision(ns, stack):
    def awaiting(version, *objects):
        stack.apply(action("main", *objects), version=version, requireApproval=True)
        stack.because("AwaitingApproval", f"{version} awaits approval")
        return stack.status

    status = awaiting("1", config_map("a"), config_map("b"), config_map("same"))
    assert status["plan"]["create"]["count"] == 3 and not ns.get("ConfigMap", "a")
    stack.annotate("approved", status["desired"]["digest"])
    assert "plan" not in stack.ready("1")

    status = awaiting("2", config_map("a", x="2"), config_map("c"), config_map("same"))
    assert status["plan"] == {
        "create": {"count": 1, "objects": ["ConfigMap/c"]},
        "change": {"count": 1, "objects": ["ConfigMap/a"]},
        "delete": {"count": 1, "objects": ["ConfigMap/b"]},
    }
    ns.delete("ConfigMap", "b")
    eventually(lambda: ns.get("ConfigMap", "b"))
    assert stack.history() == [("1", "Completed")]

    stack.annotate("approved", status["desired"]["digest"])
    stack.ready("2")


@pytest.mark.parametrize(
    ("before", "after"),
    [({"replace": "true"}, {}), ({"prune": "false"}, {"prune": "false", "replace": "true"})],
    ids=["the wish is taken back", "it is protected"],
)
def test_an_object_is_not_replaced_against_the_users_wish(ns, stack, before, after):
    stack.install(annotated(frozen("1"), **before))
    uid = ns.uid("ConfigMap", "frozen")

    stack.apply(action("main", annotated(frozen("2"), **after)))
    stack.because("PreflightFailed", "immutable")
    assert ns.uid("ConfigMap", "frozen") == uid


def test_a_plan_shows_a_replacement_as_a_deletion(stack):
    stack.install(frozen("1"))

    stack.apply(action("main", annotated(frozen("2"), replace="true")), requireApproval=True)
    stack.because("AwaitingApproval")
    plan = stack.status["plan"]
    assert plan["delete"]["objects"] == plan["create"]["objects"] == ["ConfigMap/frozen"]
