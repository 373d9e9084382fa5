"""The fixtures of the end-to-end tests. Plain helpers are in support.py."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import cluster as clusters
import docker_servers
import images
import paddock as package
import podman_service
from docker_proxy import Proxy
from leftovers import remove_cache, remove_tree
from model_server import ModelServer
from pods import Space
from serving import serving
from support import BUILD, PACKAGE_PYTHON, Program, unavailable
from witness import listening

# These start first, so that no worker is left with one at the end.
LONG_FILES = {"engine_programs", "harbor", "inspect", "install", "kills", "recipes"}
LONG_FILES |= {"kubernetes", "kubernetes_deployment", "kubernetes_faults", "manual_images"}


@dataclass(frozen=True)
class Backend:
    name: str
    task: dict  # the keys that put a task on this back end


@dataclass(frozen=True)
class Account:
    home: Path  # a new folder that it owns and can reach
    user: tuple[int, int] | None  # its uid and gid; None if they are ours


def pytest_configure():
    """Under nohup or in a script's background these are ignored, which the programs that tests
    signal would inherit. A handler is not inherited."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONG_FILES)
    for item in items:
        has_server = {"server_folder", "python_client"} & set(item.fixturenames)
        if has_server or getattr(item.module, "serving", None) is serving:
            item.add_marker("served")
        if {"cluster", "own_cluster", "podman"} & set(item.fixturenames):
            item.add_marker("clustered")


def require(*command: str):
    """Skips or fails the test unless the command works."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        unavailable(f"cannot run {command[0]}: {error}")
    if done.returncode != 0:
        unavailable(f"{command[0]} does not work here: {done.stderr.strip()}")


def built(path: Path) -> Path:
    if not path.is_file():
        pytest.fail(f"{path} is not built; run: cmake --build --preset test", pytrace=False)
    return path


@contextlib.contextmanager
def running(program: Program):
    try:
        yield program
    finally:
        try:
            program.finish()
        finally:
            remove_cache(program.cache)


@pytest.fixture(scope="session")
def docker() -> images.Images:
    """The engine is up and has the test images: `.image`, `.user`, `.bare`, and `.env`."""
    require("docker", "version")
    return images.build()


@pytest.fixture(scope="session")
def python_image(docker) -> str:
    """`docker.image` with the host's /usr/bin/python3, which a local sandbox has too."""
    return images.build_python()


@pytest.fixture(scope="module")
def own_engine(docker):
    """A Docker engine that a test may stop, with `docker.image` and `docker.user`."""
    with docker_servers.engine() as engine:
        engine.load(docker.image, docker.user)
        yield engine


@pytest.fixture
def proxy(own_engine, witness):
    """A way to `own_engine` that can fail, and on which the witness listens. See Proxy."""
    front = Proxy(own_engine.folder / "proxy.sock", own_engine.socket, witness.hear)
    yield front
    front.down()


@pytest.fixture(scope="session")
def podman():
    """A Podman of our own, with `.image`, `.user` and `.bare`. `.env` points Paddock at it."""
    with podman_service.service() as started:
        yield started


@pytest.fixture(scope="session")
def cluster(docker, tmp_path_factory):
    """A Kubernetes cluster with the test images, which all workers share. See Cluster."""
    if reason := clusters.obstacle():
        unavailable(reason)
    ours = tmp_path_factory.getbasetemp()
    with clusters.shared(ours.parent if "PYTEST_XDIST_WORKER" in os.environ else ours) as shared:
        yield shared


@pytest.fixture(scope="module")
def own_cluster(docker):
    """As `cluster`, but the module's own, so that a test may stop its API server."""
    if reason := clusters.obstacle():
        unavailable(reason)
    with clusters.started() as started:
        yield started


@pytest.fixture
def space(cluster, tmp_path_factory):
    """A namespace of `cluster` that enforces NetworkPolicy. No pod may be left in it. See Space."""
    made = Space(cluster, tmp_path_factory.mktemp("space"))
    yield made
    assert made.pods() == []


@pytest.fixture(scope="session")
def bubblewrap():
    """This host can make a local sandbox."""
    require("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true")


