"""Runs so many of Harbor's trials of ./task, one at a time.

They are the trials of `harbor run`, without its command line, its display and its job's records.
"""

import asyncio
import os
import sys
from pathlib import Path

from harbor.agents.nop import NopAgent
from harbor.models.trial.config import TrialConfig
from harbor.trial.trial import Trial
from records import OUT, record, timed_as_teardown


class Editor(NopAgent):
    """Harbor's oracle would also upload its script, and make it executable."""

    async def run(self, instruction, environment, context):
        for script in (os.environ["AGENT"], os.environ["DIFF"]):
            result = await environment.exec(script)
            if result.return_code != 0:
                raise RuntimeError(f"{script}: {result}")
        record("patch", result.stdout)


async def run(trials: int):
    for _ in range(trials):
        config = TrialConfig(
            task={"path": Path("task").absolute()},
            agent={"import_path": "__main__:Editor"},
            environment={
                "extra_docker_compose": [Path("offline.json").absolute()],
                "delete": False,
            },
            verifier={"disable": True},
            trials_dir=OUT,
        )
        trial = await Trial.create(config)
        trial.agent_environment.stop = timed_as_teardown(trial.agent_environment.stop)
        if error := (await trial.run()).exception_info:
            sys.exit(error.exception_traceback)


asyncio.run(run(int(sys.argv[1])))
