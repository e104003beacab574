"""A licence file's SPDX id, where its text can be recognised."""

import re
from posixpath import basename, dirname

from stress_stack.backends.build_tool import CommonFact, Fact
from stress_stack.domain.files import Files
from stress_stack.domain.text import decode

# Some licences mention others, so each pattern comes before any that its text would also match.
_TEXTS = (
    ("MPL-2.0", r"^.{0,300}mozilla public license,? (v\. |version )?2\.0"),
    ("AGPL-3.0-only", r"^.{0,300}gnu affero general public license,? (version |v)3"),
    ("LGPL-3.0-only", r"^.{0,300}gnu lesser general public license,? (version |v)3"),
    ("LGPL-2.1-only", r"^.{0,300}gnu lesser general public license,? (version |v)2\.1"),
    ("GPL-3.0-only", r"^.{0,300}gnu general public license,? (version |v)3"),
    ("GPL-2.0-only", r"^.{0,300}gnu general public license,? (version |v)2"),
    ("Apache-2.0", r"^.{0,300}apache (software )?(licen[sc]e,? )?(version )?2"),
    ("BSD-3-Clause", r"redistribution and use in source and binary forms.*endorse or promote"),
    ("BSD-2-Clause", r"redistribution and use in source and binary forms"),
    ("MIT", r"permission is hereby granted, free of charge|\bmit licen[sc]e"),
    ("ISC", r"permission to use, copy, modify, and(/or)? distribute .* provided that|isc licen"),
    ("Unlicense", r"free and unencumbered software released into the public domain"),
    ("CC0-1.0", r"cc0 1\.0 universal"),
)


def licence_facts(files: Files, root: str) -> list[Fact]:
    """The licence of the project's folder, or else of the repository. Empty if neither is known."""
    found = ((recognise_licence(decode(files[p])), p) for p in licence_files(files, root))
    return [Fact(CommonFact.LICENCE, name, path) for name, path in found if name][:1]


def licence_files(files: Files, root: str) -> list[str]:
    near = (path for path in files if dirname(path) in (root, ""))
    named = (path for path in near if re.match(r"(?i)(un)?licen[sc]e|copying", basename(path)))
    return sorted(named, key=lambda path: (-path.count("/"), path))


def recognise_licence(text: str) -> str:
    flat = " ".join(text[:4000].lower().split())
    return next((name for name, pattern in _TEXTS if re.search(pattern, flat)), "")
