"""Data folders of each released format still open. stored/make_data.py says what they hold."""

import json
from pathlib import Path

import pytest

from served_runs import reach
from serving import Client
from stored_folders import archives, check_each_format_is_kept, tables, unpack
from support import read_results


@pytest.fixture(params=archives("data"), ids=lambda path: path.name)
def token(request, server) -> str:
    """That of `lab`, once the folder is the server's."""
    unpack(request.param, server.folder)
    return (server.folder / "token").read_text()


@pytest.fixture
def new_database(paddock, tmp_path) -> Path:
    paddock("tenant", "add", "a", "--data", "new")
    return tmp_path / "new/server.db"


def test_each_format_up_to_ours_is_kept(new_database, tmp_path):
    check_each_format_is_kept("data", new_database, "data/server.db", tmp_path)


def test_its_operator_reads_it(server, token, new_database):
    def listed(*args: str) -> list[dict]:
        return json.loads(server.admin(*args, "--json"))

    assert [tenant["name"] for tenant in listed("list")] == ["lab"]
    settings = {"grants.local=true", "weight=2", "quotas.memory=4GiB", "grants.hosts=llm.example"}
    assert settings <= set(server.admin("show", "lab").splitlines())
    assert [secret["name"] for secret in listed("secret", "lab")] == ["WORD"]
    assert sum(month["trials"] for month in listed("usage", "lab")[0]["months"]) == 1
    [only] = listed("token", "lab", "--list")
    audit = [json.loads(line) for line in server.admin("audit", "lab", "--json").splitlines()]
    submitters = [entry["actor"] for entry in audit if entry["action"] == "run.submit"]
    assert submitters == [f"token:{only['id']}"] * 2
    assert tables(server.data / "server.db") == tables(new_database), (
        "a format changed with no step"
    )


def test_a_server_carries_on_from_it(server, token, paddock, bubblewrap, tmp_path):
    """A trial scores 1 only if it was given the stored secret."""
    server.start()
    lab = Client(server, token)
    scores = []
    for run in lab.get("/v1/runs").json["items"]:
        reach(lab, f"/v1/runs/{run['id']}", "finished")
        fetch = ("fetch", run["id"], "--server", server.url, "--out", run["id"])
        paddock(*fetch, env={"PADDOCK_TOKEN": token})
        scores.append([result["score"] for result in read_results(tmp_path / run["id"])])
    assert scores == [[1, 1], [1]]
    usage = lab.get("/v1/usage").json
    assert (usage["weight"], sum(month["trials"] for month in usage["months"])) == (2, 3)

    server.admin("token", "lab", "--rotate")
    lab.get("/v1/usage", expect=401)
