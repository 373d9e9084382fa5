"""On a real cluster: one trial beside kubectl, many at once, and what a pod costs its runner."""

import json
import os
import random
import resource
import secrets
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import cluster as clusters
from contest import ALONE, COLD, SHARE, Paddock, Workload, take_turns
from harness import Bench, BenchError, command, print_table, read_result
from pipeline import Pipeline
from processes import Sleep, list_processes, take_sample

TARGET = 2
TRIALS, AT_ONCE, AGENT_S = 200, 30, 10
FEW, MANY, IDLE_S = 10, 90, 30
COPIED_MB = 500


class Kubectl:
    """The usual pipeline's calls. Its pod mounts no volume, and it waits for no deletion."""

    def __init__(self, cluster: clusters.Cluster, namespace: str, image: str, folder: Path):
        self.argv = [cluster.kubectl_path, f"--namespace={namespace}", f"--cache-dir={folder}"]
        self.image = image

    def settle(self):
        """The last pod is to be gone. And a kubelet looks at its pods once a second, so either side
        must start at any point of that second alike."""
        os.sync()
        time.sleep(2 + random.random())

    def start(self):
        self.name = f"usual-{secrets.token_hex(4)}"
        spec = {"automountServiceAccountToken": False, "imagePullSecrets": [{"name": "login"}]}
        bare = json.dumps({"spec": spec})
        flags = (f"--image={self.image}", "--restart=Never", f"--overrides={bare}")
        command(*self.argv, "run", self.name, *flags, "--", "sleep", "3600")
        command(*self.argv, "wait", "--for=condition=Ready", f"pod/{self.name}")

    def tar_in(self) -> list:
        unpack = "mkdir /repo && tar -x -C /repo"
        return [*self.argv, "exec", "-i", self.name, "--", "sh", "-c", unpack]

    def run(self, script: str):
        command(*self.argv, "exec", self.name, "--", "sh", "-c", f"cd /repo && {script}")

    def tar_out(self) -> list:
        return [*self.argv, "exec", self.name, "--", "tar", "-c", "-C", "/repo", "."]

    def remove(self):
        command(*self.argv, "delete", "pod", self.name, "--force", "--wait=false")


def compare(bench: Bench, kubectl: Kubectl):
    work = Workload(bench)
    usual = Pipeline(work, kubectl)
    in_pod = {"image": bench.image, "sandbox": {"backend": "kubernetes"}}
    ours = Paddock(work, "kubernetes", cache=bench.cache, **in_pod)
    plan = {usual: {ALONE: 20}, ours: {COLD: 3, ALONE: 20, SHARE: 3}}
    results = take_turns(bench.rounds, plan, kubectl.settle)
    results.print([ours])
    ratio = results.ratio(usual, ours, ALONE)
    bench.target(f"kubernetes, warm, {TARGET} times faster", f"{ratio:.2f}", ratio >= TARGET)


def write_task(bench: Bench, script: str, **keys) -> Path:
    keys |= {"image": bench.image, "sandbox": {"backend": "kubernetes"}, "agent": {"run": script}}
    return bench.write_task("pods", **keys)


def many_trials(bench: Bench, pods):
    task = write_task(bench, f'sleep {AGENT_S}; echo "$PADDOCK_EPOCH" >epoch')
    peak = {"pods": 0, "cpu_s": 0.0}

    def watch(process: subprocess.Popen):
        while process.poll() is None:
            sample = take_sample(Path(f"/proc/{process.pid}"), 0)
            peak["cpu_s"] = sample.cpu_seconds if sample else peak["cpu_s"]
            peak["pods"] = max(peak["pods"], len(pods("status.phase=Running")))
            time.sleep(1)

    done = bench.run(task, "--epochs", str(TRIALS), "-j", str(AT_ONCE), watch=watch)
    right = 0
    for trial in done.trials:
        result = read_result(trial)
        patch = (trial / "diff.patch").read_text()
        right += result["attempts"] == 1 and patch.endswith(f"@@\n+{result['epoch']}\n")
    print(
        f"\n{TRIALS} trials of {AGENT_S} s took {done.ms / 1000:.0f} s, and "
        f"{1000 * peak['cpu_s'] / TRIALS:.0f} ms of the runner's CPU each."
    )
    bench.target(
        f"{TRIALS} trials, {AT_ONCE} at a time, with no error or retry, and no pod left",
        f"{right} right, {peak['pods']} pods running at once, {len(pods())} left",
        (right, peak["pods"], pods()) == (TRIALS, AT_ONCE, []),
    )


