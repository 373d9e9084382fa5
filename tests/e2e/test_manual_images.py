"""The manual's examples that name an image, on an engine that has a stand-in under that name."""

import importlib.metadata
import json
import sysconfig
from pathlib import Path

import pytest

import docker_servers
import images
import packages
from importing import REWARD, write_harbor_task
from manual import covers
from manual_reader import DATES, FIX, FIXED, GOLD, WEEK_TEST, fixing, offline_reader
from support import BUILD, PACKAGE_PYTHON, read_trial, write_files

pytestmark = pytest.mark.heavy

NAMES = ("python:3.12", "python:3.12-bookworm", "bench/dates:1.0", "busybox:1.37")
PYTEST = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")
PYTEST += ("exceptiongroup", "tomli", "typing_extensions")  # only before Python 3.11
SCRIPTS = {
    "pytest": f"#!{images.PYTHON}\nimport pytest\nraise SystemExit(pytest.console_main())\n",
    # The real busybox image has this, and Debian's build of it does not.
    "adduser": '#!/bin/sh\necho "$2:x:2000:2000::/tmp:/bin/sh" >>/etc/passwd\n',
    # There is no package index and no Redis, so these only leave a trace.
    "pip": '#!/bin/sh\necho pip "$@" >>/tmp/build.log\n',
    "redis-server": '#!/bin/sh\necho redis-server "$@" >>/tmp/build.log\n',
}
ROW = {"instance_id": "dates-1", "problem_statement": "Take week dates.", "patch": GOLD}


def stand_in() -> images.Root:
    """Python with our own pytest, make, and the project where the importers' tasks expect it."""
    root = images.python_root()
    site = Path(sysconfig.get_path("purelib"))
    installed = (d for d in importlib.metadata.distributions() if d.name.lower() in PYTEST)
    for top in {file.parts[0] for each in installed for file in each.files} - {".."}:
        for path in filter(Path.is_file, [site / top, *(site / top).rglob("*")]):
            name = f"usr/lib/python3/dist-packages/{path.relative_to(site)}"
            root.file(name, path.read_bytes())
            root.entries[name][0].mtime = int(path.stat().st_mtime)  # so its compiled form holds
    for name, script in SCRIPTS.items():
        root.file(f"/usr/local/bin/{name}", script.encode(), 0o755)
    root.program("/usr/bin/make", images.find("make"))
    root.file("/testbed/dates.py", DATES.encode())
    root.file("/testbed/tests/test_weeks.py", WEEK_TEST.encode())
    return root


@pytest.fixture(scope="module")
def engine(docker):
    """It can reach no registry."""
    with docker_servers.engine() as started:
        image = images.load("stand-in", stand_in().pack(), images.PATH, env=started.socket_env)
        for name in NAMES:
            started.docker("tag", image, name)
        yield started


@pytest.fixture
def reader(paddock, engine):
    with offline_reader(paddock, engine.socket_env) as ready:
        yield ready
    assert engine.containers() == []


def score_of(reader, *parts, agent="--agent-script my-agent.sh", **keys):
    reader.write_yaml("task.yaml", *parts, **keys)
    reader.run(f"paddock run task.yaml {agent} --out out")
    return read_trial(reader.folder / "out").result["score"]


@covers("README.md", task="image:", commands="paddock check")
def test_the_readmes_task(reader, task, commands):
    reader.write({"iso-week.yaml": task})
    reader.run("git init -q repo", commands)
    assert reader.scores("out") == {"agent": [1] * 5}
    assert (reader.folder / "repo/dates.py").read_text() == FIXED


@covers("tasks.md", task="python:3.12")
def test_a_task(reader, task):
    assert score_of(reader, task) == 1


@covers("docker.md", task="python:3.12", leftovers="docker ps")
def test_a_task_on_docker(reader, engine, task, leftovers):
    assert score_of(reader, task) == 1
    assert len(reader.run(leftovers).stdout.splitlines()) == 1
    left = engine.docker("create", "--label=paddock.tenant=default", NAMES[0], "true")[:12]
    listed = reader.run(leftovers).stdout
    engine.docker("rm", left)
    assert left in listed


def test_the_example_in_a_container(reader):
    reader.run("paddock run configs/examples/docker --out out")
    assert reader.scores("out") == {"agent": [1]}


@covers("tasks.md", task="id: iso-week")
def test_a_task_with_most_keys(reader, task):
    left_out = {"repo/build/a.o": "", "repo/old.log": ""}
    presumed = {"prompt.md": "Take week dates.", "data/weeks": "", "repo/build/config.h": ""}
    presumed |= {"env/Dockerfile": "FROM python:3.12", "hidden/test_hidden.py": WEEK_TEST}
    makefile = f"fix:\n\t{FIX}\n\t@ls /data/* build/* pytest.ini\n\t@ls old.log || true\n"
    reader.write(left_out | presumed | {"reference/dates.py": FIXED, "repo/Makefile": makefile})
    assert score_of(reader, task, agent="") == 1
    trial = read_trial(reader.folder / "out")
    assert trial.text("agent.stdout").split()[-3:] == [
        "/data/weeks",
        "build/config.h",
        "pytest.ini",
    ]
    assert "2 passed" in trial.text("test.log")
    assert (
        trial.text("artifacts/tmp/build.log") == "pip install -e .\nredis-server --daemonize yes\n"
    )
    assert "a/dates.py" not in trial.text("references/gold.patch")


