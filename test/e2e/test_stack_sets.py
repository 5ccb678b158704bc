"""StackSets, over two real control planes."""

import itertools

import pytest
import yaml
from harness import ROOT, eventually
from harness.backup import as_backed_up
from harness.files import chart
from harness.fleet import StackSet, kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import b64, config_map, deployment, manifest, owner_of
from harness.proxy import Relay
from harness.stack import Stack, action, from_source

pytestmark = pytest.mark.timings(watchBackoff="1s")


class Fleet:
    """Each cluster is a namespace, with a credential of its own, on one of the control planes."""

    def __init__(self, ns, targets):
        self.ns = ns
        self.planes = itertools.cycle(targets)
        self.homes = {}
        self.secrets = {}

    def add(self, name, wave=None, relayed=False, **labels):
        plane = next(self.planes)
        self.homes[name], token = new_tenant(plane, f"{self.ns.name}-{name}")
        relay = Relay(plane) if relayed else None
        labels |= {"role": "edge", "home": self.homes[name].name} | ({"wave": wave} if wave else {})
        text = kubeconfig(plane, token, relay and relay.port)
        self.secrets[name] = kubeconfig_secret(name, text, labels, {"note": '"}], {a: b} é'})
        self.ns.create(self.secrets[name])
        return relay

    def values(self):
        return {name: (home.data("a") or {}).get("x") for name, home in self.homes.items()}

    def label(self, name, **labels):
        self.ns.patch("Secret", name, {"metadata": {"labels": labels}})


@pytest.fixture
def fleet(ns, targets):
    return Fleet(ns, targets)


@pytest.fixture
def agent(ns, operator):
    return StackSet(ns, "agent")


def good(value):
    return action("main", config_map("a", x=value))


def gated(value):
    gate = {"object": {"apiVersion": "v1", "kind": "ConfigMap", "name": f"gate-{value}"}}
    return action("main", config_map("a", x=value), checks=[gate])


def waits(member):
    return eventually(member.get) and member.because("AwaitingApproval")


def test_waves_go_by_number_one_at_a_time_also_across_a_restart(ns, operator, fleet, agent):
    for name, wave in {"last": None, "ten": "10", "two-a": "2", "two-b": "2"}.items():
        fleet.add(name, wave)
    agent.apply(gated("1"), rollout={"maxConcurrent": 1})

    order = ["two-a", "two-b", "ten", "last"]
    while order:
        current = eventually(lambda: [n for n in order if fleet.values()[n]])
        assert current == order[:1] or (current, len(order)) == (["two-b"], 4)
        order.remove(current[0])
        operator.start()
        agent.because("RollingOut", f"{current[0]}: action main: check")
        assert all(waits(agent.member(name)) and not fleet.values()[name] for name in order)
        fleet.homes[current[0]].create(config_map("gate-1"))

    agent.because("Ready", "4 clusters are in place")
    assert ns.kubectl("get", "stacksets").stdout.split()[6:9] == ["agent", "4/4", "True"]
    agent.event("Approved", "ten may go to")


@pytest.mark.long
@pytest.mark.parametrize("way", ["template", "configMap", "values", "git"])
def test_a_bad_change_stops_in_the_first_wave_and_the_fix_reaches_all(
    ns, site, repository, fleet, agent, way
):
    def change(value, replicas):
        objects = [config_map("a", x=value), deployment("d", replicas=replicas)]
        step = action("main", *objects)
        if way == "configMap":
            ns.apply(config_map("source", all=yaml.safe_dump_all(objects)))
            step = from_source({"configMap": {"name": "source"}})
        if way == "values":
            ns.apply(config_map("values", **{"values.yaml": yaml.safe_dump({"all": objects})}))
            step = from_source(
                {"configMap": {"name": "chart"}},
                helm={"valuesFrom": [{"kind": "ConfigMap", "name": "values"}]},
            )
        if way == "git":
            repository.commit({"all.yaml": yaml.safe_dump_all(objects)})
            step = from_source(site.source("git", "/git/app"))
        agent.apply(step | {"timeout": "4s"}, interval="2s", onFailure={"retryDelay": "1h"})

    package = chart(all="{{ range .Values.all }}\n---\n{{ toYaml . }}\n{{ end }}")
    ns.create(manifest("ConfigMap", "chart", binaryData={"c.tgz": b64(package)}))
    fleet.add("first", "1")
    fleet.add("second", "2")
    change("1", 0)
    agent.because("Ready")

    change("2", 1)
    agent.because("Halted", "first: ", "rolled back")
    fleet.add("new", "1")
    assert waits(agent.member("second")) and waits(agent.member("new"))
    assert fleet.values() == {"first": "1", "second": "1", "new": None}
    assert len(agent.member("second").history()) == 1

    change("3", 0)
    eventually(lambda: set(fleet.values().values()) == {"3"}, timeout=120)
    agent.because("Ready")
    assert len(agent.member("second").history()) == 2


