"""Reading task.json: what a task is graded with, whichever release wrote it."""

import json

import pytest

from stress_stack.domain.errors import InputError
from stress_stack.tasks.task import GradingSettings, load_task
from support.shipped import released_output

ANY_LANGUAGE = ("*/pyvenv.cfg", "*/CACHEDIR.TAG")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    output = released_output(tmp_path_factory.mktemp("released"))
    return json.loads(min(output.glob("tasks/*/task.json")).read_text())


@pytest.fixture
def load(released, tmp_path):
    def load(image="python:3.12-slim", version="3.12.1", **fields):
        environment = released["environment"] | {"image": image, "toolchain_version": version}
        record = released | {"environment": environment} | fields
        (tmp_path / "task.json").write_text(json.dumps(record))
        return load_task(tmp_path)

    return load


@pytest.mark.parametrize(
    ("language", "made_folders", "test_names"),
    [
        ("python", (), ()),
        ("go", (), ("*_test.go",)),
        ("rust", ("target/CACHEDIR.TAG",), ()),
        ("javascript", ("node_modules/*",), ()),
        ("cpp", ("*/CMakeCache.txt",), ()),
        ("not installed", (), ()),
    ],
)
def test_a_released_task_gets_what_its_release_knew(load, language, made_folders, test_names):
    grading = load(language=language).grading
    assert (grading.made_folders, grading.test_names) == (ANY_LANGUAGE + made_folders, test_names)
    assert grading.toolchain == "3.12"


@pytest.mark.parametrize(
    ("language", "recorded", "version", "image"),
    [
        ("javascript", "node:22-bookworm", "20.20.2", "node:20.20-bookworm"),
        ("go", "golang:1.26", "1.22.3", "golang:1.22"),
        ("rust", "rust:1.95-slim", "1.85.1", "rust:1.85-slim"),
        ("cpp", "gcc:12", "13", "gcc:13"),
        ("python", "python:3.12-slim", "3.9.2", "python:3.9-slim"),
        ("python", "python:3.12", "3.12.1", "python:3.12"),
        ("python", "python:3", "3.12.1", "python:3"),
        ("python", "python:latest", "3.12.1", "python:latest"),
        ("javascript", "node:22-bookworm@sha256:00", "22.1.0", "node:22-bookworm@sha256:00"),
        ("javascript", "company/node:22", "20.20.2", "company/node:22"),
        ("rust", "rustlang/rust:nightly-slim", "1.97.0-nightly", "rustlang/rust:nightly-slim"),
    ],
)
def test_a_released_task_gets_the_image_of_the_toolchain_that_ran(
    load, language, recorded, version, image
):
    assert load(recorded, version, language=language).grading.image == image


def test_recorded_settings_are_taken_as_they_are(load):
    grading = {"image": "own:1", "toolchain": "3.9", "made_folders": ["out/*"], "test_names": []}
    assert load(grading=grading).grading == GradingSettings("own:1", "3.9", ("out/*",), ())


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"format_version": 2}, "Upgrade stress-stack"), ({"grading": {}}, "is damaged: grading")],
)
def test_a_newer_or_damaged_record_is_refused(load, fields, message):
    with pytest.raises(InputError, match=message):
        load(**fields)
