"""Which of a repository's languages its tasks are in."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from stress_stack.backends.language import Language, language_of, languages
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.files import Files, Layout, Role, is_under
from stress_stack.domain.prose import counted, listed

_OTHER_NAMES = {
    **dict.fromkeys(("c", "c++", "c/c++", "cxx"), "cpp"),
    **dict.fromkeys(("js", "ts", "typescript", "node"), "javascript"),
    "golang": "go",
    "py": "python",
}
_WITHOUT_BACK_END = {
    ".java": "Java",
    ".kt": "Kotlin",
    ".scala": "Scala",
    ".clj": "Clojure",
    ".cs": "C#",
    ".rb": "Ruby",
    ".php": "PHP",
    ".swift": "Swift",
    ".m": "Objective-C",
    ".dart": "Dart",
    ".ex": "Elixir",
    ".erl": "Erlang",
    ".hs": "Haskell",
    ".ml": "OCaml",
    ".lua": "Lua",
    ".zig": "Zig",
    ".jl": "Julia",
    ".R": "R",
    ".pm": "Perl",
    ".f90": "Fortran",
}
_VENDORED = frozenset({"node_modules", "vendor", "third_party", "third-party"})
# A manifest in the project's folder multiplies a language's file count by this. So do tests.
_WEIGHT = 5
_WORTH_A_NOTE = 5


@dataclass(frozen=True)
class LanguageChoice:
    language: Language
    notes: tuple[str, ...]


def choose_language(files: Files, folder: str | None, wanted: str | None) -> LanguageChoice:
    """`folder` is the project's folder and `wanted` its language, if the spec names them."""
    paths = [
        path
        for path in files
        if (not folder or is_under(path, (folder,))) and _VENDORED.isdisjoint(path.split("/"))
    ]
    counts = {name: sum(p.endswith(each.suffixes) for p in paths) for name, each in _known()}
    if wanted:
        return LanguageChoice(_named(wanted, counts), ())
    suffixes = Counter(PurePosixPath(path).suffix for path in paths)
    foreign = {name: n for suffix, name in _WITHOUT_BACK_END.items() if (n := suffixes[suffix])}
    if not any(counts.values()):
        found = ", ".join(suffix for suffix, _ in suffixes.most_common(4) if suffix)
        raise InputError(
            f"The repository has no code in a supported language ({', '.join(counts)}).",
            f"Its files end in {found}." if found else "Commit its code and tests first.",
        )
    top = {path.removeprefix(f"{folder}/" if folder else "") for path in paths}
    scores = {
        name: counts[name] * (1 if top.isdisjoint(each.manifests) else _WEIGHT)
        for name, each in _known()
    }
    close = [name for name, score in scores.items() if score * _WEIGHT >= max(scores.values())]
    for name in close if len(close) > 1 or foreign else ():
        scores[name] *= _WEIGHT if _has_tests(languages()[name], files, folder) else 1
    best = max(close, key=scores.__getitem__)
    if larger := [name for name, count in foreign.items() if count > scores[best]]:
        raise InputError(
            f"The repository is mostly {listed(larger)}, for which there is no back end.",
            f"To make tasks from its {counted(counts[best], f'{best} file')}, "
            f"set target.language to {best}.",
        )
    return LanguageChoice(languages()[best], _notes(best, counts, foreign))


def other_languages(files: Files, chosen: Language) -> tuple[str, ...]:
    """The names of the tree's other supported languages, which the graph also covers."""
    found = {each.name for each in map(language_of, files) if each}
    return tuple(sorted(found - {chosen.name}))


def layout_or_bare(language: Language, files: Files, folder: str | None = None) -> Layout:
    """Falls back to a layout of suffixes alone, so that code which can't be built can be read."""
    try:
        return language.build_tool.layout(files, folder)
    except InputError:
        return Layout(language.suffixes)


def _known() -> Iterable[tuple[str, Language]]:
    return sorted(languages().items())


def _named(wanted: str, counts: dict[str, int]) -> Language:
    name = wanted.lower() if wanted.lower() in counts else _OTHER_NAMES.get(wanted.lower())
    if name not in counts:
        raise SpecError(
            f'target.language is "{wanted}", for which there is no back end.',
            f"There are: {', '.join(counts)}.",
        )
    if not counts[name]:
        raise SpecError(f'target.language is "{wanted}", and the project has no such code.')
    return languages()[name]


def _has_tests(language: Language, files: Files, folder: str | None) -> bool:
    layout = layout_or_bare(language, files, folder)
    code = (path for path in files if path.endswith(language.suffixes))
    return Role.TEST in map(layout.role, code)


def _notes(best: str, counts: dict[str, int], foreign: dict[str, int]) -> tuple[str, ...]:
    notes = []
    if others := [name for name, n in counts.items() if n >= _WORTH_A_NOTE and name != best]:
        notes.append(
            f"Tasks are in {best}; the graph also covers {listed(others)}. "
            "To choose otherwise, set target.language or target.project."
        )
    if others := [name for name, n in foreign.items() if n >= _WORTH_A_NOTE]:
        notes.append(f"There is no back end for {listed(others)}: that code is left out.")
    return tuple(notes)