def fails(value):
    return gated(value) | {"timeout": "2s"}


def test_a_revision_that_comes_back_goes_through_the_waves_again(fleet, agent):
    fleet.add("first", "1")
    fleet.add("second", "2")
    agent.apply(good("1")).because("Ready")
    fleet.homes["first"].create(config_map("gate-2"))
    agent.apply(fails("2"), onFailure={"retryDelay": "1h"}).because(
        "Halted", "second: ", "rolled back"
    )
    agent.apply(good("1")).because("Ready")

    fleet.homes["first"].delete("ConfigMap", "gate-2")
    agent.apply(fails("2"), onFailure={"retryDelay": "1h"}).because("Halted", "first: ")
    assert (
        waits(agent.member("second"))
        and agent.member("second").status["history"][0]["attempts"] == 1
    )


@pytest.mark.parametrize("then", ["goes offline", "is pinned", "is suspended"])
def test_a_failed_canary_keeps_the_next_wave_back_when_it(fleet, agent, then):
    relay = fleet.add("first", "1", relayed=True)
    fleet.add("second", "2")
    settings = {"rollout": {"maxUnreachable": 1}, "onFailure": {"retryDelay": "1h"}}
    agent.apply(good("1")).because("Ready")
    agent.apply(fails("2"), **settings).because("Halted", "rolled back")

    first = agent.member("first")
    if then == "goes offline":
        relay.refusing = True
        relay.cut()
        first.because("ClusterUnreachable")
    else:
        pin = {"pinnedDigest": first.status["completed"]["digest"]}
        first.set(**(pin if then == "is pinned" else {"suspend": True})).until(lambda status: True)
    status = agent.apply(fails("2"), interval="9m", **settings).until(
        lambda status: (
            status["notReady"][-1]["reason"] == "AwaitingApproval"
            and all(member["reason"] != "Pending" for member in status["notReady"])
        )
    )
    assert status["updating"] == 0 and len(agent.member("second").history()) == 1
    relay.close()


def test_a_path_for_each_cluster_does_not_exempt_the_source(site, repository, fleet, agent):
    def commit(value):
        repository.commit({f"{name}/a.yaml": config_map("a", x=value) for name in fleet.homes})

    fleet.add("first", "1")
    fleet.add("second", "2")
    commit("1")
    agent.apply(
        from_source(site.source("git", "/git/app") | {"path": "${{cluster.name}}"})
    ).because("Ready")

    commit("2")
    agent.member("second").annotate("refresh", "now")
    agent.because("RollingOut", "second: waits for its turn")
    assert fleet.values() == {"first": "1", "second": "1"}


def test_a_wave_soaks_and_other_fields_reach_all_at_once(ns, fleet, agent):
    fleet.add("first", "1")
    fleet.add("second", "2")
    agent.apply(good("1"), rollout={"soak": "1h"}).because("Soaking", "wave 1 soaks until")

    agent.apply(good("1"), rollout={"soak": "1h"}, interval="7m")
    eventually(lambda: agent.member("second").get()["spec"]["interval"] == "7m")
    assert fleet.values() == {"first": "1", "second": None}
    agent.apply(good("1"), rollout={"soak": "3s"}).because("Ready")


