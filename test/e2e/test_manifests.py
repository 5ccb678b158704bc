"""A manifest means to evenkeel what it means to kubectl, which is the oracle here."""

import gzip
import json
import subprocess

import pytest
from harness import BUILD

HEAD = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: w\n"


def ours(*paths):
    run = subprocess.run([BUILD / "test/e2e/read-manifest", *paths], capture_output=True)
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.split(b"\n")[:-1]]


def kubectls(*paths):
    files = [f"--filename={path}" for path in paths]
    command = ["kubectl", "label", "--local", *files, "oracle=yes", "-o", "json"]
    text = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    objects, position = [], 0
    while position < len(text):
        found, position = json.JSONDecoder().raw_decode(text, position)
        objects.append(found)
        position += 1
    return objects


def assert_agreement(*paths):
    def labelled(found):
        labels = {**(found["metadata"].get("labels") or {}), "oracle": "yes"}
        return {**found, "metadata": {**found["metadata"], "labels": labels}}

    def exact(objects):
        return [json.dumps(found, sort_keys=True) for found in objects]

    expected = kubectls(*paths)
    assert expected
    assert exact(labelled(found) for found in ours(*paths)) == exact(expected)


SCALARS = """
    yes No on OFF y n Y N true False TRUE tRUE yEs ~ null Null NULL nULL
    0644 0o644 0O644 0x1F 0X1f 0b11 -0b11 1_000 1e3 1E3 1e-7 08 09.5 0 -0 +1 -0x10 00 0x 0o8 1_ _1
    1.0 1.50 .5 -.5 +.5 5. 1e21 1e20 1.5e300 1e999 0.1 0.30000000000000004 123456789.125 1_0.5 ._5
    9007199254740993 1000000000000000 9223372036854775807 -9223372036854775808
    12:30:45 2001-01-01 2001-01-01T00:00:00Z = 1.2.3 1e e3 + . .. inf nan 0x1p3 1,000
    'yes' "1" '' !!str|1 !!int|"3" !!float|1 !!bool|yes !!null|~ !!binary|aGk= !custom|5
    "\\0" "a\\x7f\\N\\L\\uFEFF" "\\U0001F600"
""".split()

FORMS = {
    "scalars": HEAD + "spec:\n" + "".join(f"- {s.replace('|', ' ')}\n" for s in SCALARS),
    "keys": HEAD + "spec: {80: a, yes: b, n: c, 1.5: d, 0x10: e, '': f, 010: g}\n",
    "duplicate keys": HEAD + "spec: {a: 1, b: 2, a: 3}\nspec2: {x: 1}\nspec2: {z: 2}\n",
    "merges": HEAD
    + "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\n"
    + "c: {<<: *a, p: 3}\nd: {p: 3, <<: *a}\ne: {<<: [*a, *b]}\nf: {'<<': *a}\n",
    "block scalars": HEAD + "a: |\n  x\n\nb: >-\n  x\n  z\nc: |+\n  x\n\nd: |\n  ---\n  last",
    "nulls": HEAD + "  labels:\ndata: null\nspec:\n",
    "empty documents": f"---\n\n---\n# only this\n--- # and this\n{HEAD}...\n---\n",
    "crlf": (HEAD + "a: |\n  x\n  z\n---\n" + HEAD).replace("\n", "\r\n"),
    "bom": "\ufeff" + HEAD,
    "bom in each document": f"\ufeff{HEAD}---\n\ufeff{HEAD}",
    "utf-16le": ("\ufeff" + HEAD + "a: caf\u00e9\r\n").encode("utf-16le"),
    "utf-16be": ("\ufeff" + HEAD + "a: \U0001f600\n").encode("utf-16be"),
    "list": "apiVersion: v1\nkind: List\nitems:\n"
    + "- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
    + "- {apiVersion: v1, kind: Secret, metadata: {name: b}}\n",
    "typed list": "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleList\nitems:\n"
    + "- {metadata: {name: a}}\n",
    "empty list": f"apiVersion: v1\nkind: List\nitems: []\n---\n{HEAD}",
    "a kind that ends in List": HEAD.replace("Widget", "AllowList") + "spec: {items: [a]}\n",
    "json": '{\n\t"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"},\n'
    + '\t"x": ["\\u0000\\ud83d\\ude00\\/", "yes", 9007199254740993, 0.1], "k": 1, "k": 2}',
    "json stream": '{"apiVersion":"v1","kind":"A","metadata":{"name":"a"}}\n' * 3,
    "flow mapping": "# YAML\n{apiVersion: v1, kind: A, metadata: {name: a}, x: on}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, form):
    content = FORMS[form]
    path = tmp_path / "manifest.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_agreement(path)

    packed = tmp_path / "manifest.yaml.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert ours(packed) == ours(path)


def test_the_whole_corpus(corpus):
    paths = [path for path in sorted(corpus.rglob("*.yaml")) if "podinfo-chart" not in path.parts]
    paths = [path for path in paths if not path.name.startswith("kustomization")]
    assert len(paths) > 100
    assert_agreement(*paths)
