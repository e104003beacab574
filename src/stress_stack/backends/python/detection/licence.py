"""The licence, as an SPDX id where it can be recognised."""

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from stress_stack.backends.licences import licence_files, recognise_licence
from stress_stack.backends.python.detection.findings import Findings
from stress_stack.backends.python.documents import decode, string, strings, table
from stress_stack.backends.python.facts import Kind


def read_licence(findings: Findings) -> None:
    documents = findings.documents
    project = table(documents.pyproject, "project")
    stated = [
        (string(project, "license") or string(project, "license", "text"), "pyproject.toml"),
        (string(documents.pyproject, "tool", "poetry", "license"), "pyproject.toml"),
        (string(documents.setup_cfg, "metadata", "license"), "setup.cfg"),
        (string(documents.setup_py, "license"), "setup.py"),
    ]
    stated = [(text, documents.path(name)) for text, name in stated if text]
    texts = [
        (decode(documents.files[path]), path)
        for path in licence_files(documents.files, documents.root)
    ]
    classifiers = [
        (classifier, documents.path(name))
        for source, name in ((project, "pyproject.toml"), (documents.setup_py, "setup.py"))
        for classifier in strings(source, "classifiers")
        if classifier.startswith("License ::")
    ]
    guesses = [
        *((_expression(text), origin) for text, origin in stated),
        *((recognise_licence(text), origin) for text, origin in texts + stated + classifiers),
        *((text.splitlines()[0][:80], origin) for text, origin in stated),
    ]
    if known := [guess for guess in guesses if guess[0]]:
        findings.add(Kind.LICENCE, *known[0])


def _expression(text: str) -> str:
    try:
        return canonicalize_license_expression(text)
    except InvalidLicenseExpression:
        return ""
