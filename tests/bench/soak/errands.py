"""What tenants do: take a run from its submit to its audit, or use a sandbox on demand."""

import contextlib
import random
import time

from leasing import TAR, Command, tar_of, tree_in
from served_runs import read_events
from soak.audit import UNSETTLED, Audit, is_finished, key_of
from soak.host import SERVER
from soak.jobs import DOCKER_SHARE, Job
from soak.tenants import CUT, RETRY_S, Tenant
from support import TIMEOUT_S
from trees import Leaf

CANCEL_SHARE = 0.25
RESUME_SHARE = 0.7
KEEP_SHARE = 0.15
GLANCE_SHARE = 0.1  # of events, after which it reads something else


def files_in(packed: bytes) -> dict[str, bytes]:
    return {name.removeprefix("./"): content for name, (_, content) in tree_in(packed).items()}


class RunErrand:
    def __init__(self, tenant: Tenant, number: int, dice: random.Random):
        self.tenant, self.dice = tenant, dice
        self.job = Job.draw(tenant.name, number, tenant.sign, tenant.server.image, dice)
        self.began = time.monotonic()
        self.path = ""
        self.last_id = 0
        self.heard: dict[tuple, dict] = {}
        self.may_replace: set[tuple] = set()  # the trials whose results a resume has given up
        self.was_stopped = False

    def __call__(self):
        t, job = self.tenant, self.job
        body = job.upload(t.witness.address, t.model.url)
        options = {"query": {"file": "job.yaml"}, "headers": {"Idempotency-Key": job.name}}
        run = t.ask("POST", "/v1/runs", 201, done=200, body=body, type=TAR, **options).json
        self.path = f"/v1/runs/{run['id']}"
        t.count("run")
        while True:
            audit = self._audit(self._see_to_end())
            audit.check()
            if not self._resume(audit):
                break
        self._account(audit)
        if self.dice.random() < KEEP_SHARE:
            t.kept[run["id"]] = audit.run
        else:
            t.ask("DELETE", self.path, 204, done=404)
            t.ask("GET", self.path, 404)

    def _events(self):
        """Up to the `end`, from one connection after another."""
        while True:
            began = time.monotonic()
            headers = {"Last-Event-ID": str(self.last_id) if self.last_id else None}
            with (
                contextlib.suppress(*CUT),
                self.tenant.open("GET", f"{self.path}/events", headers=headers) as stream,
            ):
                if stream.status == 429:
                    time.sleep(RETRY_S)
                    continue
                assert stream.status == 200, stream.read()
                for event in read_events(Expiring(stream)):
                    yield event
                    if event.name == "end":
                        return
            self.tenant.check_cut(began, f"the stream of {self.path}")

    def _see_to_end(self) -> dict:
        t, dice = self.tenant, self.dice
        cancels = dice.random() < CANCEL_SHARE
        cancel_at, delay_s = dice.randrange(6 * len(self.job.trials)), dice.uniform(0, 0.3)
        glances, has_cancelled = random.Random(dice.random()), False
        for number, event in enumerate(self._events()):
            if event.name == "result":
                self._hear(int(event.id), event.data["result"])
            elif event.name == "retry":
                self._check_fault(event.data)
                t.count("retry")
            elif event.name == "end":
                run = event.data
            elif glances.random() < GLANCE_SHARE:
                self._glance(glances)
            if cancels and number == cancel_at:
                time.sleep(delay_s)
                has_cancelled = (
                    t.ask("POST", f"{self.path}/cancel", 202).json["state"] != "finished"
                )
                t.count("cancel", has_cancelled)

        is_spent = run["state"] == "stopped" and "tokens this month" in run["reasons"][0]
        assert run["state"] == "finished" or is_spent or (has_cancelled and not run["reasons"]), run
        assert t.read(self.path) == run
        self.was_stopped |= run["state"] != "finished"
        t.count("spent quota", is_spent)
        return run

    def _hear(self, number: int, result: dict):
        key = key_of(result)
        assert number > self.last_id, f"event {number} came after {self.last_id}"
        assert key not in self.heard or key in self.may_replace, (self.heard[key], result)
        self.last_id, self.heard[key] = number, result
        self.may_replace.discard(key)
        self.tenant.count("counted trial", is_finished(result))
        if result["status"] not in UNSETTLED:
            self.tenant.count("agent second", result["timing_ms"]["agent"] / 1000)
        if result["status"] == "infra_error":
            self._check_fault(result)

    def _check_fault(self, fault: dict):
        was_struck = self.tenant.server.was_struck(self.tenant.name, self.began)
        assert was_struck, f"a fault, and no sandbox of the tenant's was killed: {fault}"

    def _glance(self, dice: random.Random):
        """No reading of a run that is going may lack a result that has been told."""
        t = self.tenant
        told = {key: r for key, r in self.heard.items() if r["status"] not in UNSETTLED}
        what = dice.choice(["run", "run", "trials", "files", "runs", "usage"])
        if what == "run":
            assert t.read(self.path)["progress"]["finished"] >= len(told)
        elif what == "trials":
            listed = {key_of(one): one["result"] for one in t.read_all(f"{self.path}/trials")}
            assert told.items() <= listed.items(), (told, listed)
        elif what == "files":
            files = files_in(t.ask("GET", f"{self.path}/files", 200).body)
            assert files.get("results.jsonl", b"").count(b"\n") >= len(told)
        else:
            t.read(f"/v1/{what}")

    def _audit(self, run: dict) -> Audit:
        t, job = self.tenant, self.job
        was_struck = any(t.server.was_struck(whom, self.began) for whom in (SERVER, t.name))
        return Audit(
            job,
            run,
            t.read_all(f"{self.path}/trials"),
            files_in(t.ask("GET", f"{self.path}/files", 200).body),
            self.heard,
            {key: list(t.witness.reports[job.name, key]) for key in job.trials},
            t.model.calls[t.model_key, job.name],
            is_undisturbed=not (self.was_stopped or was_struck),
        )

    def _resume(self, audit: Audit) -> bool:
        """A broken task's errors would come again, so its runs are not retried."""
        t, statuses = self.tenant, {key: r["status"] for key, r in self.heard.items()}
        retries = "infra_error" in statuses.values() and "broken" not in self.job.tasks
        if not (retries or audit.run["state"] != "finished") or self.dice.random() > RESUME_SHARE:
            return False
        if audit.run["state"] == "stopped":
            t.raise_quota()
        given_up = UNSETTLED if retries else ("cancelled",)
        self.may_replace |= {key for key, status in statuses.items() if status in given_up}
        query = {"retry_errors": "true"} if retries else None
        t.ask("POST", f"{self.path}/resume", 202, done=409, query=query)
        t.count("resume")
        return True

    def _account(self, audit: Audit):
        t, bill = self.tenant, audit.run["progress"]["usage"]
        for key in self.job.trials:
            t.audited[self.job.name, key] = len(audit.reports[key])
            t.count(audit.results[key]["status"] if key in audit.results else "not run")
        t.count("Docker trial" if self.job.image else "local trial", len(self.job.trials))
        t.count("model call", audit.model_calls)
        t.count("token", (bill["input_tokens"] or 0) + (bill["output_tokens"] or 0))
        t.count("dollar", bill["usd"] or 0)


