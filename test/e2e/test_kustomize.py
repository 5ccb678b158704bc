"""Kustomizations, and images and patches on top of any source."""

import json

import pytest
import yaml
from harness.files import chart, tarball
from harness.objects import b64, config_map, deployment, image_of, manifest
from harness.stack import action, from_source


def adding(key, **target):
    patch = [{"op": "add", "path": f"/data/{key}", "value": "patched"}]
    return {"patch": json.dumps(patch), "target": target}


def packed(ns, content, **source):
    ns.apply(manifest("Secret", "source", data={"source.tgz": b64(content)}))
    return {"secret": {"name": "source"}, **source}


def test_an_overlay_may_use_a_base_elsewhere_in_the_source(ns, stack):
    files = {
        "base/a.yaml": config_map("a"),
        "base/kustomization.yaml": {"resources": ["a.yaml"]},
        "overlays/live/kustomization.yaml": {"resources": ["../../base"], "namePrefix": "live-"},
    }
    stack.apply(
        from_source(packed(ns, tarball(files, {"current": "overlays/live"}), path="current"))
    ).ready()
    assert ns.get("ConfigMap", "live-a")

    stack.apply(from_source(packed(ns, tarball(files), path="overlays/test")))
    stack.because("InvalidPayload", "the source has no path overlays/test")
    stack.apply(from_source(packed(ns, tarball(files), path="../..")))
    stack.because("InvalidPayload", "points outside the source")


def test_the_keys_of_a_config_map_are_a_folder_too(ns, stack):
    files = {
        "a.yaml": config_map("a"),
        "kustomization.yaml": {"resources": ["a.yaml"], "nameSuffix": "-1"},
    }
    ns.create(config_map("source", **{name: yaml.safe_dump(text) for name, text in files.items()}))

    stack.apply(from_source({"configMap": {"name": "source"}})).ready()
    assert ns.get("ConfigMap", "a-1")


def test_images_and_patches_on_inline_objects_leave_other_values_alone(ns, stack):
    values = {
        "on": "yes",
        "mode": "0644",
        "big": "9007199254740993",
        "time": "12:30",
        "text": "é\n",
    }
    label = {
        "patch": yaml.safe_dump(manifest("ConfigMap", "a", metadata={"labels": {"new": "label"}}))
    }
    kustomize = {
        "images": [{"name": "runs", "newTag": "2"}],
        "patches": [label, adding("x", labelSelector="new=label")],
    }
    stack.apply(
        action("main", config_map("a", **values), deployment("d", replicas=0), kustomize=kustomize)
    ).ready()

    assert ns.data("a") == values | {"x": "patched"}
    assert image_of(ns.get("Deployment", "d")) == "runs:2"
    assert set(ns.get("ConfigMap", "a")["metadata"]["annotations"]) == {"evenkeel.dev/owner"}


def test_a_patch_on_a_chart_keeps_its_generated_values(ns, stack):
    source = packed(ns, chart(a=config_map("a", password="{{ randAlpha 20 }}")))
    stack.apply(from_source(source)).ready()
    password = ns.data("a")["password"]

    stack.apply(from_source(source, kustomize={"patches": [adding("x", kind="ConfigMap")]})).ready()
    assert ns.data("a") == {"password": password, "x": "patched"}


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (adding("y", kind="Secret"), "kustomize.patches[1] matches no object"),
        ({"patch": yaml.safe_dump(config_map("absent"))}, "absent"),
    ],
)
def test_a_patch_that_matches_nothing_is_an_error(ns, stack, patch, words):
    kustomize = {"patches": [adding("x", name="a"), patch]}

    stack.apply(action("main", config_map("a", z="1"), kustomize=kustomize)).because(
        "InvalidPayload", words
    )
    assert not ns.get("ConfigMap", "a")


def test_an_object_of_two_actions_stays_when_the_first_drops_it(ns, stack):
    second = from_source(
        packed(ns, tarball({"a.yaml": config_map("a"), "b.yaml": config_map("b")}))
    )
    stack.apply(action("first", config_map("a"), config_map("c")), second).ready()
    uid = ns.uid("ConfigMap", "a")

    assert stack.apply(action("first", config_map("c")), second).ready()["objectCount"] == 3
    assert ns.uid("ConfigMap", "a") == uid


def test_an_error_quotes_no_literal_of_a_secret_generator(ns, stack):
    generator = {"secretGenerator": [{"name": "db", "literals": ["password=hunter2", "oops"]}]}

    stack.apply(from_source(packed(ns, tarball({"kustomization.yaml": generator}))))
    assert "hunter2" not in stack.because("InvalidPayload", "loading KV pairs")
