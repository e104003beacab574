import socket

from support.sandboxes import require
from support.trials import Story

MANIFEST = '[package]\nname = "tool"\nversion = "0.1.0"\nedition = "2021"\n'
SPEC = "version: 1\ntarget: {repo: project}\nstages: {mine: {sources: [history]}}\n"
LIBRARY = """
    pub fn scaled(n: u32) -> u32 {{ n * {by} }}
    #[test]
    fn scales() {{ assert_eq!(scaled(1), {by}) }}
"""


def test_a_commit_from_before_cargo_stops_nothing(tmp_path):
    require("bwrap", "cargo", "cc")
    story = Story(tmp_path)
    story.commit("start", "Start", {"src/lib.rs": LIBRARY.format(by=2)})
    story.commit("old", "Scale by three", {"src/lib.rs": LIBRARY.format(by=3)})
    story.commit("cargo", "Build with Cargo", {"Cargo.toml": MANIFEST})
    (tmp_path / "stress.yaml").write_text(SPEC)
    story.cli("select", status=1)
    assert "Cargo.toml" in story.fate("old")["detail"]


def test_a_commit_whose_dependency_is_out_of_reach_is_passed_over_and_tried_again(tmp_path):
    require("bwrap", "cargo", "cc")
    story = Story(tmp_path)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}/gone"
        old = f'{MANIFEST}[dependencies]\ngone = {{ git = "{url}" }}\n'
        story.commit("start", "Start", {"Cargo.toml": old, "src/lib.rs": LIBRARY.format(by=2)})
        story.commit("old", "Scale by three", {"src/lib.rs": LIBRARY.format(by=3)})
        story.commit("today", "Need nothing", {"Cargo.toml": MANIFEST})
        (tmp_path / "stress.yaml").write_text(SPEC)
        notes = story.cli("validate", "--json").json["notes"]
    assert any("could not be downloaded" in note and "scale-by-three" in note for note in notes)
    steps = story.cli("plan", "--json").json["steps"]
    assert [step["action"] for step in steps if step["id"] == "validate"] == ["run"]
