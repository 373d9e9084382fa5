"""./dev, on a copy of the checkout and a PATH of stand-ins, so that nothing is ever installed."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import ROOT, write_files

BASICS = "awk bash basename cat chmod cmp cp date env find ln mkdir mktemp mv nproc readlink rm sh"
BASICS += " nice sed sha256sum sort"
LOG = 'echo "$(basename "$0") $*" >>"$HOST/log"\n'

# Each stands in for a program. Libraries are "installed" when $HOST/have holds a file of that name.
STAND_INS = {
    "id": 'echo "$HOST_UID"',
    "sudo": LOG + 'exec "$@"',
    "apt-get": LOG + '[ "$1" = update ] || exit "${APT_EXIT:-0}"',
    "apt-cache": 'cat "$HOST/have/apt-$2"',
    "pkg-config": '[ -e "$HOST/have/$2" ]',
    "cc": 'name=${1#*=}; [ -e "$HOST/have/$name" ] && echo "/lib/$name" || echo "$name"',
    "cmake": LOG
    + '[ "$1" = --build ] || exit 0\n[ "$FAILING" != build ] || exit 1\n'
    + 'mkdir -p build/release; cp "$HOST/program" build/release/paddock',
    # With no folder in $4, the copies would land in the real /bin.
    "python3": 'case $* in *venv*) case $4 in "$HOST"/*) ;; *) exit 1;; esac\n'
    + 'mkdir -p "$4/bin"; cp "$HOST/python" "$4/bin/python"\n'
    + 'cp "$HOST/package" "$4/bin/python3"\n'
    + 'cp "$HOST/ruff" "$HOST/mypy" "$4/bin";; esac',
    "ldd": "exit 1",
    "micromamba": LOG
    + '[ "$FAILING" != micromamba ] || exit 1\ncase $5 in "$HOST"/*) mkdir -p "$5";; esac',
}
PACKAGE = ("pyproject.toml", "api/python/paddock/__init__.py", "sandbox/backends/monty/bridge.py")
CHECKERS = ("clang-format", "shellcheck", "ctest")
IDLE = "bwrap busybox clang-tidy docker docker-registry dpkg dpkg-source git htpasswd ninja"
IDLE += " curl esbuild jq openssl patch"
IDLE += " debootstrap lintian man zsh"
IDLE += " containerd ip nft socat"
IDLE += " newuidmap podman"
IDLE += " chromium tsc"
LIBRARIES = (
    "cmocka expat jansson libarchive.a libc.a libcrypto libcurl libgit2 sqlite3 yaml-0.1 libz.a"
    " libdeflate libmicrohttpd diff highlight.js"
)


def script(path: Path, body: str):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)


def checker(name: str) -> str:
    return f'echo "{name} $*" >>"$HOST/log"; [ "$FAILING" != "{name}" ]'


class Host:
    """A make-believe Debian machine that has everything, until a test takes something away."""

    def __init__(self, folder: Path):
        self.folder, self.checkout = folder, folder / "my checkout"
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        shutil.copy(ROOT / "dev", self.checkout)
        write_files(self.checkout, {"tests/requirements.txt": "pytest==1\n", "base/a b.c": ""})
        write_files(self.checkout, dict.fromkeys(PACKAGE, ""))
        write_files(folder, {"log": ""} | {f"have/{name}": "" for name in LIBRARIES.split()})
        programs = STAND_INS | dict.fromkeys(IDLE.split(), "")
        for name, body in (programs | {name: checker(name) for name in CHECKERS}).items():
            script(folder / "bin" / name, body)
        for name in BASICS.split():
            (folder / "bin" / name).symlink_to(shutil.which(name))
        script(folder / "program", "echo built")
        for name in ("ruff", "mypy", "package"):
            script(folder / name, checker(name))
        roles = "case $* in *tidy.py*) role=clang-tidy;; *pytest*) role=pytest;; *) role=pip;; esac"
        script(folder / "python", f"{roles}\n{checker('$role')}")

    def lacks(self, *names: str):
        for name in names:
            kind = "have" if name in LIBRARIES.split() else "bin"
            (self.folder / kind / name).unlink()

    def dev(self, *args: str, uid=0, expect=0, **env: str) -> str:
        """Runs it from another folder, and returns its stderr."""
        env |= {"PATH": f"{self.folder}/bin", "HOST": str(self.folder), "HOST_UID": str(uid)}
        env["PADDOCK_NODE_MODULES"] = str(self.folder / "have")
        argv = [self.checkout / "dev", *args]
        done = subprocess.run(argv, cwd="/", env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == expect, done.stderr
        return done.stderr

    def calls(self, name: str) -> list[str]:
        lines = (self.folder / "log").read_text().splitlines()
        return [line.removeprefix(f"{name} ") for line in lines if line.startswith(f"{name} ")]

    def installed(self) -> set[str]:
        installs = [call.split()[1:] for call in self.calls("apt-get") if "install" in call.split()]
        return {word for words in installs for word in words if not word.startswith("-")}


@pytest.fixture
def host(tmp_path) -> Host:
    return Host(tmp_path)


def test_build_installs_nothing_when_all_is_there(host):
    host.dev("build", uid=1000)
    assert host.calls("apt-get") == host.calls("sudo") == []
    assert subprocess.check_output([host.checkout / "build/paddock"]) == b"built\n"
    assert str((host.checkout / "build/paddock-import").readlink()) == "python/bin/paddock-import"


def test_root_installs_only_what_the_command_lacks(host):
    host.lacks("bwrap", "libgit2", "libarchive.a", "clang-tidy", "cmocka", "docker-registry")
    said = host.dev("build")
    assert host.installed() == {"bubblewrap", "libarchive-dev", "libgit2-dev"}
    assert "installing: libarchive-dev libgit2-dev bubblewrap" in said
    assert host.calls("sudo") == []


def test_build_installs_what_the_viewer_is_made_of(host):
    host.lacks("esbuild", "diff", "highlight.js")
    host.dev("build")
    assert host.installed() == {"esbuild", "node-diff", "node-highlight.js"}


def test_test_installs_its_own_tools(host):
    host.lacks("cmocka", "htpasswd", "docker-registry")
    host.dev("test")
    assert host.installed() == {"libcmocka-dev", "apache2-utils", "docker-registry"}


def test_a_busybox_that_is_not_static_does_not_count(host):
    script(host.folder / "bin/ldd", "echo libc.so.6")
    host.dev("test")
    assert host.installed() == {"busybox-static"}


def test_a_user_installs_through_sudo(host):
    host.lacks("ninja")
    assert "installing through sudo: ninja-build" in host.dev("build", uid=1000)
    assert host.installed() == {"ninja-build"}
    assert len(host.calls("sudo")) == len(host.calls("apt-get")) == 2


def test_a_user_with_no_sudo_learns_what_to_ask_for(host):
    host.lacks("ninja", "sudo")
    said = host.dev("build", uid=1000, expect=1)
    assert "ask an administrator to run: apt-get install ninja-build" in said
    assert host.calls("apt-get") == host.calls("cmake") == []


def test_another_distribution_gets_the_list(host):
    host.lacks("apt-get", "dpkg", "bwrap", "yaml-0.1")
    assert "Debian packages: libyaml-dev bubblewrap" in host.dev("demo", expect=1)


def test_another_distribution_with_everything_builds(host):
    host.lacks("apt-get", "apt-cache", "dpkg")
    assert "built" in host.dev("build")


def test_a_failed_install_stops_it(host):
    host.lacks("ninja")
    assert "could not install" in host.dev("build", expect=1, APT_EXIT="100")
    assert host.calls("cmake") == []


def test_an_engine_with_no_client_is_never_replaced(host):
    host.lacks("docker")
    script(host.folder / "bin/dockerd", "exit 1")
    write_files(host.folder, {"have/apt-docker-cli": ""})
    host.dev("test", DOCKER_HOST=f"unix://{host.folder}/socket")
    assert host.installed() == {"docker-cli"}


def test_python_tools_are_installed_again_only_when_their_list_changes(host):
    host.dev("lint")
    host.dev("lint")
    assert len(host.calls("pip")) == 1
    write_files(host.checkout, {"tests/requirements.txt": "pytest==2\n"})
    host.dev("lint")
    assert len(host.calls("pip")) == 2


def test_the_python_package_is_installed_again_only_when_it_changes(host):
    assert "monty back end and paddock-import will work" in host.dev("build", FAILING="package")
    host.dev("build")
    host.dev("build")
    assert len(host.calls("package")) == 2
    for name in PACKAGE:
        (host.checkout / name).write_text(name)
        host.dev("build")
    assert len(host.calls("package")) == 2 + len(PACKAGE)


def test_a_linked_folder_of_tools_is_replaced_and_not_emptied(host):
    write_files(host.folder, {"shared/requirements.txt": "pytest==0\n"})
    (host.checkout / "build").mkdir()
    (host.checkout / "build/venv").symlink_to(host.folder / "shared")
    host.dev("lint")
    assert [path.read_text() for path in (host.folder / "shared").iterdir()] == ["pytest==0\n"]


def test_types_are_checked_in_all_python_but_the_tests(host):
    names = ("configs/agents/a/main.py", "configs/agents/a/bundle/main.py", "tests/e2e/test_a.py")
    write_files(host.checkout, dict.fromkeys(names, ""))
    host.dev("lint")
    checked = sorted(call.split()[-1] for call in host.calls("mypy"))
    ours = ["configs/agents/a/main.py", "scripts/tidy.py", *PACKAGE[1:]]
    assert checked == sorted(f"./{name}".removesuffix("/__init__.py") for name in ours)


def test_the_page_is_linted_and_under_ci_its_linter_must_be_there(host):
    write_files(host.checkout, {"api/web/page/main.js": ""})
    script(host.folder / "bin/tsc", checker("tsc"))
    assert host.dev("lint", expect=1).endswith("failed: biome\n")  # micromamba left no program
    script(host.checkout / "build/biome/bin/biome", checker("biome"))
    for part in ("biome", "tsc"):
        assert host.dev("lint", expect=1, FAILING=part).endswith(f"failed: {part}\n")
    assert len(host.calls("micromamba")) == 1

    shutil.rmtree(host.checkout / "build/biome")
    host.lacks("micromamba")
    assert "put micromamba on your PATH" in host.dev("lint")
    host.dev("lint", expect=1, CI="true")


@pytest.mark.parametrize("part", [*CHECKERS, "clang-tidy", "ruff", "mypy", "build", "pytest"])
def test_any_failing_part_fails_the_run(host, part):
    assert host.dev("test", expect=1, FAILING=part).endswith(f"failed: {part}\n")
    assert len(host.calls("pytest")) == (0 if part == "build" else 2)


def test_all_adds_the_heavy_tests(host):
    host.dev("test")
    host.dev("test", "--all")
    chosen = [call.removeprefix("-m pytest -m ").split(" -n ")[0] for call in host.calls("pytest")]
    assert chosen[:2] == ["alone and not heavy", "not alone and not clustered and not heavy"]
    assert chosen[2:5] == ["alone", "not alone and not clustered", "clustered and not alone"]
    assert chosen[5:] == ["served and not heavy and not alone"]


def test_only_all_installs_podman(host):
    host.lacks("podman")
    host.dev("test")
    assert host.calls("apt-get") == []
    host.dev("test", "--all")
    assert "install -y -qq --no-remove --no-install-recommends podman" in host.calls("apt-get")


def test_a_failure_under_thread_sanitizer_fails_the_run(host):
    python = (host.folder / "python").read_text()
    script(
        host.folder / "python", f'[ "${{PADDOCK_BIN-}}" != build/tsan/paddock ] || exit 1\n{python}'
    )
    assert host.dev("test", "--all", expect=1).endswith("failed: tsan\n")
    assert "--build --preset tsan" in host.calls("cmake")


def test_all_fetches_the_oldest_bubblewrap_until_it_has_one(host):
    offers = [f"bubblewrap | {version} | mirror main Packages\n" for version in ("0.11", "0.8")]
    write_files(host.folder, {"have/apt-bubblewrap": "".join(offers)})
    assert "could not fetch it" in host.dev("test", "--all", APT_EXIT="100")
    host.dev("test", "--all")
    write_files(host.checkout, {"build/old-bubblewrap/bubblewrap_0.8.deb": ""})
    host.dev("test", "--all")
    downloads = [call for call in host.calls("apt-get") if call.startswith("download")]
    assert downloads == ["download -qq bubblewrap=0.8"] * 2
    assert len(host.calls("pytest")) == 12


def test_only_the_heavy_tests_install_kubernetes_and_only_once(host):
    host.lacks("socat")
    host.dev("test")
    assert host.calls("micromamba") == [] and "socat" not in host.installed()
    assert "could not install them" in host.dev("test", "--all", FAILING="micromamba")
    host.dev("test", "--all")
    host.dev("test", "--all")
    assert len(host.calls("micromamba")) == 2
    assert "socat" in host.installed() and "containerd" not in host.installed()


def test_a_linked_kubernetes_of_another_version_is_replaced_and_not_emptied(host):
    write_files(host.folder, {"shared/pins": "etcd=0\n"})
    (host.checkout / "build").mkdir()
    (host.checkout / "build/kubernetes").symlink_to(host.folder / "shared")
    host.dev("bench")
    assert len(host.calls("micromamba")) == 1
    assert (host.folder / "shared/pins").read_text() == "etcd=0\n"


def test_with_no_micromamba_it_says_so_and_runs_the_rest(host):
    host.lacks("micromamba")
    assert "takes micromamba: put that program on your PATH" in host.dev("test", "--all")
    assert len(host.calls("pytest")) == 4


def test_a_failed_build_leaves_no_program(host):
    host.dev("build", expect=1, FAILING="build")
    assert not (host.checkout / "build/paddock").exists()


def test_fuzz_runs_each_target_and_fails_on_a_finding(host):
    write_files(host.checkout, {f"tests/fuzz/targets/{name}.c": "" for name in ("a", "b")})
    write_files(host.checkout, {"tests/fuzz/words/b.dict": ""})
    fuzzer = 'echo "fuzz $PADDOCK_FUZZ_TARGET $*" >>"$HOST/log"\n'
    script(host.checkout / "build/fuzz/fuzz", fuzzer + '[ "$FAILING" != "$PADDOCK_FUZZ_TARGET" ]')
    assert "failed: a" in host.dev("fuzz", expect=1, FAILING="a")
    host.dev("fuzz", "--seconds", "5", "b")
    runs = [call.split() for call in host.calls("fuzz")]
    assert [(run[0], run[1], "-dict=tests/fuzz/words/b.dict" in run) for run in runs] == [
        ("a", "-max_total_time=60", False),
        ("b", "-max_total_time=60", True),
        ("b", "-max_total_time=5", True),
    ]
    assert runs[2][-2:] == ["build/fuzz/corpus/b", "tests/fuzz/corpus/b"]


@pytest.mark.parametrize(
    "args",
    [[], ["biuld"], ["test", "--al"], ["build", "now"], ["fuzz", "x"], ["fuzz", "--seconds", "0"]],
)
def test_bad_arguments_get_the_usage(host, args):
    assert "usage: ./dev" in host.dev(*args, expect=2)
    assert host.calls("cmake") == []
