"""Jobs are run, not maintained."""

from harness import eventually
from harness.objects import annotated, config_map, image_of, job
from harness.stack import action

SLOWLY = {"retryDelay": "1h"}


def test_a_job_that_only_started_holds_its_dependents(ns, stack, pods):
    stack.apply(action("job", job("j", "slow")), action("next", config_map("a"), needs=["job"]))
    stack.because("NotHealthy", "Job/j: not finished")
    eventually(lambda: pods.runs_of("j"))
    assert not ns.get("ConfigMap", "a")

    pods.report("j", "succeeds")
    stack.ready()


def test_a_job_that_deletes_itself_ran_once_even_after_a_restart(ns, operator, stack, pods):
    once = job("j", ttlSecondsAfterFinished=0)
    stack.install(once, config_map("a", x="1"))
    eventually(lambda: not ns.get("Job", "j"))

    operator.start()
    stack.install(once, config_map("a", x="2"))
    assert pods.runs_of("j") == 1 and not ns.get("Job", "j")


def test_a_job_that_vanished_with_no_result_runs_again(ns, stack, pods):
    stack.apply(action("main", job("j", "slow")))
    eventually(lambda: pods.runs_of("j"))

    ns.delete("Job", "j")
    eventually(lambda: pods.runs_of("j") == 2)


def test_losing_its_label_does_not_make_a_job_run_again(ns, stack, pods):
    stack.apply(action("main", job("j", "slow")))
    eventually(lambda: pods.runs_of("j"))

    ns.patch("Job", "j", {"metadata": {"labels": {"evenkeel.dev/stack": None}}})
    pods.report("j", "succeeds")
    stack.ready()
    assert pods.runs_of("j") == 1


def test_a_changed_job_replaces_a_finished_one_and_a_dropped_one_is_pruned(ns, stack, pods):
    stack.install(job("j", "succeeds:1"))
    stack.install(job("j", "succeeds:2"))
    assert image_of(ns.get("Job", "j")) == "succeeds:2" and pods.runs_of("j") == 2

    stack.install(config_map("a"))
    eventually(lambda: not ns.get("Job", "j"))


def test_a_changed_job_waits_for_one_that_is_at_work(ns, stack, pods):
    stack.apply(action("main", job("j", "runs")))
    eventually(lambda: pods.runs_of("j"))
    stack.apply(action("main", job("j"))).because("NotHealthy", "earlier Job")

    pods.report("j", "succeeds")
    stack.ready()
    assert image_of(ns.get("Job", "j")) == "succeeds"


def test_a_job_that_cannot_start_does_not_block_its_correction(ns, stack, pods):
    stack.apply(action("main", job("j", "missing"))).because("NotHealthy", "ImagePullBackOff")

    stack.install(job("j"))


def test_every_revision(stack, pods):
    objects = [annotated(job("every"), run="EveryRevision"), job("once")]
    stack.install(*objects, version="1")
    stack.reconcile()
    stack.install(*objects, version="2")

    assert (pods.runs_of("every"), pods.runs_of("once")) == (2, 1)


def test_a_failed_job_fails_at_once_and_keeps_its_logs_until_the_next_attempt(ns, stack, pods):
    stack.install(config_map("a"))
    stack.apply(
        action("good", job("good")),
        action("bad", job("bad", "fails"), needs=["good"], timeout="1h"),
        onFailure=SLOWLY,
    ).because("RolledBack", "Job/bad: BackoffLimitExceeded")
    assert ns.list("Pod", labelSelector="app=bad") and ns.get("Job", "good")

    stack.reconcile()
    stack.until(lambda status: status["history"][0]["attempts"] == 2)
    stack.because("RolledBack")
    assert (pods.runs_of("good"), pods.runs_of("bad")) == (2, 2)  # the first success was forgotten


def test_the_next_attempt_rejoins_a_running_job(ns, stack, pods):
    stack.install(config_map("a"))
    stack.apply(action("main", job("j", "runs"), timeout="3s"), onFailure=SLOWLY)
    stack.because("RolledBack", "Job/j")

    stack.apply(action("main", job("j", "runs"), timeout="1h")).because("NotHealthy")
    pods.report("j", "succeeds")
    stack.ready()
    assert pods.runs_of("j") == 1


def test_an_old_failure_does_not_fail_the_revision_that_mends_its_cause(ns, stack, pods):
    in_place = {"rollback": False, **SLOWLY}
    stack.install(config_map("a"))
    stack.apply(action("main", config_map("a", x="bad"), job("j", "slow")), onFailure=in_place)
    eventually(lambda: pods.runs_of("j"))
    pods.report("j", "fails")
    stack.because("Failed", "Job/j")

    stack.apply(action("main", config_map("a", x="good"), job("j", "slow")), onFailure=in_place)
    eventually(lambda: pods.runs_of("j") == 2)
    assert ns.data("a") == {"x": "good"}


def test_an_existing_job_is_adopted_if_it_is_the_same_and_replaced_if_not(ns, stack, pods):
    for name in ("same", "other"):
        ns.create(job(name))
    eventually(lambda: all(j["status"].get("completionTime") for j in ns.list("Job")))

    stack.install(job("same"), job("other", "succeeds:2"))
    assert (pods.runs_of("same"), pods.runs_of("other")) == (1, 2)


def test_a_held_job_is_listed(ns, stack, pods):
    stack.install(job("done"))

    ns.annotate("Job", "done", "evenkeel.dev/hold", "true")
    stack.until(lambda status: status["drift"].get("held", {}).get("objects") == ["Job/done"])
