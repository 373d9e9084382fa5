"""The trial as a task of Inspect's. Beside it lie compose.yaml and repo.tar."""

import os
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.docker import prereqs
from inspect_ai.util._sandbox.docker.docker import DockerSandboxEnvironment as Provider
from records import record, timed_as_teardown

if least := os.environ.get("LEAST_ENGINE"):
    prereqs.validate_docker_engine.__defaults__ = (least,)
Provider.sample_cleanup = timed_as_teardown(Provider.sample_cleanup)
Provider.task_cleanup = timed_as_teardown(Provider.task_cleanup)


async def execute(*argv: str, **options) -> str:
    result = await sandbox().exec(list(argv), **options)
    if not result.success:
        raise RuntimeError(f"{argv}: {result.stderr}")
    return result.stdout


@solver
def edit():
    archive = Path("repo.tar").read_bytes()

    async def solve(state, generate):
        # A sample's `files` would cross as base64, be written to disk, and need two more commands.
        await execute("tar", "-xo", input=archive)
        await execute("sh", "-c", os.environ["AGENT"])
        record("patch", await execute("sh", "-c", os.environ["DIFF"]))
        return state

    return solve


@task
def trial():
    return Task([Sample("Change three files.")], solver=edit(), sandbox=("docker", "compose.yaml"))