def idle_cost(bench: Bench, count: int) -> list[float]:
    """A runner's MiB, threads, descriptors and ms of CPU a minute, with so many agents asleep."""
    sleep = Sleep()
    argv = [bench.program, "run", write_task(bench, sleep.command), "--epochs", count]
    argv += ["-j", count, "--out", bench.folder / f"idle-{count}"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, argv)), env=bench.env, **quiet) as process:
        proc = Path(f"/proc/{process.pid}")

        def cpu_ns() -> int:
            return sum(int(path.read_text().split()[0]) for path in proc.glob("task/*/schedstat"))

        try:
            while len(sleep.find(list_processes())) < count:
                if process.poll() is not None:
                    raise BenchError(f"paddock exited {process.returncode}")
                time.sleep(1)
            before_ns = cpu_ns()
            time.sleep(IDLE_S)
            cpu_ms = (cpu_ns() - before_ns) / 1e6 * 60 / IDLE_S
            sample = take_sample(proc, 0)
            return [sample.resident_mib, len(os.listdir(proc / "task")), sample.descriptors, cpu_ms]
        finally:
            process.send_signal(signal.SIGINT)


def cost_of_a_pod(bench: Bench):
    few, many = idle_cost(bench, FEW), idle_cost(bench, MANY)
    each = [(b - a) / (MANY - FEW) for a, b in zip(few, many, strict=True)]
    rows = {f"{FEW} pods": few, f"{MANY} pods": many, "each further pod": each}
    print()
    print_table(
        ["the runner, with", "MiB", "threads", "descriptors", "CPU ms a minute"],
        *([name, *(f"{value:.2f}" for value in values)] for name, values in rows.items()),
    )

    task = write_task(bench, "true", setup=[f"head -c {COPIED_MB}000000 /dev/urandom >/large"])
    bench.run(task)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    (trial,) = bench.run(task).trials
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_ms = 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    copy_ms = read_result(trial)["timing_ms"]["sandbox"]
    print(
        f"A prepared state of {COPIED_MB} MB went in at {1000 * COPIED_MB / copy_ms:.0f} MB/s, for "
        f"{cpu_ms / COPIED_MB:.1f} ms of the runner's CPU a megabyte."
    )


def run(bench: Bench):
    try:
        with clusters.started() as cluster:
            namespace = cluster.new_namespace(enforcing=True)
            settings = bench.folder / "settings.yaml"
            settings.write_text(f"namespace: {namespace}\npull_secrets: [login]\n")
            registry = cluster.registry()
            cluster.apply(registry.secret("login"), namespace)
            bench.image = registry.image

            def pods(selector="") -> list:
                path = f"/api/v1/namespaces/{namespace}/pods?fieldSelector={selector}"
                return cluster.api.get(path)["items"]

            print(f"Kubernetes {cluster.api.get('/version')['gitVersion']}, on this machine.")
            with mock.patch.dict(os.environ, cluster.env | {"PADDOCK_KUBERNETES": str(settings)}):
                kubectl = Kubectl(cluster, namespace, bench.image, bench.folder / "kubectl")
                compare(bench, kubectl)
                many_trials(bench, pods)
                cost_of_a_pod(bench)
    except clusters.ClusterError as error:
        raise BenchError(str(error)) from None