def test_offline_clusters_are_passed_over_up_to_a_number_and_catch_up(fleet, agent):
    relay = fleet.add("first", "1", relayed=True)
    fleet.add("second", "2")
    agent.apply(good("1")).because("Ready")
    relay.refusing = True
    relay.cut()
    agent.because("ClusterUnreachable", "first: ")

    agent.apply(good("2")).until(lambda status: status["unreachable"] == 1)
    assert waits(agent.member("second")) and fleet.values()["second"] == "1"
    agent.apply(good("2"), rollout={"maxUnreachable": 1})
    eventually(lambda: fleet.values() == {"first": "1", "second": "2"})

    relay.refusing = False
    agent.because("Ready")
    assert fleet.values()["first"] == "2"
    relay.close()


def test_values_of_a_cluster_stay_text_and_an_undefined_one_fails_alone(ns, fleet, agent):
    for name, labels in {"one": {"zone": "north"}, "two": {"zone": "south"}, "odd": {}}.items():
        fleet.add(name, labels.get("zone"), **labels)
        ns.create(config_map(f"for-{name}", all=yaml.safe_dump(config_map("own", x=name))))
    text = "${{cluster.name}} ${{ cluster.labels.zone }} ${{cluster.annotations.note}} ${{other}}"
    own = from_source({"configMap": {"name": "for-${{cluster.name}}"}}, "own")

    agent.apply(good(text), own).because(
        "InvalidTemplate", "odd: ${{cluster.labels.zone}} is not defined"
    )
    agent.until(lambda status: (status["ready"], status["failed"]) == (2, 1))
    assert fleet.values()["two"] == 'two south "}], {a: b} é ${{other}}'
    assert fleet.homes["two"].data("own") == {"x": "two"}


def test_a_members_own_suspend_and_pin_are_respected(fleet, agent):
    for name in ("paused", "pinned", "free"):
        fleet.add(name, "1")
    agent.apply(good("1")).because("Ready")
    digest = agent.member("pinned").status["completed"]["digest"]
    agent.apply(good("2"))
    eventually(lambda: set(fleet.values().values()) == {"2"})
    agent.because("Ready")

    agent.member("paused").set(suspend=True)
    agent.member("pinned").set(pinnedDigest=digest)
    agent.apply(good("3"))
    eventually(lambda: fleet.values() == {"paused": "2", "pinned": "1", "free": "3"})
    assert agent.member("paused").get()["spec"]["suspend"]

    agent.member("free").set(adopt="Never", requireApproval=False)
    eventually(lambda: agent.member("free").get()["spec"]["requireApproval"])


@pytest.mark.parametrize("policy", ["Orphan", "Delete"])
def test_a_secret_that_is_deleted_and_made_again_costs_no_workload(
    ns, operator, fleet, agent, policy
):
    fleet.add("one")
    agent.apply(good("1"), spec={"onClusterRemoved": policy}).because("Ready")
    home = fleet.homes["one"]
    uid = home.uid("ConfigMap", "a")

    operator.stop()
    ns.delete("Secret", "one")
    ns.create({**fleet.secrets["one"], "metadata": {"name": "one"}})
    operator.start()
    agent.member("one").gone()
    fleet.label("one", role="edge", home=home.name)
    agent.because("Ready")
    assert home.uid("ConfigMap", "a") == uid

    fleet.label("one", role="egde")
    agent.member("one").gone()
    agent.because("NoClusters")
    assert home.uid("ConfigMap", "a") == (uid if policy == "Orphan" else None)


@pytest.mark.parametrize(
    ("wrong", "reason", "words"),
    [
        (
            {"spec": {"clusters": {"matchExpressions": []}}},
            "InvalidSpec",
            "spec.clusters: it must name at least one label",
        ),
        ({"spec": {"clusters": {"matchLabels": {"a b": "c"}}}}, "InvalidSpec", "spec.clusters"),
        ({"kubeconfig": {}}, "InvalidSpec", "cannot have kubeconfig"),
        ({"adopt": "Sometimes"}, "InvalidTemplate", "one: spec.adopt"),
        ({"intervall": "1m"}, "InvalidTemplate", "field not declared in schema"),
        ({"version": "${{cluster.name"}, "InvalidTemplate", "lacks its }}"),
    ],
)
def test_what_is_invalid_is_named_and_uninstalls_nothing(fleet, agent, wrong, reason, words):
    fleet.add("one")
    agent.apply(good("1"), spec={"onClusterRemoved": "Delete"}).because("Ready")

    agent.apply(
        good("2"), **{**wrong, "spec": {"onClusterRemoved": "Delete", **wrong.get("spec", {})}}
    )
    agent.because(reason, words, type="Stalled")
    assert (
        fleet.values() == {"one": "1"}
        and "deletionTimestamp" not in agent.member("one").get()["metadata"]
    )


