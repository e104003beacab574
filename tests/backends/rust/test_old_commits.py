"""Old commits that can't be built are passed over, and stop nothing."""

import socket

import pytest

from support.sandboxes import require
from support.scenario import Scenario

MANIFEST = '[package]\nname = "tool"\nversion = "0.1.0"\nedition = "2021"\n'
SPEC = "version: 1\ntarget: {repo: project}\nstages: {mine: {sources: [history]}}\n"
LIBRARY = """
    pub fn scaled(n: u32) -> u32 {{ n * {by} }}
    #[test]
    fn scales() {{ assert_eq!(scaled(1), {by}) }}
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    require("bwrap", "cargo", "cc")
    story = Scenario(tmp_path_factory.mktemp("old-commits"))
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}/gone"
        manifest = f'{MANIFEST}[dependencies]\ngone = {{ git = "{url}" }}\n'
        # Cargo waits longer before each retry.
        cargo = {"Cargo.toml": manifest, ".cargo/config.toml": "net.retry = 1\n"}
        story.commit("start", "Start", {"src/lib.rs": LIBRARY.format(by=2)})
        story.commit("before cargo", "Scale by three", {"src/lib.rs": LIBRARY.format(by=3)})
        story.commit("cargo", "Build with Cargo", cargo)
        story.commit("out of reach", "Scale by four", {"src/lib.rs": LIBRARY.format(by=4)})
        story.commit("today", "Need nothing", {"Cargo.toml": MANIFEST})
        (story.folder / "stress.yaml").write_text(SPEC)
        story.notes = story.cli("validate", "--json").json["notes"]
        story.steps = story.cli("plan", "--json").json["steps"]
        story.cli("select", status=1)
    return story


def test_a_commit_from_before_cargo_stops_nothing(story):
    assert "Cargo.toml" in story.disposition("before cargo")["detail"]


def test_a_commit_whose_dependency_is_out_of_reach_is_passed_over_and_tried_again(story):
    assert any("could not be downloaded" in n and "scale-by-four" in n for n in story.notes)
    assert [step["action"] for step in story.steps if step["id"] == "validate"] == ["run"]
