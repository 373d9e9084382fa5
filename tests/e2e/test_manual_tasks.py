"""The manual's examples of tasks, jobs and their output that need no image."""

import contextlib
import json
import re
import shutil

import jsonschema
import pytest

from manual import covers
from manual_reader import FIX, FIXED, TASK, fixing, offline_reader
from model_server import Reply
from runs import check_schema, closed, read_os_calls, read_schema, read_trajectory
from support import read_trial, write_files, write_task
from terminals import Terminal
from viewing import viewing

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("bubblewrap")]

# The same task, from the folder tasks/.
LISTED = TASK | {"repo": "../repo", "solution": {"patch": "../gold.patch"}}
COMMIT = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm one"


@pytest.fixture
def reader(paddock):
    with offline_reader(paddock) as ready:
        yield ready


@pytest.fixture
def model(reader, model_server):
    """It stands in for llm.example. There is a task for it in tasks/, and a bundle in dist/."""
    reader.use_model(server := model_server(fixing))
    reader.write_yaml("tasks/iso-week.yaml", LISTED)
    reader.write({"dist/main": f"#!/bin/sh\n{FIX}\n"})
    return server


def run_task(reader, *parts, flags="", **keys):
    reader.write_yaml("iso-week.yaml", *parts, **keys)
    reader.run(f"paddock run iso-week.yaml --out out {flags}")
    return read_trial(reader.folder / "out")


@covers("tasks.md", task="metadata:hints")
def test_locations(reader, task):
    reader.write({"prompt.md": "a hint\n"})
    trial = run_task(reader, task, agent={"run": "cat dates.py /opt/help/docs/HINTS.md"})
    assert re.fullmatch("FORMATS.*\na hint\n", trial.text("agent.stdout"))


@covers("local.md", task="~/venv")
def test_a_local_task(reader, task):
    """It is not run, since its setup needs a package index."""
    reader.write({"task.yaml": task})
    (loaded,) = json.loads(reader.run("paddock check task.yaml --print --json").stdout)["tasks"]
    assert len(loaded["setup"]) == 2 and "image" not in loaded


@covers("jobs.md", job="use: react", commands="paddock check", mistake="is not set")
def test_a_job(reader, model, job, commands, mistake):
    reader.write_yaml("template.yaml", TASK)
    reader.write({"job.yaml": job, "rows.jsonl": "{}\n"})
    assert "24 trials" in reader.run(commands).stdout
    passing = dict.fromkeys(["mine", "loop", "oracle"], [1] * 3)
    assert reader.scores("paddock-runs/*") == passing | {"idle": [0] * 3}

    (reader.folder / "job.yaml").write_text(job.text)
    assert reader.run("unset MODEL_KEY; paddock check job.yaml", expect=2).stderr == mistake.text


@covers("jobs.md", template="want={{ answer }}")
def test_a_column_in_a_variable(reader, template):
    answer = "it's $(exit 1) *"
    reader.write_yaml("template.yaml", template, repo="./repo")
    reader.write({"repo/solve": "#!/bin/sh\ncat said\n", "repo/said": f"result {answer}"})
    reader.write({"rows.csv": f"answer\n{answer}\nanother\n"})
    reader.write_yaml("job.yaml", tasks=[{"template": "template.yaml", "dataset": "rows.csv"}])
    reader.run("paddock run job.yaml --agent idle --out out")
    assert reader.scores("out") == {"idle": [0, 1]}


@covers("runs.md", commands="paddock regrade")
def test_the_life_of_a_run(reader, commands):
    said = reader.run("cp -r configs/examples/job/. .", commands).stdout
    assert "3 of 3 tasks are valid" in said and "night: finished" in said
    assert reader.scores("night") == reader.scores("night2")
    assert reader.scores("night")["keywords"] == [0, 0, 1, 1, 1, 1]


def test_the_local_examples_are_valid(reader):
    said = reader.run("paddock validate configs/examples/local --epochs 1").stdout
    assert "3 of 3 tasks are valid" in said


@covers("agents.md", job="bundle:")
def test_a_bundle(reader, model, job):
    reader.write_yaml("job.yaml", job, tasks="tasks", models={"big": model.model()})
    reader.run("paddock run job.yaml --out out")
    assert reader.scores("out") == {"mine": [1]}


@covers("models.md", job="bundle:", call="curl")
def test_a_call_through_the_gateway(reader, model, job, call):
    model.script = ["Hello to you."]
    reader.write({"job.yaml": job, "dist/main": f"#!/bin/sh\n{call.text}"})
    reader.run("paddock run job.yaml --out out")
    reply = json.loads(read_trial(reader.folder / "out").text("agent.stdout"))
    assert reply["choices"][0]["message"]["content"] == "Hello to you."