@covers("tasks.md", commands="make deps")
def test_commands_as_lists(reader, commands):
    reader.write({"repo/Makefile": "config.example:\n\ttouch $@\ndeps:\n"})
    keys = {"image": NAMES[0], "repo": "./repo", "agent": {"run": f"test -e config && {FIX}"}}
    assert score_of(reader, commands, keys, agent="") == 1


@covers("scoring.md", task="junit.xml", report='"ending"')
def test_hidden_tests(reader, task, report):
    passing = 'import pytest\n@pytest.mark.parametrize("n", range(41))\ndef test_n(n): pass\n'
    reader.run("rm repo/tests/test_weeks.py")
    reader.write({"hidden/test_weeks.py": WEEK_TEST, "repo/tests/test_dates.py": passing})
    reader.write_yaml("task.yaml", task, image=NAMES[0])
    reader.run("paddock run task.yaml --agent oracle --agent 'touch conftest.py' --out out")
    assert reader.scores("out") == {"oracle": [1], "agent": [0]}
    assert read_trial(reader.folder / "out", agent="agent").result["test"] == report.data


@covers("jobs.md", template="instance_id", mistake="problme")
def test_a_template(reader, template, mistake):
    lines = "".join(f"+{line}\n" for line in WEEK_TEST.splitlines())
    row = ROW | {"project": "dates", "version": "1.0", "problem": "Take week dates."}
    row["test_patch"] = f"--- /dev/null\n+++ b/test_new.py\n@@ -0,0 +1,2 @@\n{lines}"
    row |= {"test_files": '["test_new.py"]', "must_pass": '["test_new.py::test_week_53"]'}
    reader.write_yaml("job.yaml", tasks=[{"template": "template.yaml", "dataset": "rows.jsonl"}])
    # The real images have their project at WORKDIR.
    reader.write({"template.yaml": template.text + "workdir: /testbed\n"})
    reader.write({"rows.jsonl": json.dumps(row)})
    reader.run("paddock validate job.yaml --epochs 1")
    assert reader.scores("paddock-runs/*") == {"oracle": [1], "idle": [0]}

    rows = (json.dumps(row | {"instance_id": f"dates-{n}"}) for n in range(500))
    reader.write({"rows.jsonl": "\n".join(rows)})
    reader.write({"template.yaml": template.text.replace("problem", "problme")})
    assert reader.run("paddock check job.yaml", expect=2).stderr == mistake.text


@covers("README.md", job="budget:", commands="paddock validate")
def test_the_readmes_job(reader, model_server, bubblewrap, job, commands):
    reader.use_model(model_server(fixing))
    test, solution = "grep -q {{ format }} dates.py", {"patch": "gold.patch"}
    reader.write_yaml("template.yaml", repo="./repo", test=test, solution=solution)
    reader.write({"job.yaml": job, "rows.jsonl": '{"format": "%V"}\n', "mine.sh": "true"})
    assert "over 1 paired task: -1.000" in reader.run(commands).stdout
    assert reader.scores("night") == {"loop": [1] * 3, "mine": [0] * 3}


@covers("cli.md", commands="paddock shell")
def test_shells(reader, commands):
    keys = {"id": "parser-12", "image": NAMES[0], "repo": "./repo", "setup": FIX}
    reader.write_yaml("task.yaml", keys)
    reader.write_yaml("job.yaml", tasks="task.yaml", agents=[{"name": "mine", "run": "true"}])
    assert "1 passed" in reader.run("paddock run job.yaml --out out", commands).stdout


@covers("sandboxes.md", commands="paddock sandbox", requests="api()")
def test_sandboxes_on_demand(reader, server, commands, requests):
    client = server.start(env=reader.env).tenant("a", "grants.images=python:3.*", local=False)
    reader.env |= client.env
    reader.run(commands)
    assert (reader.folder / "change.patch").read_text().endswith("+hello\n")
    said = reader.run(requests).stdout
    assert said.endswith("+hello\n") and said.count("diff --git") == 1
    # The end of `exec`'s stdin may come after its command has ended. It is then a 404, or is cut
    # off before it has a status.
    answered = [event for event in server.events("request") if "status" in event]
    refused = {event["operation"] for event in answered if event["status"] >= 400}
    assert refused <= {"feedCommand"}


