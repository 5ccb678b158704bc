"""The control plane has no nodes, so this reports on Pods in a kubelet's place. The real
controllers then do the rest. A Pod's image says what becomes of it."""

import threading

from harness.cluster import ApiError
from harness.watch import Watch


def _status(phase, state, ready=False):
    return {
        "phase": phase,
        "conditions": [{"type": "Ready", "status": str(ready)}],
        "containerStatuses": [
            {"name": "main", "image": "x", "imageID": "", "restartCount": 0, "ready": ready}
            | {"state": state}
        ],
    }


OUTCOMES = {
    "runs": _status("Running", {"running": {}}, ready=True),
    "succeeds": _status("Succeeded", {"terminated": {"exitCode": 0}}),
    "fails": _status("Failed", {"terminated": {"exitCode": 1}}),
    "missing": _status("Pending", {"waiting": {"reason": "ImagePullBackOff"}}),
}


class Pods:
    def __init__(self, scope):
        self.scope = scope
        self.seen = {}
        self.paused = threading.Lock()  # hold it while the API server is away
        self._watch = Watch(scope.cluster, scope.path("Pod"))
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def stop(self):
        self._watch.stop()
        self._thread.join()

    def runs_of(self, name):
        """How many Pods that workload or Job has ever had."""
        return sum(app == name for app in list(self.seen.values()))

    def report(self, name, outcome):
        for pod in self.scope.list("Pod", labelSelector=f"app={name}"):
            self._report(pod, outcome)

    def _report(self, pod, outcome):
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": OUTCOMES[outcome]}
        try:
            self.scope.patch("Pod", pod["metadata"]["name"], patch, subresource="status")
        except ApiError as error:
            if error.code not in (404, 409, 422):  # it has been deleted or replaced meanwhile
                raise

    def _run(self):
        for pod in self._watch:
            outcome = pod["spec"]["containers"][0]["image"].split(":")[0]
            if pod["metadata"]["uid"] not in self.seen:
                self.seen[pod["metadata"]["uid"]] = pod["metadata"]["labels"].get("app")
                if outcome in OUTCOMES:
                    with self.paused:
                        self._report(pod, outcome)
