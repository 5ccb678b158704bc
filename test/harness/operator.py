"""The operator as a child process."""

import contextlib
import functools
import http.client
import os
import re
import signal
import subprocess

import yaml

from harness import BUILD, ROOT, eventually, free_port

SANITIZERS = {
    "ASAN_OPTIONS": "detect_leaks=1:quarantine_size_mb=32",
    "TSAN_OPTIONS": "halt_on_error=1:second_deadlock_stack=1",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}

# For each operator, unless its test chooses otherwise.
USUAL_TIMINGS = {"stateWait": "2s"}


def timings_environment(timings):
    """Shortens a program's waits. `timings` is a dictionary such as {"cutAfter": "2s"}."""
    text = ",".join(f"{name}={duration}" for name, duration in timings.items())
    return {"EVENKEEL_TIMINGS": text} if text else {}


@functools.cache
def shipped_environment():
    """That of the Deployment, so that what is tested and measured is what users run."""
    deployment = next(yaml.safe_load_all((ROOT / "manifests/operator.yaml").read_text()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable["value"] for variable in container["env"]}


class Operator:
    program = BUILD / "evenkeel"

    def __init__(self, kubeconfig, log_file, timings=()):
        self.timings = dict(timings)  # A change counts from the next start.
        self.kubeconfig = kubeconfig
        self.log_file = log_file
        self.process = None
        self.wrapper = []
        log_file.touch()

    def start(self, *arguments, kubeconfig=None, environment=None):
        """With `environment`, it has to find its configuration by itself."""
        self.stop()
        self.kubeconfig = kubeconfig or self.kubeconfig
        if environment is None:
            arguments = ("--kubeconfig", self.kubeconfig, *arguments)
        usual = {"PATH": os.environ["PATH"], **SANITIZERS, **shipped_environment()}
        usual |= timings_environment(USUAL_TIMINGS | self.timings)
        with open(self.log_file, "ab") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, self.program, *arguments],
                env=usual | (environment or {}),
                stderr=log,
            )

    def start_listening(self, *arguments):
        self.port = free_port()
        self.start("--listen", f"127.0.0.1:{self.port}", *arguments)
        eventually(lambda: self.fetch("/healthz"))

    def fetch(self, path):
        """The code and the text, or None if there is no answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        with contextlib.closing(connection), contextlib.suppress(OSError):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        return None

    def time_of(self, message):
        return re.search(rf"time=(\S+) level=\w+ msg={message}", self.log())[1]

    def stop(self):
        """A crash, a leak or undefined behaviour at any time in its life fails the test here."""
        process, self.process = self.process, None
        if process:
            process.send_signal(signal.SIGTERM)
            code = process.wait(timeout=60)
            too_early_to_catch = code == -signal.SIGTERM
            assert code == 0 or too_early_to_catch, self.log()[-6000:]

    def kill(self):
        assert self.process.poll() is None, self.log()[-6000:]
        self.process.kill()
        self.process.wait()
        self.process = None

    def log(self):
        return self.log_file.read_text()