@covers("library.md", program="pd_sandbox_create", commands="pkg-config")
def test_a_program_on_the_library(reader, program, commands):
    """The library is the tests' own build, so the program needs its sanitizers too."""
    prefix = reader.folder / "prefix"
    reader.run(f"cmake --install {BUILD} --prefix {prefix}")
    (library,) = prefix.rglob("libpaddock.so")
    reader.install("cc", 'PATH=${PATH#*:} exec cc -Wall -Werror -fsanitize=address,undefined "$@"')
    reader.env |= {
        "PKG_CONFIG_PATH": library.parent / "pkgconfig",
        "LD_LIBRARY_PATH": library.parent,
    }
    reader.write({"my.c": program})
    assert reader.run(commands).stdout.endswith("+++ b/NOTES\n@@ -0,0 +1 @@\n+hello\n")


def write_harbor(folder: Path):
    test = f"#!/bin/bash\ngrep -c %V dates.py >{REWARD}\n"
    files = {
        "environment/Dockerfile": "FROM python:3.12\nWORKDIR /testbed\n",
        "tests/test.sh": test,
    }
    write_harbor_task(folder / "dates", files=files | {"solution/solve.sh": f"#!/bin/bash\n{FIX}"})


@covers("harbor.md", commands="paddock-import")
def test_harbor(reader, commands):
    write_harbor(reader.folder / "terminal-bench")
    assert "1 of 1 tasks are valid" in reader.run(commands).stdout
    (trial,) = reader.folder.glob("paddock-runs/*/trials/dates/agent/1/result.json")
    assert json.loads(trial.read_text())["score"] == 1


# swebench_harness.py spares the harness the packages that it does not need here.
HARNESS = """import runpy, sys, docker, swebench_harness
containers = docker.models.containers.ContainerCollection
containers.create = swebench_harness.offline(containers.create)
sys.argv = sys.argv[2:]
runpy.run_module(sys.argv[0], run_name="__main__")
"""
GRADING = """#!/bin/bash
set -x
exec 2>&1
cd /testbed
: '>>>>> Start Test Output'
pytest -rA
: '>>>>> End Test Output'
"""


@pytest.fixture
def harness() -> str:
    """The command of a Python that has SWE-bench's real harness."""
    path = f"{packages.installed('swebench')}:{Path(__file__).parent}"
    return f'PYTHONPATH={path} exec {packages.PYTHON} -SB harness.py "$@"'


@covers("swebench.md", commands="run_evaluation")
def test_swebench(harness, reader, commands):
    commit = (
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -m a"
    )
    reader.write({"image/Dockerfile": f"FROM python:3.12\nWORKDIR /testbed\nRUN {commit}\n"})
    reader.run("DOCKER_BUILDKIT=0 docker build --network none -t testbed:1 image")
    row = ROW | {"repo": "org/dates", "version": "1", "image": "testbed:1", "eval_script": GRADING}
    row |= {"FAIL_TO_PASS": ["tests/test_weeks.py::test_week_53"], "PASS_TO_PASS": []}
    row |= {"log_parser": "parse_log_pytest", "eval_type": "pass_and_fail"}
    reader.write({"rows.jsonl": json.dumps(row), "harness.py": HARNESS})
    reader.install("python", harness)
    assert "Instances resolved: 1" in reader.run(commands).stdout


INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver

@solver
def edit():
    async def solve(state, generate):
        await copy_dir_to_sandbox("repo", "/repo")
        open("patches", "a").write(await get_diff_from_ref_dir("empty"))
        return state
    return solve

@task
def dates():
    return Task(dataset=[Sample("Take week dates.")], solver=edit(), sandbox="docker")
"""


@pytest.fixture
def inspect(tmp_path_factory) -> str:
    """The command of real Inspect, with our package beside it."""
    python = packages.newer_programs() / "python"
    theirs, ours = (
        packages.installed("inspect", str(python), False),
        tmp_path_factory.mktemp("ours"),
    )
    for path in PACKAGE_PYTHON.parents[1].glob("lib/python*/site-packages/paddock*"):
        (ours / path.name).symlink_to(path)
    env = f"PYTHONPATH={theirs}:{ours} PYTHONPYCACHEPREFIX={theirs.with_name('pycache')}"
    env += " PYTHONDONTWRITEBYTECODE= INSPECT_EVAL_MODEL=mockllm/model INSPECT_DISPLAY=plain"
    return f'{env} exec {python} -S -m inspect_ai "$@"'


@covers("inspect.md", commands="inspect eval", imports="from paddock import")
@covers("README.md", moving="inspect eval")
def test_inspect_and_the_importers(inspect, reader, commands, imports, moving):
    reader.install("inspect", inspect)
    reader.write({"task.py": imports.text + INSPECT_TASK, "rows.jsonl": json.dumps(ROW)})
    write_files(reader.folder / "empty", {})
    write_harbor(reader.folder / "tasks")
    said = reader.run(commands, moving).stdout
    assert (reader.folder / "patches").read_text().count(f"+{DATES}") == 3, said
    for out in ("ours", "swe"):
        assert reader.run(f"paddock check {out}").stdout == "1 task, no mistakes\n"
