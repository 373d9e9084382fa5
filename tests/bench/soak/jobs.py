"""Seeded jobs, each of whose trials has one right patch and score, which no other trial shares."""

import hashlib
import random
from dataclasses import dataclass

from model_server import NAME
from served_runs import pack

DOCKER_SHARE = 0.25
RUNS_A_REVISION = 8  # of a tenant's repository, so that tasks are prepared throughout
TASKS = ["fresh"] * 5 + ["live", "untested", "timeout", "broken"]
AGENTS = ["plain", "bundled", "failing", "caller", "react"]
MODEL_CALLS = {"caller": 1, "react": 2}
PRICES = {"input": 2, "output": 10}

# `ask` goes through the runner's proxy, to the witness.
ASK = 'ask() { busybox wget -qO- "$WITNESS/$1" || exit 99; }\n'

# The answer is renamed into place from an ignored folder, so a timeout leaves all of it or none.
AGENT = f"""{ASK}
me=$RUN/$PADDOCK_TASK/$PADDOCK_AGENT/$PADDOCK_EPOCH
mark=$(ask "agent/$me") || exit
if [ "$PADDOCK_AGENT" = caller ]; then
    busybox wget -qO- --header "Authorization: Bearer $OPENAI_API_KEY" -Y off \\
        --post-data '{{"max_tokens": 20, "messages": [{{"role": "user", "content": "'$RUN'"}}]}}' \\
        "$OPENAI_BASE_URL/chat/completions" || exit 98
fi
mkdir __pycache__; echo "$me/$mark" >__pycache__/answer; mv __pycache__/answer answer
sleep "$(ask "wrote/$me/$mark")"
if [ "$PADDOCK_TASK" = timeout ]; then sleep 9999; fi
if [ "$PADDOCK_AGENT" = failing ]; then exit 3; fi
"""

# It leaves a 0 first, as tests should, so a test that is cut short and believed scores zero.
TEST = f"""{ASK}
echo 0 >/tmp/reward
read -r answer <answer
case $answer in */*) sleep "$(ask "test/$answer")" ;; esac
case $answer in */failing/*) exit ;; esac
echo $((1 + 0x$(echo "$SIGN $(cat base) $answer" | md5sum | cut -c1-8))) >/tmp/reward
"""


def blob_id(line: str) -> str:
    return hashlib.sha1(f"blob {len(line) + 1}\0{line}\n".encode()).hexdigest()


@dataclass(frozen=True)
class Job:
    name: str
    base: str  # a line of its repository
    sign: str  # the tenant's secret, which its tests read
    image: str | None
    tasks: list[str]
    agents: list[str]
    epochs: int
    retries: int

    @classmethod
    def draw(cls, tenant: str, number: int, sign: str, image: str, dice: random.Random) -> "Job":
        return cls(
            name=f"{tenant}-{number}",
            base=f"{tenant} at {number // RUNS_A_REVISION}",
            sign=sign,
            image=image if dice.random() < DOCKER_SHARE else None,
            tasks=sorted(set(dice.choices(TASKS, k=dice.randint(1, 2)))),
            agents=dice.sample(AGENTS, dice.randint(1, 2)),
            epochs=dice.randint(1, 3),
            retries=dice.choice([0, 2]),
        )

    @property
    def trials(self) -> set[tuple]:
        epochs = range(1, self.epochs + 1)
        return {(task, agent, n) for task in self.tasks for agent in self.agents for n in epochs}

    def answer(self, trial: tuple, mark: int) -> str:
        return "/".join(map(str, (self.name, *trial, mark)))

    def patch(self, answer: str) -> str:
        if answer == self.base:
            return ""
        return (
            f"diff --git a/answer b/answer\nindex {blob_id(self.base)}..{blob_id(answer)} 100644\n"
            f"--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-{self.base}\n+{answer}\n"
        )

    def score(self, task: str, answer: str) -> int | None:
        if task == "untested":
            return None
        digest = hashlib.md5(f"{self.sign} {self.base} {answer}\n".encode()).hexdigest()
        return 0 if "/failing/" in answer else 1 + int(digest[:8], 16)

    def upload(self, witness: str, model_url: str) -> bytes:
        model = {"api": "openai", "url": f"{model_url}/v1", "name": NAME, "key": "${MODEL_KEY}"}
        job = {
            "tasks": [f"{task}.yaml" for task in self.tasks],
            "agents": [self._agent(name) for name in self.agents],
            "models": {"m": model | {"usd_per_mtok": PRICES}},
            "epochs": self.epochs,
            "retries": self.retries,
        }
        files = {"job.yaml": job, "bundle/agent.sh": AGENT}
        files |= dict.fromkeys(["repo/base", "repo/answer"], f"{self.base}\n")
        return pack(files | {f"{task}.yaml": self._task(task, witness) for task in self.tasks})

    def _agent(self, name: str) -> dict:
        keys = {
            "bundled": {"run": "sh /opt/a/agent.sh", "bundle": {"from": "bundle", "to": "/opt/a"}},
            "caller": {"run": AGENT, "model": "m"},
            "react": {"use": "react", "model": "m", "max_tokens": 20},
        }
        return {"name": name, "env": {"RUN": self.name}} | keys.get(name, {"run": AGENT})

    def _task(self, kind: str, witness: str) -> dict:
        test = {"run": TEST, "env": {"SIGN": "${SIGN}"}, "result": {"reward": "/tmp/reward"}}
        keys = {
            "live": {"test": test | {"in": "live"}},
            "untested": {"test": None},
            "timeout": {"timeout": "2s"},
            "broken": {"start": ["exit 7"]},
        }
        sandbox = {"network": [witness], "env": {"WITNESS": f"http://{witness}"}}
        task = {"prompt": self.name, "image": self.image, "repo": "repo", "sandbox": sandbox}
        task |= {"test": test} | keys.get(kind, {})
        return {key: value for key, value in task.items() if value is not None}
