"""Finding, in few runs, the changes that broke a test."""

from collections.abc import Callable, Collection, Mapping, Sequence

from stress_stack.backends.linter import Revision

type Choice = dict[str, Revision]
"""The revision that each changed file has."""


class Narrowing:
    """Once its runs are used up, whatever has not been cleared is left as it was."""

    def __init__(self, passes: Callable[[Choice], bool], runs: int) -> None:
        self._passes = passes
        self._runs = runs

    def narrow(
        self, failing: Choice, revisions: Mapping[str, Sequence[Revision]], likely: Collection[str]
    ) -> Choice:
        """The most of `failing` that passes. A file to blame gets a lesser revision, or none."""
        suspects = sorted(failing, key=lambda path: (path in likely, path))
        unlikely = sum(path not in likely for path in suspects)
        kept = self._sift({}, {path: failing[path] for path in suspects}, unlikely)
        for path in [path for path in suspects if path not in kept]:
            options = revisions[path]
            for lesser in options[options.index(failing[path]) + 1 :]:
                if self._try(kept | {path: lesser}):
                    kept[path] = lesser
                    break
        return kept

    def _sift(self, kept: Choice, suspects: Choice, cut: int = 0) -> Choice:
        """`kept` passes, and is known to fail with all of `suspects`."""
        if len(suspects) <= 1 or not self._runs:
            return kept
        items = list(suspects.items())
        cut = cut if 0 < cut < len(items) else len(items) // 2
        first, second = dict(items[:cut]), dict(items[cut:])
        if self._try(kept | first):
            return self._sift(kept | first, second)
        kept = self._sift(kept, first)
        return kept | second if self._try(kept | second) else self._sift(kept, second)

    def _try(self, choice: Choice) -> bool:
        if not self._runs:
            return False
        self._runs -= 1
        return self._passes(choice)