@pytest.fixture(scope="session")
def monty():
    """Our Python package is installed, and Monty with it."""
    require(str(PACKAGE_PYTHON), "-P", "-c", "import paddock._monty_bridge")


@pytest.fixture(scope="module")
def browser():
    """Chromium, driven by Playwright. See browser.py."""
    import browser as browsers  # only here, since Playwright is slow to import

    require(browsers.PROGRAM, "--version")
    with browsers.chromium() as started:
        yield started


@pytest.fixture
def new_tab(browser):
    """`new_tab(address)` gives a Tab, whose console must stay empty."""
    from browser import Tab

    with contextlib.ExitStack() as opened:
        yield lambda *args, **keys: opened.enter_context(
            contextlib.closing(Tab(browser, *args, **keys))
        )


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.heavy)])
def backend(request) -> Backend:
    if request.param == "docker":
        return Backend("docker", {"image": request.getfixturevalue("docker").image})
    request.getfixturevalue("bubblewrap")
    return Backend("local", {})


@pytest.fixture
def python_backend(backend, request) -> Backend:
    """As `backend`, with `images.PYTHON` in the sandbox."""
    if backend.name == "docker":
        return Backend("docker", {"image": request.getfixturevalue("python_image")})
    return backend


@pytest.fixture
def model_server():
    """`model_server(script)` starts a scripted model. See model_server.py."""
    with contextlib.ExitStack() as started:
        yield lambda *args, **keys: started.enter_context(
            contextlib.closing(ModelServer(*args, **keys))
        )


@pytest.fixture(scope="session")
def paddock_bin() -> Path:
    return built(Path(os.environ.get("PADDOCK_BIN") or BUILD / "paddock").absolute())


@pytest.fixture
def paddock(paddock_bin, tmp_path, tmp_path_factory):
    """`paddock(*args, cwd=tmp_path, env={}, expect=0)`: the finished process. See Program."""
    with running(Program(paddock_bin, tmp_path_factory.mktemp("home"), tmp_path)) as program:
        yield program


@pytest.fixture
def server_folder(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("server")


@pytest.fixture
def server(paddock_bin, server_folder):
    """A `paddock serve` with a data folder of its own, to `.start(config)`. See serving.py."""
    with serving(paddock_bin, server_folder) as started:
        yield started


@pytest.fixture
def package_env(paddock, monkeypatch):
    """The Python package, when imported here, runs the program as `paddock` does."""
    wanted = paddock.environment({"PADDOCK_BIN": paddock.path})
    for name in os.environ.keys() - wanted.keys():
        monkeypatch.delenv(name)
    for name, value in wanted.items():
        monkeypatch.setenv(name, value)
    yield
    paddock("--version")  # which looks for the sanitizers' reports


@pytest.fixture
def python_client(package_env, bubblewrap):
    """The Python package's Client, on a private server."""
    with package.Client() as started:
        yield started


@pytest.fixture
def witness():
    """Hears from agents and tests as they run, and can hold them. See Witness."""
    with listening() as listener:
        yield listener


@pytest.fixture
def unprivileged():
    """An account that is not root: `nobody` if the tests run as root, else our own."""
    # Not beneath tmp_path, which only its owner can enter.
    home = Path(tempfile.mkdtemp(prefix="paddock-user-"))
    user = None
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        user = (nobody.pw_uid, nobody.pw_gid)
        os.chown(home, *user)
    yield Account(home, user)
    remove_tree(home)


@pytest.fixture
def unprivileged_paddock(paddock_bin, unprivileged):
    """As `paddock`, run by that account. Put its input and output beneath its `.cwd`."""
    home = unprivileged.home
    copy = Path(shutil.copy(paddock_bin, home / "paddock"))
    copy.chmod(0o755)
    with running(Program(copy, home, home, unprivileged.user)) as program:
        yield program


@pytest.fixture
def run_engine_test(tmp_path, tmp_path_factory):
    """`run_engine_test(name, env)` runs a cmocka program of tests/engine, which must pass."""

    def run(name: str, env: dict | None = None) -> subprocess.CompletedProcess:
        program = Program(built(BUILD / "tests" / name), tmp_path_factory.mktemp("home"), tmp_path)
        with running(program):
            return program(env=env, stderr=subprocess.STDOUT)

    return run
