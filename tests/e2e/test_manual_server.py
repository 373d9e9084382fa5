"""The manual's examples of a server that need no image."""

import json
import re

import jsonschema
import pytest

from docker_servers import make_authority
from manual import Example, covers
from manual_reader import TASK, offline_reader
from runs import check_output, closed
from served_runs import reach

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("bubblewrap")]

EXAMPLE_SCORES = {"keywords": [0, 0, 1, 1, 1, 1], "oracle": [1] * 6, "idle": [0] * 6}


@pytest.fixture
def reader(paddock):
    with offline_reader(paddock) as ready:
        yield ready


def settings(reader, tenant: str) -> dict:
    shown = reader.run(f"paddock tenant show {tenant} --data data --json").stdout
    return json.loads(shown)["settings"]


@covers("README.md", commands="paddock serve")
def test_the_readmes_server(reader, commands):
    reader.run(commands)
    assert reader.scores("served") == EXAMPLE_SCORES


@covers("server.md", commands="paddock serve")
def test_a_first_server(reader, commands):
    audit = reader.run(commands, "paddock tenant audit --data data").stdout
    assert reader.scores("paddock-runs/*") == EXAMPLE_SCORES and "run.submit" in audit


@covers("tenants.md", commands="paddock tenant add")
@covers("quotas.md", quotas="paddock tenant set")
def test_a_tenant(reader, commands, quotas):
    reader.write({"key.txt": "hush\n"})
    said = reader.run(commands, quotas, "paddock tenant secret research --data data").stdout
    assert re.fullmatch(r"pd_\w+\n\S+ +MODEL_KEY\n", said)
    own = settings(reader, "research")
    assert (own["weight"], own["grants"]["images"]) == (3, ["python:3.*"])
    assert (own["quotas"]["cpus"], own["quotas"]["model_tokens"]) == (16, 500_000_000)


def test_the_settings_of_a_deployed_tenant(reader):
    """The rest of these two blocks is not run, so `kubectl` only passes on what it is to exec."""
    reader.install("kubectl", '[ "$1" = exec ] || exit 0\nshift 6\nexec "$@"')
    phrases = ("operate()", "operate tenant set")
    first, second = (Example("kubernetes-server.md", phrase).text for phrase in phrases)
    reader.run(first, "wait", second)
    own = settings(reader, "team-a")
    assert own["grants"]["registries"] == ["docker.io"]
    assert own["kubernetes"]["node_selector"] == {"pool": "evals"}


@covers("quotas.md", prices="prices:")
@covers("security.md", runtime="runsc")
def test_parts_of_the_config(reader, server, prices, runtime):
    server.start(prices.data | runtime.data, env=reader.env).tenant("a")
    assert "sandbox.runtime=runsc" in server.admin("show", "a").split()


@covers("server.md", config="tls:")
@covers("remote.md", commands="--detach")
def test_a_remote_run_over_tls(reader, server, config, commands):
    keys = make_authority(server.folder / "keys")
    (server.folder / "fullchain.pem").symlink_to(keys / "cert.pem")
    (server.folder / "key.pem").symlink_to(keys / "key.pem")
    token = (
        server.start(config.data, env=reader.env, listen=config.data["listen"]).tenant("a").token
    )
    reader.stand_ins = {"paddock.example": "127.0.0.1", "TOKEN=...": f"TOKEN={token}"}
    reader.env["PADDOCK_CA_FILE"] = keys / "ca.pem"
    reader.write_yaml("iso-week.yaml", TASK)
    reader.write_yaml("job.yaml", tasks="iso-week.yaml", agents=["oracle", "idle"])
    reader.run(commands)
    assert reader.scores("first") == reader.scores("night") == {"oracle": [1], "idle": [0]}


@covers("api.md", commands="api()", run='"progress"')
@covers("server.md", problem='"detail"')
def test_runs_over_http(reader, server, commands, run, problem):
    client = server.start(env=reader.env).tenant("a")
    reader.env |= client.env
    reader.write_yaml("task.yaml", test="test -e new", solution={"run": "touch new"})
    assert "\nevent: end\n" in reader.run(commands).stdout
    check_output(reader.folder / "night")
    assert reader.scores("night") == EXAMPLE_SCORES
    path = f"/v1/runs/{client.get('/v1/runs').json['items'][-1]['id']}"
    reach(client, path, "finished")
    assert client.get(path).json["progress"]["agents"][0]["score_sum"] == 1

    schemas = closed(server.anonymous.get("/openapi.json").json["components"])
    schema = {"$ref": "#/components/schemas/Run", "components": schemas}
    jsonschema.validate(json.loads(run.text), schema)
    assert client.get("/v1/runs?limit=1001", expect=400).json == problem.data