@covers("budgets.md", job="budget:")
@covers("trajectories.md", command="jq", step='"step_id"')
def test_a_budget_and_a_trajectory(reader, model, job, command, step):
    agents = [{"name": "loop", "use": "react", "model": "big"}]
    reader.write_yaml("job.yaml", job, tasks="tasks", agents=agents)
    assert reader.run("paddock run job.yaml --out out >&2", command).stdout == f"{FIX}\n"
    trial = read_trial(reader.folder / "out")
    assert trial.result["usage"]["usd"] > 0

    trajectory = read_trajectory(trial / "trajectory.json")
    assert trajectory["steps"][step.data["step_id"] - 1].keys() == step.data.keys()
    schema = closed(read_schema("trajectory.schema.json").contents)
    jsonschema.validate(trajectory | {"steps": [json.loads(step.text)]}, schema)


@covers("react.md", job="use: react")
def test_the_built_in_agent(reader, model, job):
    reader.write({"job.yaml": job})
    reader.run("paddock run job.yaml --out out")
    assert reader.scores("out") == {"loop": [1]}
    assert {request.endpoint for request in model.requests} == {"messages"}


@covers("output.md", tree="OUT/summary.json")
def test_the_output_folder(reader, model, monty, tree):
    """One trial that has it all: an agent with a model, in Monty, whose first attempt fails."""
    model.script = lambda request: Reply(status=503) if request.number == 0 else "Done."
    more = {"diff": {"references": {"gold": "./repo"}}, "artifacts": ["dates.py"], "setup": "ls"}
    reader.write_yaml("task.yaml", TASK, more, sandbox={"backend": "monty"})
    agents, models = [{"use": "react", "model": "m"}], {"m": model.model(patience="1ms")}
    reader.write_yaml("job.yaml", tasks="task.yaml", agents=agents, models=models)
    reader.run("paddock run job.yaml --out OUT; paddock report OUT")

    names = re.findall(r"^(OUT/| +)([^/\s]+)", tree.text, re.M)
    out = reader.folder / "OUT"
    assert {n for at, n in names if at == "OUT/"} == {path.name for path in out.iterdir()}
    trial = read_trial(out).folder
    assert {n for at, n in names if at != "OUT/"} == {path.name for path in trial.iterdir()}


@covers("monty.md", task="backend: monty", calls="Path.read_text")
def test_monty(reader, monty, task, calls):
    reader.write({"docs/intro.md": 49 * "." + "\n"})
    trial = run_task(reader, task)
    assert trial.result["score"] == 1

    shutil.rmtree(reader.folder / "out")
    source = """from pathlib import Path
intro = Path("/docs/intro.md")
for call in (lambda: intro.read_text(), lambda: Path("absent").stat(), lambda: intro.unlink()):
    try:
        call()
    except OSError:
        pass
"""
    trial = run_task(reader, task, agent={"run": source})
    assert read_os_calls(trial / "os-calls.jsonl") == list(map(json.loads, calls.text.splitlines()))


@covers("diffs.md", task="node_modules", apply="git apply")
def test_a_patch_applies_and_leaves_out_what_is_ignored(reader, task, apply):
    agent = {"name": "mine", "run": f"{FIX}; mkdir -p a/node_modules; touch a/node_modules/b c.tmp"}
    reader.write_yaml("iso-week.yaml", TASK, task)
    reader.write_yaml("job.yaml", tasks="iso-week.yaml", agents=[agent])
    reader.run("paddock run job.yaml --out out; cd repo", COMMIT, apply)
    assert (reader.folder / "repo/dates.py").read_text() == FIXED
    assert reader.run("git -C repo status --short").stdout == " M dates.py\n"


@covers("diffs.md", changes='"left_out"')
def test_changes(reader, changes):
    reader.run("seq 100 >repo/b.c")
    work = "mkdir src tmp; mv b.c src; echo 101 >>src/b.c; seq 1000 >core"
    trial = run_task(reader, TASK, agent={"run": work}, diff={"max_file": "1KiB"})
    check_schema("changes", changes.data)
    assert trial.text("changes.json") == changes.text


@covers("diffs.md", task="references:", command="paddock diff")
@covers("git.md", clone="git:https")
def test_references_and_clones(reader, task, command, clone):
    reader.run("cp -r repo app; cd app", COMMIT, "git tag v1.2; git tag v2")
    reader.stand_ins["https://git.example/app.git"] = str(reader.folder / "app")
    reader.run("cp -r repo solution; cd solution", FIX)
    trial = run_task(reader, task, clone, agent={"run": f"{FIX}; git describe --tags --match v1.2"})
    assert trial.text("agent.stdout") == "v1.2\n"
    assert trial.text("references/gold.patch") == ""
    assert trial.text("references/upstream.patch").endswith(f"+{FIXED}")

    reader.run("mkdir repo/build; touch repo/build/out", command)
    patch = (reader.folder / "change.patch").read_text()
    assert f"-{FIXED}" in patch and "build" not in patch


