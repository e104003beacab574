"""From a command's arguments to its spec."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.prose import did_you_mean
from stress_stack.spec.loader import SPEC_NAMES, LoadedSpec, load_spec, spec_folder, spelt
from stress_stack.spec.stage_keys import StageKeys
from stress_stack.spec.targets import targets_of
from stress_stack.store.repository import is_url


@dataclass(frozen=True)
class Invocation:
    source: str | None = None
    """A repository's path or URL, in place of `target.repo`; or the name of one of `targets`."""
    file: Path | None = None
    output: Path | None = None
    skip: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    """Other flags, by the spec key that each stands for."""
    stages: Collection[str] = ()
    """Those asked for by name, which run even if the spec turns them off."""
    trust: bool = False

    def load(self) -> LoadedSpec:
        """The spec is `file`, else the source's own, else the current folder's.

        With no source, it may also be in a folder above.
        """
        overrides = {**self.settings, **self._switches()}
        folder = None if self.source else spec_folder()
        if self.output:
            overrides["output"] = str(self.output.absolute())
        if self.source:
            if listed := self._listed(overrides):
                return listed
            overrides["targets"] = []
        if self.source and is_url(self.source):
            overrides["target.repo"] = self.source
        elif self.source:
            path = Path(self.source).expanduser().absolute()
            overrides["target.repo"] = str(path)
            folder = path if spelt(path, SPEC_NAMES).is_file() else None
        return load_spec(self.file, folder=folder, overrides=overrides, trust=self.trust)

    def _listed(self, overrides: Mapping[str, object]) -> LoadedSpec | None:
        name = (self.source or "").rstrip("/")
        if "/" in name or name.startswith("."):
            return None
        # A source with a spec of its own does not depend on the current folder's.
        with suppress(SpecError):
            near = load_spec(self.file, folder=spec_folder(), overrides=overrides, trust=self.trust)
            return targets_of(near).get(name)
        return None

    def _switches(self) -> dict[str, object]:
        stages = StageKeys()
        optional = [
            name for name in StageKeys.model_fields if hasattr(getattr(stages, name), "enabled")
        ]
        names = [name.strip().lower() for name in (self.skip or "").split(",") if name.strip()]
        for name in names:
            if name not in optional:
                raise InputError(
                    f'--skip: "{name}" is not a stage that can be skipped.',
                    did_you_mean(name, optional, f"These are: {', '.join(optional)}."),
                )
        switches = {name: True for name in self.stages if name in optional}
        return {
            f"stages.{n}.enabled": on for n, on in (switches | dict.fromkeys(names, False)).items()
        }
