"""Objects that controllers add to, webhooks change, and backup tools create anew."""

import base64
import itertools
import json

import pytest
from harness import eventually
from harness.objects import (
    account,
    annotated,
    config_map,
    definition,
    deployment,
    image_of,
    job,
    manifest,
    owner_of,
    service,
    widget,
)
from harness.proxy import Handler, LocalServer
from harness.stack import action
from harness.webhook import Webhook


def verify(stack, proxy, path):
    """Has every object checked again, and ends once the one at `path` has been."""
    for _ in range(2):  # the second begins only after the first has been answered
        proxy.requests.clear()
        stack.reconcile()
        eventually(lambda: proxy.seen(f"^PATCH .*/{path}"))


def puller(*names):
    secrets = {"imagePullSecrets": [{"name": name} for name in names]} if names else {}
    return account("puller") | secrets


def pull_secrets(ns):
    return [s["name"] for s in ns.get("ServiceAccount", "puller").get("imagePullSecrets", [])]


def append(ns, kind, name, path, entry, manager="controller"):
    ns.patch(kind, name, [{"op": "add", "path": f"{path}/-", "value": entry}], manager=manager)


def test_a_pull_secret_that_a_controller_adds_stays(ns, operator, proxy, stack):
    stack.install(puller("ours"))
    append(ns, "ServiceAccount", "puller", "/imagePullSecrets", {"name": "theirs"})
    verify(stack, proxy, "serviceaccounts/puller")
    assert pull_secrets(ns) == ["ours", "theirs"] and stack.repairs() == 0

    operator.start()
    stack.install(puller("new", "newer"))
    assert sorted(pull_secrets(ns)) == ["new", "newer", "theirs"]
    stack.install(puller())
    assert pull_secrets(ns) == ["theirs"]

    ns.patch("ServiceAccount", "puller", {"imagePullSecrets": None}, manager="controller")
    verify(stack, proxy, "serviceaccounts/puller")
    assert pull_secrets(ns) == []


def test_a_rollback_takes_back_its_own_entry_and_leaves_the_controllers(ns, pods, stack):
    stack.install(puller("ours"))
    failing = action("main", puller("ours", "failed"), job("j", "slow"))
    stack.apply(failing, onFailure={"retryDelay": "1h"})
    eventually(lambda: pods.runs_of("j"))
    append(ns, "ServiceAccount", "puller", "/imagePullSecrets", {"name": "theirs"})

    pods.report("j", "fails")
    stack.because("RolledBack")
    assert pull_secrets(ns) == ["ours", "theirs"]


def test_a_released_object_keeps_no_note_of_shared_entries(ns, stack):
    stack.install(annotated(puller("ours"), prune="false"))
    append(ns, "ServiceAccount", "puller", "/imagePullSecrets", {"name": "theirs"})

    def annotations():
        return set(ns.get("ServiceAccount", "puller")["metadata"]["annotations"])

    eventually(lambda: "evenkeel.dev/kept-entries" in annotations())
    stack.delete()
    assert annotations() == {"evenkeel.dev/prune"} and pull_secrets(ns) == ["ours", "theirs"]


def test_an_entry_added_by_hand_or_in_place_of_ours_is_drift(ns, stack):
    stack.install(puller("ours"))

    append(ns, "ServiceAccount", "puller", "/imagePullSecrets", {"name": "x"}, "kubectl-edit")
    eventually(lambda: pull_secrets(ns) == ["ours"])

    replaced = {"imagePullSecrets": [{"name": "x"}]}
    ns.patch("ServiceAccount", "puller", replaced, manager="controller")
    eventually(lambda: pull_secrets(ns) == ["ours"])


def test_added_tolerations_and_webhook_exclusions_stay_but_added_rights_do_not(ns, proxy, stack):
    tolerant = deployment("d", replicas=0)
    tolerant["spec"]["template"]["spec"]["tolerations"] = [{"key": "ours", "operator": "Exists"}]
    hook = {
        "name": "a.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "namespaceSelector": {"matchExpressions": [{"key": "ours", "operator": "Exists"}]},
    }
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    hooks = "ValidatingWebhookConfiguration"
    stack.install(
        tolerant, manifest(hooks, ns.name, webhooks=[hook]), manifest("Role", "r", rules=[rule])
    )

    theirs = {"key": "theirs", "operator": "Exists"}
    append(ns, "Deployment", "d", "/spec/template/spec/tolerations", theirs)
    append(ns, hooks, ns.name, "/webhooks/0/namespaceSelector/matchExpressions", theirs)
    append(ns, "Role", "r", "/rules", rule | {"resources": ["secrets"]})
    eventually(lambda: ns.get("Role", "r")["rules"] == [rule])
    verify(stack, proxy, f"validatingwebhookconfigurations/{ns.name}")

    assert theirs in ns.get("Deployment", "d")["spec"]["template"]["spec"]["tolerations"]
    assert theirs in ns.get(hooks, ns.name)["webhooks"][0]["namespaceSelector"]["matchExpressions"]
    assert stack.repairs() == 1


def restore(ns, wanted, keeps_fields):
    """As a backup tool does. Some create the object in their own name, and some clear the rest."""
    place = wanted["kind"], wanted["metadata"]["name"], wanted["apiVersion"]
    saved = ns.get(*place)
    ns.delete(*place)
    eventually(lambda: not ns.get(*place))
    for field in ("uid", "resourceVersion", "managedFields"):
        del saved["metadata"][field]
    ns.create(saved, manager="velero")
    if not keeps_fields:
        ns.patch(*place[:2], {"metadata": {"managedFields": [{}]}}, api_version=place[2])


