"""Manifests whose Pods really run, on the node's busybox."""

from harness.objects import manifest

BUSYBOX = "localhost/busybox:1"


def pod_template(name, script, image=BUSYBOX, container=None, **spec):
    main = {"name": "main", "image": image, "command": ["sh", "-c", script], **(container or {})}
    spec = {"containers": [main], "terminationGracePeriodSeconds": 2, **spec}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def running(name, script, kind="Deployment", replicas=1, **pod):
    selector = {"matchLabels": {"app": name}}
    spec = {"replicas": replicas, "selector": selector}
    return manifest(kind, name, spec={**spec, "template": pod_template(name, script, **pod)})


def web(text, name="web", first="true", **options):
    """Serves `text` on port 8080."""
    probe = {"readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5}}
    script = f"{first} && printf {text} >/tmp/index.html && httpd -f -p 8080 -h /tmp"
    return running(name, script, container=probe, **options)


def exposed(name):
    ports = [{"port": 80, "targetPort": 8080}]
    return manifest("Service", name, spec={"selector": {"app": name}, "ports": ports})


def task(name, script):
    template = pod_template(name, script, restartPolicy="Never")
    return manifest("Job", name, spec={"backoffLimit": 0, "template": template})


def exec_check(app, *command, **settings):
    return {"exec": {"selector": {"matchLabels": {"app": app}}, "command": command, **settings}}
