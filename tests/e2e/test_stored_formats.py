"""Output folders of each released format still open. stored/make.py says what they hold."""

import csv
import hashlib
import io
import json
from pathlib import Path

import pytest

from runs import check_output, check_schema, files_of
from stored_folders import STORED, archives, check_each_format_is_kept, format_of, tables, unpack
from support import read_results, read_trial, write_task
from viewing import Page, viewing

STORE = ".paddock/store.db"
SCORES = {
    (task, agent): None if task == "broken" else int(agent != "idle")
    for task in ("broken", "say-one", "say-two")
    for agent in ("solver", "idle", "oracle")
}


@pytest.fixture(params=archives("format"), ids=lambda path: path.name)
def project(request, tmp_path) -> Path:
    unpack(request.param, tmp_path)
    return tmp_path / "project"


@pytest.fixture
def new_store(paddock, bubblewrap, tmp_path) -> Path:
    paddock("run", write_task(tmp_path / "new"), "--agent", "idle", "--out", "new/out")
    return tmp_path / "new/out" / STORE


def scores(out: Path) -> dict:
    return {(result["task"], result["agent"]): result["score"] for result in read_results(out)}


def test_no_stored_folder_is_edited_or_dropped():
    """A folder that is made again is one of today's, and shows nothing. Lines are only added."""
    kept = {
        name: digest
        for digest, name in map(str.split, (STORED / "SHA256SUMS").read_text().splitlines())
    }
    assert kept.keys() >= {"format-1.tar.gz", "data-1.tar.gz"}
    assert kept == {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in archives("*")
    }


def test_each_format_up_to_ours_is_kept(new_store, tmp_path):
    check_each_format_is_kept("format", new_store, f"project/out/{STORE}", tmp_path)


def test_it_is_read_and_not_changed(paddock, project):
    out = project / "out"
    before = files_of(out), format_of(out / STORE)
    status = json.loads(paddock("status", out, "--json").stdout)
    check_schema("status", status)
    counts = [status["trials"][key] for key in ("planned", "finished", "errors", "passed")]
    assert (status["state"], counts) == ("stopped", [9, 6, 3, 2])

    table = paddock("export", out, "--as", "csv").stdout
    statuses = sorted(row["status"] for row in csv.DictReader(io.StringIO(table)))
    assert statuses == ["completed"] * 3 + ["not_run"] * 3 + ["setup_error"] * 3
    assert paddock("export", out, "--as", "junit").stdout.count("<testcase ") == 9
    predictions = paddock("export", out, "--as", "swebench", "--agent", "solver").stdout
    patch = read_trial(out, "say-one", "solver").patch
    assert b"+one" in patch
    assert patch.decode() in [json.loads(x)["model_patch"] for x in predictions.splitlines()]

    compared = paddock("compare", out, "--agents", "idle,solver").stdout
    assert "over 1 paired task: +1.000" in compared
    assert (files_of(out), format_of(out / STORE)) == before


def test_it_is_viewed_and_reported(paddock, project):
    patch = read_trial(project / "out", "say-one", "solver").patch
    with viewing(paddock, project / "out") as view:
        run = view.get("ui/runs/1").json
        trial = {"task": "say-one", "agent": "solver", "epoch": 1}
        assert view.get("ui/runs/1/file", **trial, key="diff.patch").body == patch
    assert len(run["grid"]["trials"]) == 9

    report = Page(paddock("report", project / "out", "--out", "-").stdout.encode())
    assert report.block("run-1")[0]["grid"] == run["grid"]
    files = (report.files(name) for name in report.blocks if name.startswith("trial-"))
    assert patch in [each["diff.patch"][1] for each in files if "diff.patch" in each]


def test_it_is_resumed(paddock, project, new_store):
    ended = files_of(project / "out/trials/say-one")
    paddock("run", "job.yaml", "--out", "out", cwd=project, expect=1)
    assert scores(project / "out") == SCORES
    assert files_of(project / "out/trials/say-one") == ended
    assert read_trial(project / "out", "say-two", "solver").result["attempts"] == 1
    assert tables(project / "out" / STORE) == tables(new_store), "a format changed with no step"


def test_it_is_regraded(paddock, bubblewrap, project):
    paddock("regrade", "out", "--task", "say-one", "--out", "new", cwd=project)
    check_output(project / "new")
    assert scores(project / "new").items() <= SCORES.items()
    assert len(scores(project / "new")) == 3


def test_a_trials_tree_is_opened(paddock, bubblewrap, project):
    shown = paddock("shell", "out/trials/say-one/solver/1", "-c", "ls; cat answer", cwd=project)
    assert shown.stdout == "answer\none\n"