@covers("scoring.md", error="does not apply")
def test_a_patch_that_does_not_apply(reader, error):
    name = "tests/test_dates.py"
    reader.run(f"seq 40 >repo/{name}")
    first = "@@ -1,9 +1,9 @@\n-1\n+one\n" + "".join(f" {n}\n" for n in range(2, 10))
    second = "@@ -28,3 +28,3 @@\n 28\n-not 29\n+other\n 30\n"
    reader.write({"tests.patch": f"--- a/{name}\n+++ b/{name}\n{first}{second}"})
    reader.write_yaml("task.yaml", TASK, test={"run": "true", "patch": "tests.patch"})
    reader.run("paddock run task.yaml --agent idle --out out", expect=1)
    message = read_trial(reader.folder / "out").result["error"]["message"]
    assert message.replace(str(reader.folder), "/tasks/iso").startswith(error.text.strip())


@covers("network.md", phases="example.net", status="HTTP/1.1 403", denials='"denials"')
def test_denials(reader, phases, status, denials):
    ask = "for n in 1 2 3; do curl -si https://example.org | head -1; done"
    trial = run_task(reader, phases, agent={"run": ask})
    assert trial.text("agent.stdout").splitlines() == 3 * status.text.splitlines()
    assert {"denials": trial.result["denials"]} == json.loads(f"{{{denials.text}}}")


@covers("network.md", task="mirror.corp")
def test_a_private_mirror(reader, task):
    reader.write({"task.yaml": task})
    (loaded,) = json.loads(reader.run("paddock check task.yaml --print --json").stdout)["tasks"]
    assert sorted(loaded["sandbox"]["network"]["agent"]) == sorted(task.data["sandbox"]["network"])


def shape(lines: list[str]) -> list[list[str]]:
    """The fields of a panel, whatever their figures."""
    plain = (re.sub(r"\[[= ]+\]", "BAR", line.strip()) for line in lines)
    return [re.split(" {2,}", re.sub(r"(\d[\d.]*[hms]?)+", "N", line)) for line in plain]


@covers("cli.md", panel="so far")
def test_the_panel(paddock, witness, tmp_path, panel):
    keys = witness.task()
    agents = [{"name": name} | keys["agent"] for name in ("mine", "other")]
    write_task(tmp_path / "bad.yaml", setup="false")
    for task in ("iso-week", "slugify"):
        write_task(tmp_path / f"{task}.yaml", keys)
    write_task(tmp_path / "job.yaml", tasks="*.yaml", agents=agents, epochs=2)
    stuck = {("test", "iso-week", "mine", 2), ("agent", "slugify", "other", 1)}
    witness.hold = lambda event: (event.kind, *event.trial) in stuck

    shown = shape(panel.text.splitlines())
    shown[0].remove("N retry")  # this run has none
    shown[2].append("N errors")  # and a task that fails, fails for both agents
    with contextlib.closing(Terminal()) as terminal:
        terminal.start(paddock, "run", "job.yaml", "-j", 3, "--out", "out")
        terminal.wait_for(lambda: sorted(shape(terminal.panel)) == sorted(shown))
        witness.release()
        assert terminal.wait_for_exit() == 1


@covers("viewer.md", links="#/runs/1/")
def test_links_into_the_viewer(paddock, new_tab, tmp_path, links):
    from playwright.sync_api import expect  # only here, since it is slow to import

    write_files(tmp_path, {"repo/src/parser.c": "".join(f"{n}\n" for n in range(1, 60))})
    write_task(tmp_path / "iso.yaml", repo="./repo", test="grep -q right src/parser.c")
    for word in ("wrong", "right"):
        agents = [{"name": "mine", "run": f"sed -i 40c{word} src/parser.c"}]
        job = write_task(tmp_path / "job.yaml", tasks="iso.yaml", agents=agents)
        paddock("run", job, "--out", word)
    grid, trial, comparison = links.text.split()
    with viewing(paddock, "wrong", "right") as view:
        tab = new_tab(view.url)
        expect(tab.open(grid).get_by_label("Changed path")).to_have_value("src/parser.c")
        expect(tab.page.locator("tbody th")).to_have_text(["iso"])
        expect(tab.go(trial).locator(".linked code")).to_have_text("wrong")
        expect(tab.go(comparison).locator(".tiles")).to_contain_text("Paired tasks1")
        tab.page.goto("about:blank")  # or it would miss the server
