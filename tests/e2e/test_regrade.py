"""`paddock regrade`, and trial: locations: both start from the trees that a run has stored."""

import json
import shutil

import pytest

from leftovers import remove_cache
from runs import check_output, files_of, run_one
from support import read_results, read_trial, write_files, write_task

# Its output differs each time, so an agent that ran again would show.
EDIT = "echo new >a; rm gone; mv old moved; chmod +x moved; ln -s a link; mktemp -u"
SEES_ALL = "grep -x new a && test ! -e gone -a ! -e old -a -x moved -a -L link && grep kept moved"


def scores(out):
    return {(r["task"], r["agent"]): r["score"] for r in read_results(out)}


@pytest.fixture
def project(paddock, bubblewrap, tmp_path):
    """Writes task.yaml with these keys, over a repository of three files."""
    write_files(tmp_path / "repo", {"a": "old\n", "gone": "x\n", "old": "kept\n"})

    def write(*parts, name="task.yaml", **keys):
        base = {"id": "t", "repo": "repo", "agent": {"run": EDIT}, "test": "false"}
        return write_task(tmp_path / name, base, *parts, **keys)

    return write


def test_a_mended_test_scores_the_same_changes(paddock, backend, project, tmp_path):
    paddock("run", project(backend.task), "--agent", EDIT, "--agent", "idle", "--out", "old")
    before = files_of(tmp_path / "old")
    task = project(backend.task, test=SEES_ALL)
    paddock("regrade", "old", task, "--out", "new")

    check_output(tmp_path / "new")
    assert scores(tmp_path / "old") == {("t", "agent"): 0, ("t", "idle"): 0}
    assert scores(tmp_path / "new") == {("t", "agent"): 1, ("t", "idle"): 0}
    assert files_of(tmp_path / "old") == before
    old, new = (read_trial(tmp_path / out, agent="agent") for out in ("old", "new"))
    for name in ("diff.patch", "changes.json", "agent.stdout"):
        assert new.text(name) == old.text(name) != ""
    for key in ("status", "exit_code", "diff", "attempts", "started", "prepared", "image_id"):
        assert new.result[key] == old.result[key]

    done = files_of(tmp_path / "new/trials")
    paddock("regrade", "old", task, "--out", "new")
    assert files_of(tmp_path / "new/trials") == done


def test_a_moved_run_is_regraded_with_its_own_tasks_and_todays_hidden_files(
    paddock, project, tmp_path
):
    write_files(tmp_path, {"check.sh": "exit 1\n"})
    task = project(test={"run": "sh check.sh", "files": [{"from": "check.sh", "to": "check.sh"}]})
    paddock("run", task, "--out", "old")
    write_files(tmp_path, {"check.sh": SEES_ALL, "elsewhere/keep": ""})
    task.unlink()
    shutil.rmtree(tmp_path / "repo")
    shutil.move(tmp_path / "old", tmp_path / "elsewhere/moved")
    paddock("regrade", "elsewhere/moved", "--out", "new")
    shutil.rmtree(tmp_path / "elsewhere")
    paddock("regrade", "new", "--out", "newer")
    assert scores(tmp_path / "new") == scores(tmp_path / "newer") == {("t", "agent"): 1}


def test_a_lost_baseline_is_made_again_and_must_be_the_same(paddock, project, tmp_path):
    task = project(test=SEES_ALL)
    paddock("run", task, "--out", "old")
    remove_cache(paddock.cache)
    paddock("regrade", "old", "--out", "same")
    assert scores(tmp_path / "same") == {("t", "agent"): 1}

    remove_cache(paddock.cache)
    write_files(tmp_path / "repo", {"later": ""})
    paddock("regrade", "old", "--out", "other", expect=1)
    result = read_trial(tmp_path / "other").result
    assert (result["status"], result["score"]) == ("test_error", None)
    assert "the agent started from the tree" in result["error"]["message"]

    (tmp_path / "repo/later").unlink()
    paddock("regrade", "old", "--out", "other", "--retry-errors")
    assert scores(tmp_path / "other") == {("t", "agent"): 1}


def test_a_copy_that_lacks_its_objects_is_an_error_that_says_so(paddock, project, tmp_path):
    paddock("run", project(), "--out", "old")
    shutil.rmtree(tmp_path / "old/.paddock/objects")
    paddock("regrade", "old", "--out", "new", expect=1)
    result = read_trial(tmp_path / "new").result
    assert (result["status"], result["score"]) == ("test_error", None)
    assert ".paddock/objects lacks part of this tree" in result["error"]["message"]


def test_a_new_setup_is_used_but_the_prompt_stays_what_the_agent_saw(paddock, project, tmp_path):
    paddock("run", project(prompt="first"), "--out", "old")
    task = project(prompt="second", setup=["echo > ~/tool"], test="test -e ~/tool")
    paddock("regrade", "old", task, "--out", "new")
    assert scores(tmp_path / "new") == {("t", "agent"): 1}
    refused = paddock("run", task, "--out", "new", "--epochs", 2, expect=2)
    assert "task t has changed since new began: prompt\n" in refused.stderr