@pytest.mark.parametrize("holder", ["the backup tool", "nobody"])
@pytest.mark.parametrize("update", ["after the restart", "at the restart"])
def test_a_dropped_field_goes_from_a_restored_object(ns, group, operator, stack, holder, update):
    def objects(with_extras):
        extra = {"colour": "red"} if with_extras else {}
        web, front = deployment("d", replicas=0), service("s")
        if with_extras:
            web["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "x"})
            front["spec"]["ports"].append({"name": "more", "port": 81})
        return [config_map("a", x="1", **extra), web, front, widget(group, "w", size="1", **extra)]

    kind = definition(group, fields=("size", "colour"))
    stack.install(kind, *objects(True))
    ns.patch("ConfigMap", "a", {"data": {"theirs": "1"}})
    operator.stop()
    for wanted in objects(True):
        restore(ns, wanted, keeps_fields=holder != "nobody")

    if update == "at the restart":
        stack.apply(action("main", kind, *objects(False)))
    operator.start()
    stack.reconcile()
    stack.install(kind, *objects(False))

    pod = ns.get("Deployment", "d")["spec"]["template"]["spec"]
    assert ns.data("a") == {"x": "1", "theirs": "1"}
    assert [container["name"] for container in pod["containers"]] == ["main"]
    assert [port["port"] for port in ns.get("Service", "s")["spec"]["ports"]] == [80]
    assert ns.get("Widget", "w", f"{group}/v1")["spec"] == {"size": "1"}
    assert stack.repairs() == 0


class _Stamper(Handler):
    def do_POST(self):
        request = json.loads(self.read_body())["request"]
        stamp = {"stamp": str(next(self.server.stamps))}
        patch = [{"op": "add", "path": "/spec/template/metadata/annotations", "value": stamp}]
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        self.answer(200, json.dumps({**review, "response": response}).encode())


class StampingWebhook(Webhook):
    """Puts a new annotation on a Deployment's Pod template at each write."""

    def __init__(self, scope):
        self.scope = scope
        self.stamps = itertools.count()
        LocalServer.__init__(self, scope.cluster, _Stamper)


@pytest.fixture
def stamping(ns):
    webhook = StampingWebhook(ns)
    configuration = webhook.configuration("deployments") | {"kind": "MutatingWebhookConfiguration"}
    configuration["webhooks"][0]["rules"][0]["apiGroups"] = ["apps"]
    ns.create(configuration)
    probe = deployment("probe")
    probe["metadata"]["labels"] = {"evenkeel.dev/stack": "probe"}

    def is_called():
        tried = ns.cluster.request("POST", ns.path("Deployment"), probe, dryRun="All")
        return "annotations" in tried["spec"]["template"]["metadata"]

    eventually(is_called)
    yield
    ns.delete(configuration["kind"], ns.name, configuration["apiVersion"])
    webhook.close()


@pytest.mark.parametrize("mode", ["Repair", "Report"])
def test_a_webhook_that_stamps_each_write_causes_no_write_at_rest(
    ns, stamping, operator, proxy, stack, mode
):
    stack.install(deployment("d", replicas=0), drift={"mode": mode})
    template = ns.get("Deployment", "d")["spec"]["template"]
    assert "stamp" in template["metadata"]["annotations"]

    verify(stack, proxy, "deployments/d")
    operator.start()
    verify(stack, proxy, "deployments/d")
    assert ns.get("Deployment", "d")["spec"]["template"] == template
    assert stack.status["drift"] == {"repairs": 0}

    edit = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other"}
    ns.patch("Deployment", "d", [edit])
    if mode == "Repair":
        eventually(lambda: image_of(ns.get("Deployment", "d")) == "runs")
    else:
        stack.event("Drifted", "Deployment/d")


def refuse_as_calico_does(request):
    version = request["object"]["metadata"].get("resourceVersion")
    if request["operation"] == "CREATE" and version:
        field = f"Metadata.ResourceVersion = '{version}'"
        return f"error with field {field} (field must not be set for a Create request)"
    return None


def test_an_api_that_refuses_a_resource_version_on_creation(ns, webhook, stack):
    webhook.judge = refuse_as_calico_does
    stack.install(config_map("a", x="1", y="1"))
    assert owner_of(ns.get("ConfigMap", "a")) == f"{ns.name}/app"

    stack.install(config_map("a", x="2"), config_map("b"))
    assert ns.data("a") == {"x": "2"}
    ns.delete("ConfigMap", "b")
    stack.until(lambda status: status["drift"]["repairs"] == 1)
    assert ns.get("ConfigMap", "b")

    # A POST would drop a misplaced field in silence.
    misplaced = config_map("c") | {"resourceVersion": "1"}
    stack.apply(action("main", misplaced)).because("PreflightFailed", "field not declared")


def test_such_an_api_still_gets_no_stranger_overwritten(ns, webhook, proxy, stack):
    webhook.judge = refuse_as_calico_does
    creation = proxy.inject(
        r"^POST .*/configmaps\?(?!.*dryRun)", before=lambda: ns.create(config_map("a", x="theirs"))
    )

    stack.apply(action("main", config_map("a", x="ours")), adopt="Never").because("NotOwned")
    assert creation.hits == 1 and ns.data("a") == {"x": "theirs"}
