"""These tests run on a real node, where the operator is a Pod under its shipped role. They mostly
wait, so they form two groups of equal length, and the worker of each group has its own node."""

import secrets
import subprocess

import pytest
from harness import ROOT
from harness.cluster import Scope
from harness.node import Node, why_no_node
from harness.objects import account, binding, manifest
from harness.stack import Stack, await_right


@pytest.fixture(scope="package")
def installed(tmp_path_factory):
    if why_no_node():
        pytest.skip(why_no_node())
    with Node(tmp_path_factory.mktemp("node") / "state") as node:
        image = ROOT / "build/evenkeel-image.tar"
        subprocess.run([ROOT / "hack/node", "import", node.directory, image], check=True)
        node.install_warnings = node.install().stderr
        yield node


@pytest.fixture
def node(installed):
    yield installed
    print(installed.logs()[-6000:])


@pytest.fixture
def ns(node):
    """With an account named deployer that is its admin, and has no right outside it."""
    scope = Scope(node, f"t-{secrets.token_hex(4)}")
    scope.create(manifest("Namespace", scope.name))
    scope.create(account("deployer"))
    scope.create(binding("deployer", "admin", "deployer", scope.name))
    await_right(scope, "deployer", "patch", "configmaps")
    yield scope
    if scope.get("Namespace", scope.name):
        scope.delete("Namespace", scope.name)


@pytest.fixture
def stack(ns):
    return Stack(ns)
