import pytest

from support.sandboxes import backend_ready, require

SETUPTOOLS_SCM = """
    [build-system]
    requires = ["setuptools", "setuptools-scm"]
    build-backend = "setuptools.build_meta"
    [tool.setuptools_scm]
    version_file = "src/sample/_version.py"
    """
HATCH_VCS = """
    [build-system]
    requires = ["hatchling", "hatch-vcs"]
    build-backend = "hatchling.build"
    [tool.hatch]
    version.source = "vcs"
    build.hooks.vcs.version-file = "src/sample/_version.py"
    """
PROJECT = """
    [project]
    name = "sample"
    dynamic = ["version"]
    readme = "README.md"
    scripts.sample = "sample:main"
    """
SOURCE = "from sample._version import __version__\ndef main(): print(__version__)\n"
EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", "from C", -1};
    PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
    """
NATIVE = {
    "setup.py": """
        from setuptools import Extension, setup
        modules = [Extension("sample._fast", ["fast.c"]), Extension("sample.slow", ["fast.c"])]
        setup(name="sample", version="1", packages=["sample"], ext_modules=modules)
        """,
    "fast.c": EXTENSION,
    "sample/__init__.py": "",
    "sample/slow.py": "'from Python'",
}
DOCS = "python -c 'from sample import _fast, slow; print(_fast.__doc__, slow.__doc__)'"


def versioned(tool: str) -> dict[str, str]:
    return {
        "pyproject.toml": tool + PROJECT,
        "README.md": "Release notes",
        "src/sample/__init__.py": SOURCE,
    }


@pytest.fixture(scope="module")
def locked(locker):
    return locker.lock(versioned(HATCH_VCS), version="v2.5")


def test_the_version_comes_from_the_tag_with_no_history(locker, locked):
    for one in (locked, locker.lock(versioned(SETUPTOOLS_SCM), version="sample-2.5")):
        metadata = "python -c 'from importlib.metadata import version; print(version(\"sample\"))'"
        assert one.sh(f"sample; {metadata}").split() == ["2.5", "2.5"]
        assert list(one.layer.folder("tree")) == ["src/sample/_version.py"]
        assert not any(
            b"Release notes" in text or b"def main" in text for text in one.layer.values()
        )


def test_the_tree_under_test_is_the_one_imported(locked):
    files = versioned(HATCH_VCS) | {"src/sample/__init__.py": "raise KeyError('mine')"}
    assert "KeyError: 'mine'" in locked.sh("sample", files)


def test_a_tree_cannot_stand_in_for_the_runner(locked):
    hijack = "print('hijacked')"
    files = versioned(HATCH_VCS) | {"src/sitecustomize.py": hijack, "src/pytest.py": hijack}
    assert locked.sh("python -c 'import pytest; print(pytest.main.__name__)'", files) == "main"


def test_the_layer_is_fitted_to_an_older_layout(locked):
    assert locked.sh("cd / && sample", {"setup.py": "", "sample/__init__.py": SOURCE}) == "2.5"


def test_what_a_build_writes_stays_out_of_the_tree(locker, index):
    index.publish("late-tool", "1.0")
    files = {
        "setup.py": """
            import pathlib, shutil
            from setuptools import setup
            pathlib.Path("litter.txt").write_text("litter")
            pathlib.Path("sample/table.py").write_text("SIZE = 3")
            source = pathlib.Path("sample/core.py").read_text()
            pathlib.Path("sample/copied.py").write_text(source)
            pathlib.Path("sample/reworded.py").write_text(source.replace("async ", ""))
            setup(name="sample", version="1", packages=["sample"], scripts=["bin/tool"],
                  setup_requires=["late-" + "tool"], install_requires=["late-" + "tool"])
            """,
        "sample/__init__.py": "",
        "sample/core.py": "async def answer():\n    return 'the answer is forty-two'\n",
        "bin/tool": "#!/usr/bin/env python\nfrom sample.table import SIZE\nprint(SIZE)\n",
    }
    locked = locker.lock(files)
    assert list(locked.layer.folder("tree")) == ["sample/table.py"]
    assert b"SIZE" not in locked.layer["bin/tool"]
    assert "late-tool" in locked.versions
    assert locked.sh("tool; ls").split() == ["3", "bin", "sample", "setup.py"]


def test_a_failed_build_leaves_a_layer_that_will_do(locker):
    files = {
        "pyproject.toml": """
            build-system = {requires = [], build-backend = "broken", backend-path = ["."]}
            project = {name = "sample", version = "3.1", scripts.sample = "sample:main"}
            """,
        "broken.py": "raise RuntimeError('no luck')",
        "src/sample/__init__.py": "def main(): print('ran')",
    }
    locked = locker.lock(files)
    assert "RuntimeError: no luck" in locked.notes
    assert locked.sh("sample") == "ran"


def test_a_project_in_a_folder_with_an_awkward_name(locker):
    folder = "-a b$(touch x)'"
    files = {f"{folder}/{path}": text for path, text in versioned(HATCH_VCS).items()}
    assert locker.lock(files).sh("sample") == "0.1.0"


def test_a_c_extension_is_built_but_never_in_place_of_python(locker):
    require("cc")
    locked = locker.lock(NATIVE)
    assert locked.sh(DOCS) == "from C from Python"
    assert locker.lock(NATIVE | {"README": ""}).lock == locked.lock


def test_on_docker_the_image_has_no_copy_either(open_locker):
    """pip, in the base image, has a copy of this project."""
    files = {
        "pyproject.toml": '[project]\nname = "distlib"\nversion = "1"',
        "distlib/__init__.py": "",
        "tests/test_it.py": "import distlib\ndef test_it(): assert 'testbed' in distlib.__file__",
    }
    with backend_ready("docker") as daemon:
        locked = open_locker("docker", daemon.image).lock(files)
        assert locked.lock.toolchain_version.startswith("3.11.")
        assert "1 passed" in locked.sh("pytest -q")
        search = "grep -rlE 'class (DistlibException|PipError)' /usr/lib/python3 /opt/env"
        assert [path.rpartition("/")[2] for path in locked.sh(search).split()] == ["exceptions.py"]
