import pytest

from support.agent_checkout import AgentCheckout
from support.model_server import model_server


@pytest.fixture
def project(tmp_path, monkeypatch):
    return AgentCheckout(tmp_path, monkeypatch)


@pytest.fixture
def server():
    with model_server() as running:
        yield running


@pytest.fixture
def service(project, server, monkeypatch):
    """The server, with the product pointed at it."""
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    return server
