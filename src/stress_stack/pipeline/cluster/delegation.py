"""One run's steps, handed to workers until one carries each out."""

import socket
from typing import cast

from stress_stack.domain.errors import SandboxError, StoreError
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context
from stress_stack.engine.events import Watcher
from stress_stack.engine.step import Step
from stress_stack.environment.base_images import toolchain_request
from stress_stack.environment.job import Job
from stress_stack.environment.test_runs import RunnerError
from stress_stack.pipeline.cluster.connection import Connection
from stress_stack.pipeline.cluster.errand import Claims, Errand
from stress_stack.pipeline.cluster.messages import LostError, Terms, UnfitError
from stress_stack.pipeline.cluster.staffing import Staff

_MOST_LOSSES = 3
"""A step that brings its worker down must not go through the whole cluster."""


class Delegation:
    def __init__(
        self, connection: Connection, job: Job, is_trusted: bool, watcher: Watcher
    ) -> None:
        request = toolchain_request(job.language.build_tool, job.project, job.spec)
        request = request.on(job.toolchain.image)
        network = job.spec.sandbox.build_network
        owner = f"{socket.gethostname()}:{job.workspace}"
        terms = Terms(request, job.toolchain, job.package_index, network, is_trusted, owner)
        self._connection = connection
        self._staff = Staff(connection, terms, watcher)
        self._claims = Claims()
        self._done: list[tuple[str, int]] = []

    def run[R](self, context: Context, step: Step[R]) -> R:
        recipe = getattr(getattr(step, "environment", None), "recipe", None)
        losses = 0
        while True:
            with context.session.slots, self._staff.seat(context, recipe) as address:
                try:
                    return self._on(address, context, step)
                except UnfitError as error:
                    self._staff.drop(address, error)
                except LostError as error:
                    self._staff.drop(address, error)
                    if (losses := losses + 1) == _MOST_LOSSES:
                        raise SandboxError(
                            f"{context.step_id} lost its worker {losses} times. {error.cause}",
                            "See the workers' logs, and run the command again; no work is lost.",
                        ) from None

    def close(self) -> None:
        self._staff.close()

    def notes(self) -> tuple[str, ...]:
        workers = counted(len({address for address, _ in self._done}), "worker")
        sent = sum(size for _, size in self._done) / 2**20
        text = f"{counted(len(self._done), 'step')} ran on {workers}, which got {sent:,.1f} MiB."
        return (text,) if self._done else ()

    def _on[R](self, address: str, context: Context, step: Step[R]) -> R:
        errand = Errand(self._connection, self._staff.run, address, self._claims, context)
        done = errand.carry_out(step)
        self._connection.environments[address] = done.environments
        if done.error is None:
            self._done.append((address, errand.sent))
            return cast("R", done.result)
        is_its_own = isinstance(done.error, SandboxError | StoreError | OSError)
        if is_its_own and not isinstance(done.error, RunnerError | LostError):
            raise UnfitError(str(done.error).partition("\n")[0])
        raise done.error