class Expiring:
    """A stream of events, whose comments would else keep a run that hangs from timing out."""

    def __init__(self, stream):
        self.stream, self.heard = stream, time.monotonic()

    def readline(self) -> bytes:
        line = self.stream.readline()
        self.heard = time.monotonic() if line.startswith(b"data") else self.heard
        assert time.monotonic() - self.heard < TIMEOUT_S, f"no event for {TIMEOUT_S} s"
        return line


class Lost(Exception):
    """A sandbox on demand has died."""


class LeaseErrand:
    def __init__(self, tenant: Tenant, number: int, dice: random.Random):
        self.tenant, self.dice = tenant, dice
        self.line = f"{tenant.name}-{number}\n".encode()
        self.path = ""

    def __call__(self):
        t, began = self.tenant, time.monotonic()
        try:
            self._use()
            t.count("lease")
        except Lost:
            assert any(t.server.was_struck(whom, began) for whom in (SERVER, t.name))
            t.count("lost lease")
        if self.path:
            t.ask("DELETE", self.path, 204, 404)
            t.ask("GET", self.path, 404)

    def _ask(self, method: str, path: str, status: int, **options):
        reply = self.tenant.ask(method, path, status, 404, 409, 503, **options)
        if reply.status != status:
            raise Lost(f"{method} {path}: {reply.status} {reply.detail}")
        return reply

    def _use(self):
        dice = self.dice
        keys = {"image": self.tenant.server.image} if dice.random() < DOCKER_SHARE else {}
        made = self._ask("POST", "/v1/sandboxes", 201, json=keys | {"workdir": "/repo"})
        self.path = f"/v1/sandboxes/{made.json['id']}"
        tree = tar_of({"a": Leaf(0o100644, self.line)})
        self._ask("PUT", f"{self.path}/tree", 204, body=tree, type=TAR)
        self._ask("POST", f"{self.path}/snapshots", 201)
        script = f"sleep {dice.uniform(0, 2):.2f}; cp a b; cat b"
        done = self._ask("POST", f"{self.path}/exec", 200, json={"run": script}).json
        assert (done["exit_code"], done["stdout"].encode()) == (0, self.line), done
        reference = dice.choice(
            [{"body": tree, "type": TAR}, {"query": {"reference": "snapshot:last"}}]
        )
        patch = self._ask("POST", f"{self.path}/diff", 200, **reference).body
        assert patch.endswith(b"--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+" + self.line), patch
        self._hang_up_on_a_command()
        if dice.random() < 0.3:
            self._let_expire()

    def _hang_up_on_a_command(self):
        keys = {"run": "cat b; sleep 9999"}
        try:
            with self.tenant.open("POST", f"{self.path}/commands", json=keys) as stream:
                if stream.status == 429:
                    return
                event = Command(None, stream).event()
        except (*CUT, AssertionError) as error:
            raise Lost(repr(error)) from error
        if event[0] == "error":
            raise Lost(event)
        assert event == ("stdout", self.line), event

    def _let_expire(self):
        self._ask("POST", f"{self.path}/renew", 200, json={"lease": "1s"})
        deadline = time.monotonic() + TIMEOUT_S
        while self.tenant.ask("GET", self.path, 200, 404).status == 200:
            assert time.monotonic() < deadline, f"{self.path} does not expire"
            time.sleep(RETRY_S)