def test_a_stack_of_a_members_name_is_not_taken_over(ns, fleet, agent):
    fleet.add("one")
    stranger = Stack(ns, "agent-one").install(config_map("b"))

    agent.apply(good("1")).because("InvalidTemplate", "exists that is no member")
    agent.delete()
    assert stranger.ready()


def test_deleting_it_uninstalls_and_its_metrics_go(ns, idle_operator, fleet):
    idle_operator.start_listening()
    fleet.add("one")
    agent = StackSet(ns, "a" * 63).apply(good("1"))
    agent.because("Ready")
    labels = f'stackset_namespace="{ns.name}",stackset="{agent.name}"'
    assert (
        f'evenkeel_stackset_members{{{labels},state="ready"}} 1'
        in idle_operator.fetch("/metrics")[1]
    )

    agent.delete()
    assert fleet.values() == {"one": None} and ns.list("Stack") == []
    eventually(lambda: labels not in idle_operator.fetch("/metrics")[1])


def test_uninstalling_evenkeel_leaves_the_fleet_running(cluster, removable_crds, fleet, agent):
    fleet.add("one")
    agent.apply(good("1")).because("Ready")

    cluster.kubectl("delete", "-f", ROOT / "crds/stacksets.evenkeel.dev.yaml")
    assert owner_of(fleet.homes["one"].get("ConfigMap", "a"))
    cluster.kubectl("delete", "--ignore-not-found", "-f", ROOT / "crds")
    assert fleet.values() == {"one": "1"}


@pytest.mark.timings(stateWait="1h")
def test_a_member_that_is_restored_before_its_clusters_secret_is_kept(ns, operator, fleet, agent):
    fleet.add("one")
    agent.apply(good("1")).because("Ready")
    member = agent.member("one")
    uid, state = ns.uid("Stack", member.name), member.state_secrets()

    operator.stop()
    ns.delete("Secret", "one")
    operator.start()
    agent.because("NoClusters")
    ns.create(fleet.secrets["one"])
    agent.because("Ready")
    assert (ns.uid("Stack", member.name), member.state_secrets()) == (uid, state)


@pytest.mark.timings(stateWait="1h")
def test_a_member_that_is_lost_and_restored_under_a_running_operator_is_kept(
    ns, proxy, fleet, agent
):
    fleet.add("one")
    agent.apply(good("1")).because("Ready")
    member = agent.member("one")
    backup = as_backed_up(member.get())

    proxy.held_watches = ["/secrets", "/stacks"]
    ns.delete("Secret", "one")
    ns.patch("Stack", member.name, {"metadata": {"finalizers": None}})
    member.delete()
    ns.create(backup)
    uid = ns.uid("Stack", member.name)
    proxy.held_watches = ["/secrets"]
    agent.because("NoClusters")
    proxy.held_watches = []
    ns.create(fleet.secrets["one"])
    agent.because("Ready")
    assert ns.uid("Stack", member.name) == uid


@pytest.mark.parametrize("correction", ["selector", "labels"])
def test_correcting_a_mistake_saves_the_members_that_are_left(ns, proxy, fleet, agent, correction):
    def select(role):
        agent.set(clusters={"matchLabels": {"role": role}})

    def correct():
        if correction == "selector":
            select("edge")
        else:
            for name in names:
                fleet.label(name, role="egde")

    def uids():
        return {ns.uid("Stack", agent.member(name).name) for name in names}

    names = ["one", "two", "three"]
    for name in names:
        fleet.add(name)
    agent.apply(good("1"), spec={"onClusterRemoved": "Delete"}).because("Ready")
    before = uids()

    proxy.inject("^DELETE .*/stacks/", before=correct)
    select("egde")
    eventually(lambda: uids() != before)
    agent.because("Ready")
    eventually(lambda: None not in uids())
    assert len(uids() & before) >= 2 and len(proxy.seen("^DELETE .*/stacks/")) == 1
