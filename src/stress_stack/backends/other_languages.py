"""The languages that have no back end. With a test command, they still give history tasks.

One that is not listed here goes by its files' suffix, such as `.calc`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class OtherLanguage:
    suffixes: tuple[str, ...]
    manifests: tuple[str, ...] = ()
    """The names of the files that declare a project."""
    program: str = ""
    """The interpreter or compiler, if a Debian package has it."""
    package: str = ""
    """That package. An image gets it, unless the spec names programs."""


# Each name is also that of a lexer in Pygments.
OTHER_LANGUAGES = {
    "awk": OtherLanguage((".awk",), (), "awk", "gawk"),
    "clojure": OtherLanguage((".clj", ".cljc"), ("deps.edn", "project.clj"), "clojure", "clojure"),
    "crystal": OtherLanguage((".cr",), ("shard.yml",), "crystal", "crystal"),
    "csharp": OtherLanguage((".cs",), ("Directory.Build.props", "global.json")),
    "dart": OtherLanguage((".dart",), ("pubspec.yaml",)),
    "elixir": OtherLanguage((".ex", ".exs"), ("mix.exs",), "elixir", "elixir"),
    "erlang": OtherLanguage((".erl", ".hrl"), ("rebar.config",), "erl", "erlang-nox"),
    "fortran": OtherLanguage((".f90", ".F90"), ("fpm.toml",), "gfortran", "gfortran"),
    "groovy": OtherLanguage((".groovy",), ("build.gradle",), "groovy", "groovy"),
    "haskell": OtherLanguage((".hs",), ("stack.yaml", "cabal.project"), "ghc", "ghc"),
    "julia": OtherLanguage((".jl",), ("Project.toml",)),
    "kotlin": OtherLanguage((".kt",), ("build.gradle.kts", "pom.xml")),
    "lua": OtherLanguage((".lua",), (".busted",), "lua", "lua5.4"),
    "nim": OtherLanguage((".nim",), (), "nim", "nim"),
    "objective-c": OtherLanguage((".m",)),
    "ocaml": OtherLanguage((".ml", ".mli"), ("dune-project",), "ocaml", "ocaml"),
    "perl": OtherLanguage(
        (".pm", ".pl", ".t"), ("Makefile.PL", "Build.PL", "cpanfile"), "perl", "perl"
    ),
    "php": OtherLanguage((".php",), ("composer.json",), "php", "php-cli"),
    "r": OtherLanguage((".R", ".r"), ("DESCRIPTION",), "R", "r-base-core"),
    "ruby": OtherLanguage((".rb",), ("Gemfile", "Rakefile"), "ruby", "ruby"),
    "scala": OtherLanguage((".scala",), ("build.sbt",)),
    "shell": OtherLanguage((".sh", ".bash", ".bats", ".zsh"), (), "bash", "bash"),
    "swift": OtherLanguage((".swift",), ("Package.swift",)),
    "tcl": OtherLanguage((".tcl", ".test"), ("pkgIndex.tcl",), "tclsh", "tcl"),
    "zig": OtherLanguage((".zig",), ("build.zig",)),
}


def other_language(name: str) -> OtherLanguage | None:
    return OtherLanguage((name,)) if name.startswith(".") else OTHER_LANGUAGES.get(name)
