"""The commands that stand in for what Docker and Harbor do around a task's own scripts."""

import math
import shlex

from .._compose import Healthcheck
from .task import Task

LOG_FOLDERS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")
REWARD = "/logs/verifier/reward.json"

# Harbor passes over the exit status of both scripts. It takes reward.txt for want of reward.json,
# and Paddock reads a bare number from a file of either name.
TEST = """\
rm -rf /logs/verifier/reward.txt || exit
/tests/test.sh
status=$?
cd /logs/verifier && [ ! -e reward.json ] && [ -e reward.txt ] && cp reward.txt reward.json
exit $status
"""
SOLVE = '/solution/solve.sh || echo "solve.sh exited $?" >&2'

# Its own times are not told, so it has most of what a command of `start` may take.
IMAGES_CHECK = Healthcheck([], timeout_s=60, patience_s=480)
ENTERED = "/dev/shm/.entered"
KEEP_ALIVE = ["sh", "-c", f": >{ENTERED}; exec sleep infinity"]
IF_IMAGE_HAS = '[ -n "$PADDOCK_IMAGE_{0}" ] || exit 0\n'
PREPEND_IMAGES = 'eval "set -- $PADDOCK_IMAGE_{0}" \'"$@"\'\n'
LAUNCH = """\
[ "$2" = -c ] && tenths=20 || tenths={tenths}
"$@" </dev/null >/dev/null 2>&1 &
for ((i = 0; i < tenths; i++)); do
  [ -e {entered} ] && break
  kill -0 $! 2>/dev/null || {{ wait $!; exit; }}
  sleep 0.1
done
rm -f {entered}
"""
AWAIT_HEALTH = """\
until timeout {timeout_s} "$@"; do
  ((SECONDS < {patience_s})) || {{ echo "the health check did not pass" >&2; exit 1; }}
  sleep 0.5
done
"""


def log_files(task: Task, user: str | None) -> object:
    """A copy makes its folders even where the sandbox's user could not. With their name, it also
    gives them those that the image has made already."""
    for folder in LOG_FOLDERS:
        task.files[f"log-folders/{folder.removeprefix('/logs/')}/.keep"] = b""
    return {"from": "./log-folders", "to": "/logs"} | ({"owner": user} if user else {})


def log_setup() -> str:
    folders = " ".join(LOG_FOLDERS)
    return f'for d in {folders}; do rm "$d/.keep" && chmod 777 "$d" || exit; done'


def launch(
    entrypoint: list[str] | None, command: list[str] | None, folder: str | None
) -> list[str]:
    """Starts what Docker would as the container's first process; with None, by the image's own.

    Harbor does not wait for it, but takes a second or more to come to the agent. An entrypoint
    that is a program, and not a shell's command, shows that it is done by running its arguments.
    """
    script = ""
    if entrypoint is None:
        script += IF_IMAGE_HAS.format("ENTRYPOINT") if command is None else ""
        script += PREPEND_IMAGES.format("ENTRYPOINT")
    script += f"cd {shlex.quote(folder)} || exit\n" if folder else ""
    script += LAUNCH.format(tenths=100 if command is None else 20, entered=ENTERED)
    arguments = KEEP_ALIVE if command is None else command
    return ["bash", "-c", script, "entrypoint", *(entrypoint or []), *arguments]


def await_health(check: Healthcheck) -> list[str]:
    script = "" if check.command else (IF_IMAGE_HAS + PREPEND_IMAGES).format("HEALTHCHECK")
    script += AWAIT_HEALTH.format(
        timeout_s=math.ceil(check.timeout_s), patience_s=math.ceil(check.patience_s) + 1
    )
    return ["bash", "-c", script, "healthcheck", *check.command]
