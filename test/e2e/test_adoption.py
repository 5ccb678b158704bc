"""Objects that exist already."""

import json

import pytest
from harness import eventually
from harness.objects import config_map, deployment, manifest, owner_of, service
from harness.stack import Stack, action

RIVALS = {
    "Helm release web": {"annotations": {"meta.helm.sh/release-name": "web"}},
    "Flux Kustomization web": {"labels": {"kustomize.toolkit.fluxcd.io/name": "web"}},
    "Argo CD application web": {"annotations": {"argocd.argoproj.io/tracking-id": "web:/x:y/a"}},
}


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_adopting_from_kubectl_drops_what_the_manifest_drops(ns, stack, flags):
    ns.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(config_map("a", x="1", old="1")))
    ns.patch("ConfigMap", "a", {"data": {"theirs": "1"}}, manager="someone")
    uid = ns.uid("ConfigMap", "a")

    stack.install(config_map("a", x="2"))
    assert ns.data("a") == {"x": "2", "theirs": "1"}
    assert ns.uid("ConfigMap", "a") == uid
    stack.event("Adopted", "ConfigMap/a")


def test_adopting_a_workload_does_not_restart_it(ns, stack, pods):
    objects = [deployment("d"), service("s")]
    ns.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, objects)))
    address = ns.get("Service", "s")["spec"]["clusterIP"]

    stack.install(*objects)
    assert pods.runs_of("d") == 1
    assert ns.get("Service", "s")["spec"]["clusterIP"] == address


def test_never_refuses_and_deleting_the_stack_leaves_the_object(ns, stack):
    version = ns.create(config_map("a", x="theirs"))["metadata"]["resourceVersion"]

    stack.apply(action("main", config_map("a")), adopt="Never")
    stack.because("NotOwned", "ConfigMap/a: exists already, and adopt is Never")
    stack.delete()
    assert ns.version("ConfigMap", "a") == version


@pytest.mark.parametrize("rival", RIVALS)
def test_only_always_takes_from_another_tool(ns, stack, rival):
    ns.create(manifest("ConfigMap", "a", metadata=RIVALS[rival], data={"old": "1"}), "helm")

    stack.apply(action("main", config_map("a", x="1"))).because("NotOwned", rival)
    assert ns.data("a") == {"old": "1"}
    stack.set(adopt="Always").ready()
    assert ns.data("a") == {"x": "1"}


def test_hand_over_keeps_the_uid_and_two_stacks_never_fight(ns, stack):
    stack.install(config_map("a", x="first"), config_map("b"), adopt="Always")
    uid = ns.uid("ConfigMap", "a")
    other = Stack(ns, "other").apply(action("main", config_map("a", x="second")))
    other.because("NotOwned", f"belongs to the Stack {ns.name}/app")

    other.set(adopt="Always").ready()
    stack.because("NotOwned", f"belongs to the Stack {ns.name}/other")
    stack.install(config_map("b"))
    stack.delete()

    assert ns.uid("ConfigMap", "a") == uid
    assert ns.data("a") == {"x": "second"}
    assert owner_of(ns.get("ConfigMap", "a")) == f"{ns.name}/other"


def test_an_object_is_taken_once_its_owner_lets_go(ns, stack):
    stack.install(config_map("a"), deletionPolicy="Orphan")
    other = Stack(ns, "other").apply(action("main", config_map("a")))
    other.because("NotOwned")

    stack.delete()
    other.ready()


def test_an_object_that_appears_during_the_create_is_not_overwritten(ns, proxy, stack):
    proxy.inject("^PATCH .*/configmaps/a", before=lambda: ns.create(config_map("a", x="theirs")))

    stack.apply(action("main", config_map("a", x="ours")), adopt="Never").because("NotOwned")
    assert ns.data("a") == {"x": "theirs"}


def test_an_object_that_changes_hands_during_the_delete_stays(ns, proxy, stack):
    stack.install(config_map("a"))
    race = proxy.inject(
        "^DELETE .*/configmaps/a",
        before=lambda: ns.annotate("ConfigMap", "a", "evenkeel.dev/owner", "someone/else"),
    )

    stack.delete()
    eventually(lambda: race.hits)
    assert ns.get("ConfigMap", "a")
