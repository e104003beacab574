import shutil

import pytest

from support.model_server import model_server
from support.parcels import LABELS, PRICES, Parcels


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    parcels = Parcels(tmp_path_factory.mktemp("shipped"))
    assert sorted(parcels.run()["task_ids"]) == [LABELS, PRICES]
    return parcels.output


@pytest.fixture
def parcels(shipped, tmp_path):
    own = Parcels(tmp_path)
    shutil.copytree(shipped, own.output, symlinks=True)
    return own


@pytest.fixture
def server():
    with model_server() as running:
        yield running
