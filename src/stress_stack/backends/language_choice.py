"""Which of a repository's languages its tasks are in."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from stress_stack.backends.language import Language, language, language_of, languages
from stress_stack.backends.other_languages import OTHER_LANGUAGES, OtherLanguage, other_language
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.files import Files, Layout, is_under

_OTHER_NAMES = {
    **dict.fromkeys(("c", "c++", "c/c++", "cxx"), "cpp"),
    **dict.fromkeys(("js", "ts", "typescript", "node"), "javascript"),
    **dict.fromkeys(("sh", "bash"), "shell"),
    "golang": "go",
    "py": "python",
    "c#": "csharp",
}
_VENDORED = frozenset({"node_modules", "vendor", "third_party", "third-party"})
_NOT_CODE = frozenset(
    {"", ".md", ".rst", ".adoc", ".txt", ".json", ".yaml", ".yml", ".toml", ".xml", ".ini", ".cfg"}
    | {".lock", ".csv", ".tsv", ".html", ".css", ".svg", ".png", ".jpg", ".gif", ".pdf", ".log"}
)
# A manifest in the project's folder multiplies a language's file count by this.
_WEIGHT = 5


def ranked_languages(paths: Iterable[str], folder: str | None) -> dict[str, int]:
    """The languages of these files, the likeliest first, each with how many files it has.

    They include those with no back end. `folder` is the project's, if the spec names it.
    """
    own = _within(paths, folder)
    top = {path.removeprefix(f"{folder}/" if folder else "") for path in own}
    suffixes = Counter(PurePosixPath(path).suffix for path in own)
    counts, scores = {}, {}
    known: dict[str, Language | OtherLanguage] = {**languages(), **OTHER_LANGUAGES}
    for name, each in known.items():
        if count := sum(suffixes[suffix] for suffix in each.suffixes):
            counts[name] = count
            scores[name] = count * (1 if top.isdisjoint(each.manifests) else _WEIGHT)
    return {name: counts[name] for name in sorted(counts, key=lambda name: -scores[name])}


def unknown_language(paths: Iterable[str], folder: str | None) -> str | None:
    """For code in no language that is known: its commonest suffix."""
    suffixes = Counter(PurePosixPath(path).suffix for path in sorted(_within(paths, folder)))
    return next((name for name, _ in suffixes.most_common() if name.lower() not in _NOT_CODE), None)


def named_language(files: Files, folder: str | None, wanted: str) -> str:
    """The name of the language that `target.language` means."""
    name = wanted if wanted.startswith(".") else _OTHER_NAMES.get(wanted.lower(), wanted.lower())
    known = languages().get(name) or other_language(name)
    if known is None:
        raise SpecError(
            f'target.language is "{wanted}", for which there is no back end.',
            f"There are: {', '.join(languages())}. With stages.container.command, "
            "give any other language's name, or the suffix of its files, such as .calc.",
        )
    if not any(path.endswith(known.suffixes) for path in _within(files, folder)):
        raise SpecError(f'target.language is "{wanted}", and the project has no such code.')
    return name


def main_language(files: Files, folder: str | None, wanted: str | None) -> Language:
    """The back end for most of the code, whether or not that has tests."""
    names = [named_language(files, folder, wanted)] if wanted else ranked_languages(files, folder)
    name = next((name for name in names if name in languages()), None)
    if name is None:
        raise InputError(f"The code is not in a supported language ({', '.join(languages())}).")
    return language(name)


def other_languages(files: Files, chosen: Language) -> tuple[str, ...]:
    """The names of the tree's other supported languages, which the graph also covers."""
    found = {each.name for each in map(language_of, files) if each}
    return tuple(sorted(found - {chosen.shown_name}))


def layout_or_bare(language: Language, files: Files, folder: str | None = None) -> Layout:
    """Falls back to a layout of suffixes alone, so that code which can't be built can be read."""
    try:
        return language.build_tool.layout(files, folder)
    except InputError:
        return Layout(language.suffixes)


def _within(paths: Iterable[str], folder: str | None) -> list[str]:
    return [
        path
        for path in paths
        if (not folder or is_under(path, (folder,))) and _VENDORED.isdisjoint(path.split("/"))
    ]
