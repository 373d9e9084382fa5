"""A tenant, as a client that outlasts the server, with its own account of what it has used."""

import http.client
import secrets
import threading
import time
from collections import Counter

from serving import Client, Reply
from soak.evidence import Model, Witness
from soak.host import SERVER, Host
from soak.jobs import PRICES
from support import TIMEOUT_S

CUT = (OSError, http.client.HTTPException)
RETRY_S = 0.5
TOKENS_AT_A_TIME = 1500  # a quota of tokens is raised by so many, once it is spent
# The server keeps a tenant's spend apart from each run's bill. A kill between the two writes leaves
# them a hold apart, for each call in flight.
LARGEST_HOLD_TOKENS = 6000
COUNTED_AS = {"model_tokens": "token", "model_usd": "dollar", "sandbox_seconds": "agent second"}


class Tenant(Client):
    def __init__(self, host: Host, witness: Witness, model: Model, name: str, settings: list[str]):
        hosts = f"grants.hosts={witness.address},127.0.0.1:{model.port}"
        grants = ["grants.local=true", f"grants.images={host.image}", hosts]
        super().__init__(host, host.admin("add", name, *grants, *settings), name)
        self.witness, self.model = witness, model
        self.sign, self.model_key = secrets.token_hex(8), secrets.token_hex(16)
        for key, value in {"SIGN": self.sign, "MODEL_KEY": self.model_key}.items():
            host.admin("secret", name, key, input=value)
        self.kept: dict[str, dict] = {}  # the runs that it has not deleted, by id
        self.audited: dict[tuple, int] = {}  # how many reports each trial had by then
        self.tally: Counter = Counter()
        self._ahead = dict.fromkeys(COUNTED_AS, 0)
        self._lock = threading.Lock()

    def count(self, what: str, number: float = 1):
        with self._lock:
            self.tally[what] += number

    def check_cut(self, since: float, what: str):
        assert self.server.was_struck(SERVER, since), f"{what} was cut, and the server not killed"
        self.count("cut request")

    def ask(self, method: str, path: str, *expect: int, done: int = 0, **options) -> Reply:
        """Repeats it after a kill of the server, or a 429. `done` is the status with which the
        server tells a repeat that the request was carried out before."""
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            began = time.monotonic()
            try:
                reply = self.request(method, path, expect=..., **options)
            except CUT:
                self.check_cut(began, f"{method} {path}")
                expect = (*expect, done)
                continue
            if reply.status != 429:
                assert reply.status in expect, f"{method} {path}: {reply.status} {reply.body!r}"
                return reply
            assert began < deadline, f"{method} {path} is still refused: {reply.detail}"
            self.count("429")
            if "tokens this month" in reply.detail:
                self.raise_quota()
            time.sleep(RETRY_S)

    def read(self, path: str, **query):
        return self.ask("GET", path, 200, query=query).json

    def read_all(self, path: str) -> list[dict]:
        page = self.read(path, limit=5)
        items = page["items"]
        while page["next"] is not None:
            page = self.read(path, limit=5, after=page["next"])
            items += page["items"]
        return items

    def raise_quota(self):
        used = self.read("/v1/usage")["used"]["model_tokens"]
        self.server.admin("set", self.name, f"quotas.model_tokens={used + TOKENS_AT_A_TIME}")

    def check_at_rest(self, calls_cut: int):
        """With no work in hand. `calls_cut` is how many calls kills may have met since the last."""
        assert {run["id"]: run for run in self.read_all("/v1/runs")} == self.kept
        assert self.read_all("/v1/sandboxes") == []
        late = {k for k, count in self.audited.items() if len(self.witness.reports[k]) != count}
        assert not late, f"these ran after their runs had ended: {late}"

        usage = self.read("/v1/usage")
        stored = sum(run["stored_bytes"] for run in self.kept.values())
        idle = {"sandboxes": 0, "cpus": 0, "memory_bytes": 0, "queued_trials": 0}
        assert (idle | {"stored_bytes": stored}).items() <= usage["used"].items(), (stored, usage)
        self._check_months(usage["months"], calls_cut)

    def _check_months(self, months: list[dict], calls_cut: int):
        used = {name: sum(month[name] for month in months) for name in (*COUNTED_AS, "trials")}
        assert used["trials"] == self.tally["counted trial"], (used, self.tally)
        # By how much the server's counts have gained on ours, since the last time.
        before = self._ahead
        self._ahead = {name: used[name] - self.tally[ours] for name, ours in COUNTED_AS.items()}
        gain = {name: self._ahead[name] - before[name] for name in COUNTED_AS}
        tokens = calls_cut * LARGEST_HOLD_TOKENS
        assert abs(gain["model_tokens"]) <= tokens, gain
        assert abs(gain["model_usd"]) <= tokens * max(PRICES.values()) / 1e6 + 1e-9, gain
        # A killed server loses its last seconds.
        assert gain["sandbox_seconds"] >= 0 or calls_cut, gain
