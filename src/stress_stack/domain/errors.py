"""The error tree. Anything raised outside it is a bug, and shows a traceback."""


class StressStackError(Exception):
    """An expected failure: its cause and, where there is one, its cure."""

    def __init__(self, cause: str, cure: str = "") -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure
        self.details: dict[str, object] = {}
        """More fields for the document that `--json` prints."""

    def __str__(self) -> str:
        return f"{self.cause}\n{self.cure}" if self.cure else self.cause


class InputError(StressStackError):
    """What the user pointed us at can't be used: a repository, a task, a saved plan."""


class SpecError(InputError):
    """A spec file, key or expression is wrong."""


class PatchError(InputError):
    """A patch is malformed, or does not apply."""


class SetupError(StressStackError):
    """The machine lacks something: a sandbox, a toolchain, git."""


class BuildError(StressStackError):
    """An environment could not be locked or built."""


class DownloadError(BuildError):
    """A package index or a registry could not be reached. Trying again may work."""


class BuildLimitError(BuildError):
    """An installer was stopped at a limit of the sandbox. Trying again may work."""


class SandboxError(StressStackError):
    """The sandbox itself failed. Never a verdict on the code inside, and never cached."""


class StoreError(StressStackError):
    """The store can't be read or written."""


class CorruptObjectError(StoreError):
    """A stored object is missing, or no longer matches its digest."""


class CancelledError(StressStackError):
    """The work was stopped because nobody is waiting for it any more."""
