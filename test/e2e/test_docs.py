"""The examples in the README and the docs are taken from the pages, and tried."""

import os
import re
import shutil
import subprocess

import pytest
import yaml
from harness import BUILD, ROOT, eventually
from harness.backup import lose_stack_and_state
from harness.cluster import Scope
from harness.objects import config_map, manifest
from harness.stack import Stack, action, new_namespace

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Commands that need a node or a build of their own, each with the file that runs it.
TRIED_ELSEWHERE = {
    "hack/install": "test/node/test_lifecycle.py",
    "hack/image": "hack/test",
    "ctr ": "hack/node",
    "hack/demo": "test/e2e/test_docs.py",
    "meson setup": "test/e2e/test_plugin.py",
}
NOT_FOR_A_TEST = ("hack/test", "build/evenkeel ")

# The control plane has no nodes, so there is no log; and a diff has differences.
ENDS_WITH_1 = ("| grep shop", "evenkeel diff")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def as_whole_object(example):
    """An example may be a part of a spec, a list of actions, or a part of an action."""
    if isinstance(example, list):
        return manifest("Stack", "example", spec={"actions": example})
    if "kind" in example:
        return example
    if example.keys() & {"source", "checks"}:
        return as_whole_object([{"name": "example", **example}])
    return manifest("Stack", "example", spec={"actions": [action("example")], **example})


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.name
)
def test_the_api_server_takes_every_manifest(ns, page):
    for text in blocks(page, "yaml"):
        for example in map(as_whole_object, yaml.safe_load_all(text)):
            example["metadata"].pop("namespace", None)
            path = ns.path(example["kind"])
            created = ns.cluster.request(
                "POST", path, example, dryRun="All", fieldValidation="Strict"
            )
            assert example["spec"].keys() <= created["spec"].keys()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors_of(target), (page.name, file, anchor)


@pytest.mark.long
def test_the_demo_shows_what_the_readme_does_and_leaves_nothing(tmp_path):
    environment = os.environ | {"EVENKEEL_DEMO": str(tmp_path)}
    run = subprocess.run([ROOT / "hack/demo"], env=environment, capture_output=True, text=True)
    printed = (run.stdout + run.stderr).splitlines()
    assert run.returncode == 0, printed

    # The lines of progress in between depend on timing.
    *lines, outcome = re.search(r"^```\n(.*?)^```", PAGES[0].read_text(), re.M | re.S)[
        1
    ].splitlines()
    expected = [line for line in lines if line.startswith("$")] + [outcome, "(exit code 1)"]
    assert [line for line in expected if line not in printed] == []
    assert not list(tmp_path.iterdir())


def set_the_scene(cluster, folder):
    """What the pages take for granted. Returns the environment of their reader."""
    shop = new_namespace(cluster, "shop")
    for version in ("1", "2"):
        Stack(shop, "shop").install(config_map("a"), version=version)
    shop.create(manifest("Namespace", "fleet"))
    for name in ("lima", "pune"):
        cluster.kubectl("-n", "fleet", "create", "secret", "generic", f"{name}-kubeconfig")
    cluster.kubectl("config", "set-context", "--current", "--namespace", "shop")
    cluster.kubectl("config", "set-context", "oslo", "--cluster", "local", "--user", "admin")

    (folder / "deploy").mkdir()
    (folder / "deploy/b.yaml").write_text(yaml.safe_dump(config_map("b")))
    for name in ("crds", "manifests"):
        shutil.copytree(ROOT / name, folder / name)
    return {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "KUBECONFIG": cluster.kubeconfig,
        "HOME": folder,
    }


def commands_of(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for line in lines:
        elsewhere = next((start for start in TRIED_ELSEWHERE if line.startswith(start)), None)
        if elsewhere:
            assert elsewhere.split()[0] in (ROOT / TRIED_ELSEWHERE[elsewhere]).read_text()
        elif not line.startswith(NOT_FOR_A_TEST):
            yield line


def test_every_command_works(own_cluster, operator, tmp_path):
    environment = set_the_scene(own_cluster, tmp_path)
    shop = Stack(Scope(own_cluster, "shop"), "shop")
    own_cluster.kubectl("apply", "-f", ROOT / "manifests/namespace.yaml")

    # The page on installing ends by uninstalling.
    for page in sorted(PAGES, key=lambda page: page.name == "installing.md"):
        history, is_restored = shop.history(), False
        for command in commands_of(page):
            if command.startswith("jq") and "state.json" in command and not is_restored:
                is_restored = lose_stack_and_state(operator, shop)
            if "delete secret -l evenkeel.dev/state-of" in command:
                operator.stop()
            if "sha256:..." in command:
                command = command.replace("sha256:...", shop.status["desired"]["digest"])
            run = subprocess.run(
                ["bash", "-c", command],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
                timeout=120,
            )
            expected = 1 if any(words in command for words in ENDS_WITH_1) else 0
            assert run.returncode == expected, (page.name, command, run.stderr)
        if page.name == "backup.md":
            operator.start()
            shop.refresh()
            assert shop.ready() and shop.history() == history
    eventually(lambda: own_cluster.kubectl("get", "stacks", check=False).returncode != 0)
    assert Scope(own_cluster, "hello").get("Service", "hello")
