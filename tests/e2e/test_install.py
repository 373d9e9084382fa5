"""Paddock as a user gets it: cloned by URL, and then installed by CMake or from the .deb.

One optimised build serves all. It is made by a user who is not root, in a clone that is deleted
before any test runs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from bare_debian import debian_12
from leasing import Box
from leftovers import remove_tree
from serving import serving
from support import ROOT, Program, read_results, unavailable, write_files

pytestmark = pytest.mark.heavy

NOBODY = 65534
JOB_SCORES = [0] * 8 + [1] * 10  # of configs/examples/job
EXAMPLE = ROOT / "configs" / "examples" / "library"

# Programs are built against these, so the list may only grow.
PUBLIC = """
    pd_bytes_free pd_copy_dir pd_copy_dir_from_sandbox pd_copy_dir_in_sandbox
    pd_copy_dir_to_sandbox pd_copy_location_to_sandbox pd_diff_free pd_exec_result_free
    pd_file_exists_in_sandbox pd_get_diff_from_ref_dir pd_hostos_call pd_hostos_free
    pd_hostos_mount pd_hostos_new pd_os_reply_free pd_sandbox_create pd_sandbox_destroy
    pd_sandbox_exec pd_sandbox_read pd_sandbox_snapshot pd_sandbox_write pd_version
