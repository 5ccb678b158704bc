"""Deleting a Stack, pruning, and what is protected from both."""

import pytest
from harness import eventually
from harness.cluster import Scope
from harness.objects import (
    account,
    annotated,
    binding,
    claim,
    config_map,
    definition,
    deployment,
    manifest,
    owner_of,
    placed,
    role,
    widget,
)
from harness.stack import Stack, action, await_right


def is_released(live):
    marked = owner_of(live) or "evenkeel.dev/stack" in live["metadata"].get("labels", {})
    return not marked and "deletionTimestamp" not in live["metadata"]


def protected_objects(ns, group):
    return [manifest("Namespace", f"{ns.name}-inner"), definition(group), claim("data")]


def live(ns, wanted):
    return ns.get(wanted["kind"], wanted["metadata"]["name"])


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_delete_removes_objects_and_state_but_releases_protected_kinds(
    ns, group, stack, propagation
):
    kept = [*protected_objects(ns, group), annotated(config_map("kept", x="1"), prune="false")]
    stack.apply(action("main", config_map("a"), *kept, wait=False)).ready()

    stack.delete(propagation=propagation)
    assert not ns.get("ConfigMap", "a") and not stack.state_secrets()
    assert all(is_released(live(ns, wanted)) for wanted in kept)
    assert ns.data("kept") == {"x": "1"}
    stack.event("Released", "PersistentVolumeClaim/data")


def test_delete_all_removes_protected_kinds_too(ns, group, stack):
    objects = protected_objects(ns, group)
    stack.apply(action("main", *objects, wait=False), deletionPolicy="DeleteAll").ready()

    stack.delete(timeout=120)
    assert not any(live(ns, wanted) for wanted in objects)


def test_delete_all_spares_the_namespace_of_an_object_that_must_stay(cluster, ns, stack):
    inner = Scope(cluster, f"{ns.name}-inner")
    kept = placed(annotated(config_map("kept"), prune="false"), inner.name)
    stack.install(manifest("Namespace", inner.name), kept, deletionPolicy="DeleteAll")

    stack.delete()
    assert is_released(ns.get("Namespace", inner.name)) and inner.get("ConfigMap", "kept")


def test_orphan_keeps_everything_and_works_while_suspended(ns, stack):
    stack.install(config_map("a", x="1"), deletionPolicy="Orphan")

    stack.set(suspend=True).delete()
    assert is_released(ns.get("ConfigMap", "a")) and ns.data("a") == {"x": "1"}


def test_a_mere_copy_of_the_marks_authorises_no_delete(ns, stack):
    stack.install(config_map("a"))
    marks = {key: ns.get("ConfigMap", "a")["metadata"][key] for key in ("labels", "annotations")}
    ns.create(manifest("ConfigMap", "copy", metadata=marks))

    stack.install(config_map("b"))
    stack.delete()
    assert ns.get("ConfigMap", "copy")


def test_a_resource_goes_before_the_controller_that_finalizes_it(ns, group, stack):
    resource = widget(group, "w")
    resource["metadata"]["finalizers"] = ["example.com/cleanup"]
    stack.apply(
        action("resources", definition(group), resource),
        action("controller", deployment("controller", replicas=0), needs=["resources"]),
    ).ready()

    ns.delete("Stack", "app")
    stack.because("Deleting", "Widget/w: waiting for its finalizers", "Orphan")
    assert ns.get("Deployment", "controller")

    ns.patch("Widget", "w", {"metadata": {"finalizers": None}}, api_version=f"{group}/v1")
    stack.gone()
    assert not ns.get("Deployment", "controller")


def test_what_grants_the_account_its_rights_goes_last(ns, stack):
    rights = [
        account("self"),
        role("self", ["*"], groups=["*"]),
        binding("self", "self", "self", ns.name, role_kind="Role"),
    ]
    for wanted in rights:
        ns.create(wanted)
    await_right(ns, "self", "patch", "configmaps")
    objects = [*rights, config_map("a"), role("other", ["pods"])]
    stack.install(*objects, serviceAccountName="self")

    stack.delete()
    eventually(lambda: not any(live(ns, wanted) for wanted in objects))


def test_without_rights_it_says_why_and_can_be_orphaned(ns, stack):
    stack.install(config_map("a"))
    ns.delete("ClusterRoleBinding", f"{ns.name}-deployer")
    await_right(ns, "deployer", "delete", "configmaps", allowed=False)

    ns.delete("Stack", "app")
    stack.because("DeleteFailed", "ConfigMap/a", "cannot delete", "deletionPolicy to Orphan")
    stack.set(deletionPolicy="Orphan").gone()
    assert ns.get("ConfigMap", "a")


def test_a_stack_that_never_had_rights_can_be_deleted(stack):
    stack.apply(action("main", config_map("a")), serviceAccountName="default").because("Forbidden")

    stack.delete()
    assert not stack.state_secrets()


def test_deleting_the_namespace_does_not_hang(cluster, ns, stack):
    outside = Scope(cluster, f"{ns.name}-outside")
    outside.create(manifest("Namespace", outside.name))
    stack.install(config_map("a"), placed(config_map("b"), outside.name))
    ns.delete("ClusterRoleBinding", f"{ns.name}-deployer")

    ns.delete("Namespace", ns.name)
    eventually(lambda: not ns.get("Namespace", ns.name), timeout=120)


def test_uninstalling_evenkeel_uninstalls_no_workload(cluster, removable_crds, ns, stack):
    stack.install(config_map("a"), deletionPolicy="DeleteAll")
    uid = ns.uid("ConfigMap", "a")

    cluster.kubectl("delete", "crd", "stacks.evenkeel.dev")
    assert is_released(ns.get("ConfigMap", "a"))

    cluster.install_crds()
    Stack(ns).install(config_map("a"))
    assert ns.uid("ConfigMap", "a") == uid


def test_prune_releases_protected_kinds_unless_asked(ns, group, stack):
    asked = annotated(claim("scratch"), prune="true")
    kept = protected_objects(ns, group)
    stack.apply(action("main", config_map("a"), asked, *kept, wait=False)).ready()

    stack.install(config_map("a"))
    eventually(lambda: not live(ns, asked))
    eventually(lambda: all(is_released(live(ns, wanted)) for wanted in kept))


def test_prune_spares_what_a_wanted_object_depends_on(ns, group, stack):
    user = deployment("d", replicas=0)
    volume = {"name": "v", "persistentVolumeClaim": {"claimName": "data"}}
    user["spec"]["template"]["spec"]["volumes"] = [volume]
    wanted = [placed(config_map("a"), f"{ns.name}-inner"), widget(group, "w"), user]
    supports = [annotated(support, prune="true") for support in protected_objects(ns, group)]
    stack.apply(action("main", *wanted, *supports, wait=False)).ready()

    stack.install(*wanted)
    eventually(lambda: all(is_released(live(ns, support)) for support in supports))
