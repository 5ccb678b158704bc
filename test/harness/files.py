"""Archives, charts and Git repositories, made from dictionaries of files."""

import io
import os
import subprocess
import tarfile

import yaml


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def as_bytes(content):
    if isinstance(content, dict):
        content = yaml.dump(content, Dumper=yaml.CSafeDumper)
    return content.encode() if isinstance(content, str) else content


def read_folder(folder, prefix=""):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {f"{prefix}{path.relative_to(folder)}": path.read_bytes() for path in files}


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def tarball(files, links=(), link_type=tarfile.SYMTYPE):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, target in dict(links).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = link_type, target
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return packed.getvalue()


def chart(version="1.0.0", extra=None, **templates):
    files = {"Chart.yaml": {"apiVersion": "v2", "name": "demo", "version": version}}
    files |= {f"templates/{name}.yaml": content for name, content in templates.items()}
    return tarball({f"demo/{name}": content for name, content in (files | (extra or {})).items()})


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return run("git", *author, *arguments, cwd=self.folder, env=environment)

    def commit(self, files):
        write_folder(self.folder, files)
        self.git("add", "--all")
        self.git("commit", "--message=change")
        return self.git("rev-parse", "HEAD")
