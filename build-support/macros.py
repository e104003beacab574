"""What BUILD files call. Pants infers each file's imports; they add what is loaded by name."""
# ruff: noqa: F821


def package(dependencies=(), scripts=None, data=False, overrides=None):
    """A package with all that is below it.

    `scripts` is a folder of modules that are sent into a sandbox as text, and never imported.
    `data` says that it has files other than Python.
    """
    sources, dependencies = ["**/*.py"], list(dependencies)
    if scripts:
        python_sources(name="scripts", sources=[f"{scripts}/*.py"])
        sources.append(f"!{scripts}/*.py")
        dependencies.append(":scripts")
    if data:
        resources(name="data", sources=["**/*", "!**/*.py", "!BUILD"])
        dependencies.append(":data")
    python_sources(sources=sources, dependencies=dependencies, overrides=overrides)


def backend():
    """Its `__init__.py` names its parts by string, so whoever imports any of it gets them all."""
    python_sources(name="parts", sources=["**/*.py", "!__init__.py"])
    resources(name="data", sources=["**/*", "!**/*.py", "!BUILD"])
    python_sources(sources=["__init__.py"], dependencies=[":data", ":parts"])


def tests(dependencies=(), needs=None, together=None, long=(), recursive=True, overrides=None):
    """The tests in a folder.

    `needs` adds dependencies by file. Files with one `together` tag share a process, which pays
    where starting one costs more than the tests do. `long` files run only for `./test.sh --long`.
    """
    below = "**/" if recursive else ""
    by_file = {name: dict(fields) for name, fields in (overrides or {}).items()}
    for name, more in (needs or {}).items():
        by_file.setdefault(name, {}).update(dependencies=[*dependencies, *more])
    for name in long:
        skip = not env("LONG_TESTS")
        by_file.setdefault(name, {}).update(skip_tests=skip, timeout=7200, tags=["long"])
    python_tests(
        name="tests",
        sources=[f"{below}test_*.py"],
        dependencies=list(dependencies),
        overrides=by_file,
        batch_compatibility_tag=together,
        skip_mypy=True,
    )
