"""A world in which users edit Stacks, objects are deleted, and the API server fails at random."""

import collections
import random
import threading
import time

from harness import eventually
from harness.cluster import ApiError
from harness.objects import claim, config_map, deployment, image_of, job, owner_of
from harness.proxy import Fault
from harness.stack import Stack, action

OPTIONAL = "abcdef"


class Weather:
    """Chooses the proxy's faults. The Lease is spared: losing it is a fault of its own."""

    def __init__(self, seed, counts, share=0.1):
        self.random = random.Random(seed)
        self.counts = counts
        self.share = share

    def __call__(self, line):
        if "/leases" in line or self.random.random() >= self.share:
            return None
        delay = self.random.uniform(0.1, 1.5)
        faults = {
            "429": Fault(line, 429, headers={"Retry-After": "1"}),
            "500": Fault(line, 500),
            "timeout": Fault(line, 504, before=lambda: time.sleep(delay)),
            "late request": Fault(line, before=lambda: time.sleep(delay)),
            "lost request": Fault(line, lose_request=True),
            "lost answer": Fault(line, lose_answer=True),
        }
        if not line.startswith("GET"):
            faults["409"] = Fault(line, 409)
        if "watch=true" in line:
            faults["410"] = Fault(line, 410, in_stream=True)
        name = self.random.choice(sorted(faults))
        self.counts[name] += 1
        return faults[name]


class App:
    """A Stack that always has an anchor and a claim, which nothing may ever delete."""

    def __init__(self, ns, name, chance):
        self.ns, self.name, self.chance = ns, name, chance
        self.stack = Stack(ns, name)
        self.version = 0

    def edit(self, broken=False):
        self.version += 1
        version = str(self.version)
        names = ["anchor", *self.chance.sample(OPTIONAL, 3)]
        self.wanted = {f"{self.name}-{name}": {"x": version} for name in names}
        base = [config_map(name, **data) for name, data in self.wanted.items()]
        task = job(f"{self.name}-task", f"{'fails' if broken else 'succeeds'}:{version}")
        self.stack.apply(
            action("base", *base, claim(f"{self.name}-data"), wait=False),
            action(
                "web",
                deployment(f"{self.name}-web", f"runs:{version}", revisionHistoryLimit=1),
                needs=["base"],
            ),
            action("task", task, needs=["web"]),
            version=version,
            interval="20s",
            onFailure={"retryDelay": "1s"},
        )

    def lasting_uids(self):
        return self.ns.uid("ConfigMap", f"{self.name}-anchor"), self.ns.uid(
            "PersistentVolumeClaim", f"{self.name}-data"
        )

    def meddle(self):
        name = f"{self.name}-{self.chance.choice(OPTIONAL)}"
        deeds = [
            lambda: self.ns.delete("ConfigMap", name),
            lambda: self.ns.delete("Deployment", f"{self.name}-web"),
            lambda: self.ns.patch("ConfigMap", name, {"data": {"x": "edited"}}),
            lambda: self.ns.patch("ConfigMap", f"{self.name}-anchor", {"data": {"x": "edited"}}),
        ]
        try:
            self.chance.choice(deeds)()
        except ApiError as error:
            assert error.code == 404, error

    def is_as_wanted(self):
        found = {o["metadata"]["name"]: o for o in self.ns.list("ConfigMap")}
        ours = {name: o for name, o in found.items() if name.startswith(f"{self.name}-")}
        assert {name: o["data"] for name, o in ours.items()} == self.wanted
        assert {owner_of(o) for o in ours.values()} == {f"{self.ns.name}/{self.name}"}
        web = self.ns.get("Deployment", f"{self.name}-web")
        assert web and image_of(web) == f"runs:{self.version}"
        assert len(self.stack.state_secrets()) <= 4  # the ledger, and three revisions
        return True


class World:
    def __init__(self, ns, proxy, seed, apps=4):
        self.ns, self.proxy = ns, proxy
        self.chance = random.Random(seed)
        self.counts = collections.Counter()
        self.weather = Weather(seed, self.counts)
        self.apps = [App(ns, f"app{index}", self.chance) for index in range(apps)]
        self.bystander = ns.create(config_map("bystander", x="theirs"))
        for app in self.apps:
            app.edit()
        for app in self.apps:
            app.stack.ready()
        self.lasting = [app.lasting_uids() for app in self.apps]

    def hold_back_watches(self):
        self.counts["delayed watches"] += 1
        self.proxy.flowing.clear()
        threading.Timer(self.chance.uniform(0.2, 3), self.proxy.flowing.set).start()

    def cut_watches(self):
        self.counts["cut watches"] += 1
        self.proxy.cut_streams()

    def rage(self, events):
        """The pauses set the pace of the users. Nothing is concluded from them."""
        self.proxy.choose_fault = self.weather
        for _ in range(events):
            app = self.chance.choice(self.apps)
            deeds = [
                app.edit,
                lambda a=app: a.edit(broken=True),
                app.meddle,
                self.hold_back_watches,
                self.cut_watches,
            ]
            self.chance.choices(deeds, weights=[3, 2, 8, 1, 1])[0]()
            time.sleep(self.chance.uniform(0, 0.4))

    def calm_down(self):
        """Once the faults stop, all is as the users last wanted it, and nothing has been lost."""
        for app in self.apps:
            app.edit()
        self.proxy.choose_fault = lambda line: None
        self.proxy.flowing.set()
        for app in self.apps:
            app.stack.ready(str(app.version), timeout=120)
            eventually(app.is_as_wanted, timeout=120)
        assert [app.lasting_uids() for app in self.apps] == self.lasting
        assert self.ns.get("ConfigMap", "bystander") == self.bystander

    def end(self):
        """Deletes the Stacks amid faults. They leave their claims, and nothing else."""
        self.proxy.choose_fault = self.weather
        for app in self.apps:
            self.ns.delete("Stack", app.name)
        for app in self.apps:
            app.stack.gone(timeout=120)
        self.proxy.choose_fault = lambda line: None
        left = [
            o["metadata"]["name"]
            for kind in ("ConfigMap", "Deployment", "Job", "Secret")
            for o in self.ns.list(kind)
        ]
        assert sorted(left) == ["bystander", "kube-root-ca.crt"]
        claims = self.ns.list("PersistentVolumeClaim")
        assert [(o["metadata"]["uid"], owner_of(o)) for o in claims] == [
            (uid, None) for _, uid in self.lasting
        ]