"""


def sh(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scores(out: Path) -> list:
    return sorted(result["score"] for result in read_results(out))


@dataclass
class User:
    """`nobody` if the tests run as root, else ourselves; with a new home and few variables."""

    home: Path
    demo_said: str = ""

    def __call__(self, script: str, cwd: Path | str = "/") -> str:
        env = {"PATH": f"{self.home}/.local/bin:{os.environ['PATH']}", "HOME": self.home}
        account = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        return sh("sh", "-ec", script, cwd=cwd, env=env, **account)


def publish(repository: Path):
    """Commits the checkout as it stands, with what is not yet committed, to a new repository."""
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@a.invalid", f"--git-dir={repository}"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": "/dev/null"}
    sh(*git, "init", "--bare", env=env)
    sh(*git, "--work-tree=.", "add", "--all", "--", ".", cwd=ROOT, env=env)
    sh(*git, "--work-tree=.", "commit", "--message=The checkout", cwd=ROOT, env=env)


@pytest.fixture(scope="module")
def user(bubblewrap):
    # Not beneath tmp_path, which only its owner can enter.
    user = User(Path(tempfile.mkdtemp(prefix="paddock-user-")))
    clone = user.home / "my checkout"
    try:
        publish(user.home / "paddock.git")
        if os.geteuid() == 0:
            sh("chown", "-R", f"{NOBODY}:{NOBODY}", user.home)
        user(f"umask 077; git clone file://$HOME/paddock.git '{clone}'")
        user.demo_said = user(f"'{clone}/dev' demo")
        user("cmake --install build/release --prefix ~/.local; mv paddock-runs ~/demo", clone)
        if shutil.which("dpkg-shlibdeps"):
            user("./dev deb; mv build/*.deb ~", clone)
        user("mv build/release/install_manifest.txt ~", clone)
        user("rm -rf 'my checkout' paddock.git .cache", user.home)
        yield user
    finally:
        remove_tree(user.home)


@pytest.fixture(scope="module")
def prefix(user):
    return user.home / ".local"


@pytest.fixture(scope="module")
def deb(user):
    found = list(user.home.glob("*.deb"))
    return found[0] if found else pytest.skip("a .deb is made on Debian or Ubuntu")


@pytest.fixture(scope="module")
def library(prefix):
    (path,) = prefix.rglob("libpaddock.so")
    return path


def test_only_the_public_names_are_exported(prefix, library):
    exported = sh("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    headers = "".join(path.read_text() for path in prefix.glob("include/paddock/*.h"))
    declared = re.findall(r"^PD_API [^(]*?(\w+)\(", headers, re.MULTILINE)
    assert sorted(exported) == sorted(declared) == PUBLIC.split()


def test_each_header_stands_alone(prefix):
    headers = sorted(prefix.glob("include/paddock/*.h"))
    assert headers
    for header in headers:
        strict = ("-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only")
        sh("cc", *strict, "-I", prefix / "include", "-xc", header)


def by_pkg_config(library, folder):
    env = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = sh("pkg-config", "--cflags", "--libs", "paddock", env=env).split()
    sh("cc", EXAMPLE / "edit_and_diff.c", *flags, "-o", folder / "edit_and_diff")


def by_cmake(library, folder):
    sh(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        EXAMPLE,
        "-B",
        folder,
        f"-Dpaddock_DIR={library.parent}/cmake/paddock",
    )
    sh("cmake", "--build", folder)


@pytest.mark.parametrize("build", [by_pkg_config, by_cmake])
def test_the_example(library, backend, tmp_path, build):
    build(library, tmp_path)
    repo = write_files(tmp_path / "repo", {"a": "1\n", "build/o": ""})
    example = Program(tmp_path / "edit_and_diff", tmp_path, tmp_path)
    command = "test ! -e build && echo 2 >>a"
    done = example("repo", command, *backend.task.values(), env={"LD_LIBRARY_PATH": library.parent})
    sh("git", "apply", input=done.stdout, cwd=repo)
    assert (repo / "a").read_text() == "1\n2\n"


def test_the_example_of_the_mount_table(prefix, library, tmp_path):
    body = (ROOT / "docs" / "hostos.md").read_text().split("```c\n")[1].split("```")[0]
    source = f"#include <stdio.h>\n#include <paddock/hostos.h>\nint main(void) {{\n{body}}}\n"
    write_files(tmp_path, {"main.c": source, "project/README.md": "hello\n"})
    flags = ("-Wall", "-Werror", "-I", prefix / "include", f"-Wl,-rpath,{library.parent}")
    sh("cc", *flags, "main.c", library, cwd=tmp_path)
    assert sh("./a.out", cwd=tmp_path) == "hello\n"


def test_the_demo(user):
    [out] = (user.home / "demo").iterdir()
    assert scores(out) == JOB_SCORES
    assert "+++ b/filter.sh" in user.demo_said
    assert f"paddock view paddock-runs/{out.name}" in user.demo_said
    assert "got:\n10\n100\n9" in (out / "trials/rank/keywords/1/test.log").read_text()


def test_the_job_runs_with_the_clone_gone(user, prefix):
    assert os.listdir(prefix / "bin") == ["paddock"]
    user("paddock run ~/.local/share/doc/paddock/configs/examples/job --out ~/out")
    assert scores(user.home / "out") == JOB_SCORES
    assert user("man -w paddock") == f"{prefix}/share/man/man1/paddock.1\n"


def test_the_manifest_has_just_what_was_installed(user, prefix):
    listed = (user.home / "install_manifest.txt").read_text().splitlines()
    assert set(listed) == set(map(str, filter(Path.is_file, prefix.rglob("*"))))


def test_the_manual_and_examples_are_whole_and_anybody_may_read_them(prefix):
    doc = prefix / "share/doc/paddock"
    for path in filter(Path.is_file, doc.rglob("*")):
        is_program = os.access(ROOT / path.relative_to(doc), os.X_OK)
        assert path.stat().st_mode & 0o777 == (0o755 if is_program else 0o644), path
    pages = [doc / "README.md", *doc.glob("docs/*.md")]
    assert len(pages) == len(list(ROOT.glob("docs/*.md"))) + 1
    for page in pages:
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            is_to_source = link.startswith("../") and not link.startswith("../configs")
            assert is_to_source or (page.parent / link).exists(), f"{page.name} links to {link}"


def test_the_python_package_installs_from_the_prefix(prefix, tmp_path):
    sh(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python3"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    sh(*pip, "--constraint", ROOT / "tests/requirements.txt", prefix / "share/paddock/python")
    assert "harbor" in sh(python.parent / "paddock-import", "--help")
    paddock = Program(prefix / "bin/paddock", tmp_path, tmp_path)
    example = prefix / "share/doc/paddock/configs/examples/monty"
    paddock("run", example, "--min-score", 1, env={"PADDOCK_PYTHON": python})


def test_the_deb_passes_lintian(deb):
    if not shutil.which("lintian"):
        unavailable("lintian is not installed")
    hints = sh("lintian", "--allow-root", "--display-info", "--fail-on=error,warning", deb)
    assert "hardening" not in hints


def test_the_deb_has_the_notices_of_what_is_inside_the_program(deb, tmp_path):
    sh("dpkg-deb", "--extract", deb, tmp_path)
    notices = (tmp_path / "usr/share/doc/paddock/copyright").read_text()
    for holder in ("Free Software Foundation", "Kientzle", "Gailly", "Sagalaev", "Kevin Decker"):
        assert holder in notices


def test_the_deb_brings_all_that_it_needs_to_a_bare_system(deb, docker, own_engine):
    if "VERSION_CODENAME=bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the bare system is Debian 12, and a .deb is for the release that made it")
    with debian_12({deb: "/paddock.deb", own_engine.socket: "/run/docker.sock"}) as system:
        system.root("apt-get update -qq && apt-get install -y --no-install-recommends /paddock.deb")
        files = system.root("dpkg --listfiles paddock | grep paddock").split()
        assert "/usr/share/zsh/vendor-completions/_paddock" in files
        assert "/usr/share/bash-completion/completions/paddock" in files
        assert "/usr/share/man/man1/paddock.1.gz" in files
        assert "libpaddock.so.0" in system.root("ldconfig -p")
        system.root("test -s /etc/ssl/certs/ca-certificates.crt")

        system.add_user(group=own_engine.socket.stat().st_gid)
        job = "/usr/share/doc/paddock/configs/examples/job"
        task = f"{{image: '{docker.image}', agent: {{run: touch new}}, test: test -e new}}"
        system.user(f"paddock run {job} --out local")
        system.user(f'echo "{task}" >task.yaml; paddock run task.yaml --min-score 1')
        # This user has no cgroup, in which a tenant's limits could be enforced.
        limits = ("default.cpus", "default.memory", "default.pids", "max.pids")
        settings = " ".join(f"sandbox.{limit}=unlimited" for limit in limits)
        system.user(f"""
            export PADDOCK_TOKEN=$(paddock tenant add a --data data grants.local=true {settings})
            paddock serve --data data --listen 127.0.0.1:0 2>log &
            until url=$(grep -o 'http://127.0.0.1:[0-9]*' log); do
                kill -0 $! || {{ cat log; exit 1; }}
                sleep 0.1
            done
            paddock run {job} --server "$url" --out served
            kill $!; wait $!
        """)
        for out in ("local", "served"):
            results = system.user(f"cat {out}/results.jsonl").splitlines()
            assert sorted(json.loads(line)["score"] for line in results) == JOB_SCORES

        said = system.user(f"! paddock run {job}/../monty 2>&1")
        assert "pip install /usr/share/paddock/python\n" in said

        system.root("apt-get purge -y paddock")
        left = system.root("find /etc /usr /var/lib /var/cache -path '*paddock*'")
        assert left == "" and "libpaddock" not in system.root("ldconfig -p")


def test_a_server_gives_back_what_its_sandboxes_took(prefix, tmp_path):
    """On this build, since a sanitizer has an allocator of its own."""

    def heap_mib() -> float:
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024

    with serving(prefix / "bin" / "paddock", tmp_path) as server:
        tenant = server.tenant("a")
        server.start({"capacity": {"sandboxes": 8, "cpus": 8, "memory": "16GiB"}})
        at_first = heap_mib()
        for _ in range(3):
            boxes = [Box(tenant, sandbox={"network": []}) for _ in range(8)]
            for box in boxes:
                # The proxy refuses it, but what came out of the tunnel takes a block of 4 MiB.
                assert "403" in box.exec("busybox wget http://a.invalid/")["stderr"]
            for box in boxes:
                box.ask("DELETE")
        assert heap_mib() - at_first < 8