def test_another_network_for_the_test_keeps_the_state_that_the_agents_had(
    paddock, project, tmp_path
):
    paddock("run", project(), "--out", "old")
    write_files(tmp_path / "repo", {"later": ""})
    task = project(test=SEES_ALL, sandbox={"network": {"test": "open"}})
    paddock("regrade", "old", task, "--out", "new")
    assert scores(tmp_path / "new") == {("t", "agent"): 1}


def test_changed_files_are_named_and_taken_only_by_a_rebuild(paddock, project, tmp_path):
    write_files(tmp_path, {"grader": "exit 1\n"})
    task = project(files=[{"from": "grader", "to": "/opt2/grader"}], test="sh /opt2/grader")
    paddock("run", task, "--out", "old")
    write_files(tmp_path, {"grader": "exit 0\n"})
    assert "--rebuild takes the new ones" in paddock("regrade", "old", "--out", "kept").stderr
    paddock("regrade", "old", "--out", "rebuilt", "--rebuild")
    assert [*scores(tmp_path / "kept").values(), *scores(tmp_path / "rebuilt").values()] == [0, 1]
    for flags in (("--out", "kept", "--rebuild"), ("--out", "rebuilt")):
        assert "the same --task and --rebuild" in paddock("regrade", "old", *flags, expect=2).stderr


def test_a_regrade_does_not_pass_off_its_scores_as_those_of_newer_hidden_files(
    paddock, project, tmp_path
):
    write_files(tmp_path, {"check.sh": "exit 1\n"})
    task = project(test={"run": "sh check.sh", "files": [{"from": "check.sh", "to": "check.sh"}]})
    paddock("run", task, "--out", "old")
    write_files(tmp_path, {"check.sh": "exit 2\n"})
    for _ in range(2):
        paddock("regrade", "old", "--out", "new")
    write_files(tmp_path, {"check.sh": "exit 0\n"})
    said = paddock("regrade", "old", "--out", "new", expect=2).stderr
    assert "task t has changed since new began: the content of test.files" in said


def test_trials_with_no_tree_keep_their_results(paddock, project, tmp_path):
    broken = project(name="broken.yaml", id="broken", setup=["false"])
    paddock("run", project(), broken, "--out", "old", expect=1)
    done = paddock("regrade", "old", project(test="true"), "--out", "new", expect=1)
    assert "1 of the run's 2 tasks came from the files given" in done.stderr
    old, new = (read_trial(tmp_path / out, "broken") for out in ("old", "new"))
    assert files_of(new.folder) == files_of(old.folder)
    assert scores(tmp_path / "new") == {("t", "agent"): 1, ("broken", "agent"): None}
    paddock("regrade", "old", "--task", "t", "--out", "one")
    assert scores(tmp_path / "one") == {("t", "agent"): 0}


def test_what_cannot_be_regraded_is_refused(paddock, project, tmp_path):
    paddock("run", project(test={"run": "false", "in": "live"}), "--out", "live")
    paddock("run", project(), "--out", "taken")
    before = files_of(tmp_path / "taken")
    stranger = project(name="stranger.yaml", id="stranger")
    for args, words in [
        (["live", "--out", "new"], "task t has a live test"),
        (["repo", "--out", "new"], "repo holds no run"),
        (["taken", stranger, "--out", "new"], "taken has no task stranger"),
        (["taken", "--out", "taken"], "taken holds a run"),
        (["live", "task.yaml", "--out", "taken"], "taken holds a run"),
    ]:
        assert words in paddock("regrade", *args, expect=2).stderr
    assert not (tmp_path / "new").exists()
    assert files_of(tmp_path / "taken") == before

    done = paddock("regrade", "live", project(test=SEES_ALL), "--json")
    assert scores(tmp_path / json.loads(done.stdout)["out"]) == {("t", "agent"): 1}


def test_one_agent_goes_on_from_another(paddock, backend, project, tmp_path):
    paddock("run", project(backend.task, id="first/one"), "--out", "one")
    first = read_trial(tmp_path / "one")
    remove_cache(paddock.cache)
    second = run_one(
        paddock,
        backend.task,
        repo=["trial:one/trials/absent/agent/1", f"trial:{first.folder}"],
        agent={"run": f"{SEES_ALL} && echo more >> a"},
        diff={"references": {"before": f"trial:{first.folder}"}},
    )
    assert second.result["diff"]["old_tree"] == first.result["diff"]["new_tree"]
    assert b" new\n+more\n" in second.patch
    assert (second / "references/before.patch").read_bytes() == second.patch

    third = run_one(paddock, repo=f"trial:{second.folder}", agent={"run": "cat a"})
    assert third.text("agent.stdout") == "new\nmore\n"


def test_a_trial_with_no_tree_is_no_location(paddock, project, tmp_path):
    paddock("run", project(setup=["false"]), "--out", "one", expect=1)
    for folder, words in [
        ("one/trials/t/agent/1", "that trial has no tree"),
        ("one", "is not a trial's folder"),
    ]:
        trial = run_one(paddock, repo=[f"trial:{folder}", "repo"], agent={"run": ":"}, expect=1)
        assert trial.result["status"] == "setup_error"
        assert words in trial.result["error"]["message"]
