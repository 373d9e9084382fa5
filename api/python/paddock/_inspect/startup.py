"""What Compose would do as it starts a service: run its command, and await its health."""

import shlex
from collections.abc import Awaitable, Callable

import anyio

from .._compose import Healthcheck, healthcheck_of, only_keeps_alive
from .._errors import PaddockError
from .._types import ExecResult, ImageStartup
from .compose import warn_once
from .service import Service

Runner = Callable[[list[str], float | None], Awaitable[ExecResult]]

# It gets the second's lead that Compose's own slowness gives it, and a failure in that time shows.
LAUNCH = '"$@" & sleep 1; kill -0 $! 2>/dev/null || wait $!'
PROBE_EVERY_S = 0.25


def _last_words(result: ExecResult) -> str:
    return (result.stdout + result.stderr)[-2000:].strip()


def _argv(service: Service, image: ImageStartup) -> list[str]:
    """A service's own entrypoint also drops the image's command. To Docker, [""] is none."""
    entrypoint, command = image["entrypoint"], image["command"]
    if service.entrypoint is not None:
        entrypoint, command = service.entrypoint, []
    command = command if service.command is None else service.command
    return command if entrypoint == [""] else entrypoint + command


async def _launch(argv: list[str], run: Runner) -> None:
    if not argv or only_keeps_alive(argv):
        return
    result = await run(["/bin/sh", "-c", LAUNCH, "sh", *argv], None)
    if not result.success:
        raise PaddockError(
            f"the service's command, {shlex.join(argv)}, ended with status {result.returncode}: "
            + _last_words(result)
        )


async def _await_health(check: Healthcheck, run: Runner) -> None:
    deadline = anyio.current_time() + check.patience_s
    failures = 0
    while not (result := await run(check.command, check.timeout_s)).success:
        failures += 1
        if failures >= check.tries and anyio.current_time() >= deadline:
            raise PaddockError(
                f"the service is not healthy after {check.patience_s:g} s: "
                f"{shlex.join(check.command)} ended with status {result.returncode}: "
                + _last_words(result)
            )
        await anyio.sleep(PROBE_EVERY_S)


async def start(service: Service, image: ImageStartup | None, run: Runner) -> None:
    if image is None:
        warn_once(
            f"Kubernetes does not tell the ENTRYPOINT, CMD or HEALTHCHECK of {service.image}, "
            "so only those of the Compose file are run"
        )
        image = {"entrypoint": [], "command": [], "healthcheck": None}
    await _launch(_argv(service, image), run)
    if check := healthcheck_of(image["healthcheck"] or {}, service.healthcheck):
        await _await_health(check, run)
