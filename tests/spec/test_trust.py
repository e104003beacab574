"""The stored record of trust. What trust allows is tested with the commands that need it."""

import json

import pytest

from stress_stack.spec import trust
from stress_stack.spec.loader import config_folder, load_spec


@pytest.fixture
def loaded(tmp_path):
    (tmp_path / "stress.yaml").write_text("version: 1\ngate: {verify: make test}\n")
    return load_spec(folder=tmp_path)


@pytest.fixture
def record(loaded):
    trust.grant(loaded)
    assert allowed(loaded) == (True, True)
    (path,) = (config_folder() / "trusted").iterdir()
    return path


def allowed(loaded):
    return not trust.untrusted(loaded), trust.trusts_code(loaded)


def test_a_newer_releases_record_grants_nothing_and_is_not_replaced(loaded, record):
    newer = json.dumps(json.loads(record.read_text()) | {"format_version": 2})
    record.write_text(newer)
    assert allowed(loaded) == (False, False)
    for attempt in (trust.require_trust, trust.grant):
        with pytest.raises(trust.UntrustedError, match="has format 2"):
            attempt(loaded)
    assert record.read_text() == newer
    assert trust.revoke(loaded)
    trust.grant(loaded)
    assert allowed(loaded) == (True, True)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format_version": 1}', '{"installs": true}'])
def test_a_damaged_record_grants_nothing_and_is_replaced(loaded, record, text):
    record.write_text(text)
    assert allowed(loaded) == (False, False)
    trust.grant(loaded)
    assert allowed(loaded) == (True, True)


def test_a_record_of_the_first_release_covers_installs(loaded, record):
    fields = json.loads(record.read_text())
    del fields["installs"]
    record.write_text(json.dumps(fields))
    assert allowed(loaded) == (True, True)
