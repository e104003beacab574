"""Opening a spec's index for the `query` commands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.language import language
from stress_stack.domain.errors import InputError
from stress_stack.environment.target import checkout_of, mirror_of, store_of, workspace_of
from stress_stack.knowledge.index.database import INDEX_FILE, REBUILD, Index
from stress_stack.knowledge.index.diffs import DiffReader
from stress_stack.knowledge.index.impact import Impact, impact
from stress_stack.runners.verdict import MOST_PATCH_BYTES
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import require_one
from stress_stack.store.repository import Repository
from stress_stack.tasks.grade import read_patch


@dataclass(frozen=True)
class Knowledge:
    loaded: LoadedSpec
    index: Index
    stale: str | None
    """A note, if the index is not of the commit that the spec now points at."""

    def impact(self, diff: str) -> Impact:
        """`diff` is a patch file, `-` for standard input, or a git range."""
        index = self.index
        diffs = DiffReader(self._repository(), index.layout.source_suffixes)
        if diff == "-" or (Path(diff).exists() and not Path(diff).is_dir()):
            patch = read_patch(Path("/dev/stdin" if diff == "-" else diff))
            if len(patch) > MOST_PATCH_BYTES:
                raise InputError(f"The patch is larger than {MOST_PATCH_BYTES >> 20} MiB.")
            files = diffs.of_patch(patch, index.commit)
        else:
            files = diffs.of_range(diff)
        return impact(index, language(index.language).syntax, index.layout, files)

    def _repository(self) -> Repository:
        return checkout_of(self.loaded) or mirror_of(self.loaded, store_of(self.loaded))


@contextmanager
def knowledge_of(loaded: LoadedSpec) -> Iterator[Knowledge]:
    require_one(loaded)
    with closing(Index(workspace_of(loaded) / "knowledge" / INDEX_FILE)) as index:
        checkout, ref = checkout_of(loaded), loaded.spec.target.ref
        now = checkout.resolve(ref) if checkout else index.commit
        stale = f"The index is of {index.commit[:12]}, and {ref} is now {now[:12]}. {REBUILD}"
        yield Knowledge(loaded, index, None if now == index.commit else stale)
