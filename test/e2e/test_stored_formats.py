"""State as releases have stored it. A fixture never changes, and every later release opens it."""

import json

import pytest
from harness import ROOT, eventually
from harness.objects import image_of, owner_of
from harness.pods import Pods
from harness.stack import Stack, new_namespace

FIXTURES = sorted((ROOT / "test/fixtures").glob("format-*.json"))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_stored_state_opens_whole(request, cluster, idle_operator, fixture):
    """Versions 1 and 2 have completed and 3 was rolled back. Only the Secrets are restored."""
    saved = json.loads(fixture.read_text())
    ns = new_namespace(cluster, fixture.stem)
    pods = Pods(ns)
    request.addfinalizer(pods.stop)
    for secret in saved["secrets"]:
        ns.create(secret)
    stack = Stack(ns).apply({"name": "main", "source": {"configMap": {"name": "absent"}}})
    idle_operator.start()

    stack.because("Serving", type="Available")
    assert stack.status["history"] == saved["history"]
    eventually(lambda: ns.data("settings") == {"version": "2", "text": 'naïve \u2028 "quoted"'})
    assert image_of(ns.get("Deployment", "web")) == "runs:2"
    assert owner_of(eventually(lambda: ns.get("PersistentVolumeClaim", "from-3")))

    # The same spec gives the same digest, or an upgrade would start an update of every Stack.
    stack.set(**saved["spec of 2"])
    assert stack.ready("2")["history"] == saved["history"]
    assert pods.runs_of("migrate") == 0

    stack.set(pinnedDigest=saved["history"][-1]["digest"]).ready("1")
    assert ns.data("settings")["version"] == "1"
    stack.delete()
    assert not ns.get("ConfigMap", "settings") and not stack.state_secrets()
