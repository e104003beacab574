import pytest
from hypothesis import given
from hypothesis import strategies as st

from stress_stack.domain.errors import PatchError
from stress_stack.store.objects import Objects
from stress_stack.store.patches import apply_patch, changed_lines, diff, read_checkout
from stress_stack.store.trees import Entry, Mode, Tree

PATHS = ["a.py", "a b.txt", "é/ü.py", "d/e/f", 'q"uote', "d/new\nline", ".gitattributes"]
CONTENTS = st.one_of(
    st.binary(max_size=30),
    st.sampled_from([b"a\r\nb\r\n", b"a\nb", b"caf\xe9\n", b"* text=auto eol=crlf\n", b"x \n\t\n"]),
)
FILES = st.dictionaries(
    st.sampled_from(PATHS),
    st.tuples(st.sampled_from([Mode.FILE, Mode.EXECUTABLE]), CONTENTS),
    min_size=1,
)
PATCH = "--- a/m.py\n+++ b/m.py\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return Objects(tmp_path_factory.mktemp("objects"))


@pytest.fixture
def start(objects):
    return Tree.of(objects, {"m.py": b"one\ntwo\n", ".gitignore": b"*.log\nvenv/\n"})


@given(old=FILES, new=FILES)
def test_a_diff_leads_from_one_tree_to_the_other(objects, old, new):
    before, after = (
        Tree.of(objects, {p: Entry(mode, objects.put(raw)) for p, (mode, raw) in files.items()})
        for files in (old, new)
    )
    patch = diff(before, after)
    assert (apply_patch(before, patch) if patch else before).digest == after.digest


@pytest.mark.parametrize(
    "saved",
    [
        PATCH.encode("utf-8-sig"),
        PATCH.replace("\n", "\r\n").encode(),
        PATCH.replace("\n", "\r\n").encode("utf-16"),
        PATCH.rstrip("\n").encode(),
        PATCH.replace("a/m", "m").replace("b/m", "m").encode(),
        PATCH.replace("-1,2 +1,2", "-1,5 +1,7").encode(),
        f"Here is my fix:\n\n{PATCH}".encode(),
    ],
)
def test_a_patch_applies_however_it_was_saved(start, saved):
    assert apply_patch(start, saved)["m.py"] == b"one\n2\n"


LINES = st.lists(st.sampled_from([b"", b"a", b"b", b" c", b"-- d", b"diff e"]), min_size=2)
TEXTS = st.tuples(st.sampled_from([b"\n", b"\r\n"]), LINES, LINES)


@given(texts=st.dictionaries(st.sampled_from(PATHS), TEXTS), saved=st.sampled_from(["\n", "\r\n"]))
def test_a_patch_in_text_mode_keeps_each_files_own_line_ends(objects, texts, saved):
    old = {path: end.join(lines) for path, (end, lines, _) in texts.items()}
    new = {path: end.join(lines) for path, (end, _, lines) in texts.items()}
    before = Tree.of(objects, {**old, "dos": b"one\r\n\r\ntwo\r\n", "unix": b"one\n"})
    after = before.edit({**new, "dos": b"one\r\n\r\n2\r\n", "unix": b"1\n", "new": b"x\n"})
    text = diff(before, after).decode().replace("\r\n", "\n")
    assert dict(apply_patch(before, text.replace("\n", saved).encode())) == dict(after)


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ("I could not solve it.", "is malformed"),
        (PATCH.replace("two", "three"), "does not apply"),
        (PATCH.replace("a/m.py", '"a/\\x"').replace("two", "x"), "does not apply"),
        (PATCH.replace("m.py", "gone.py"), "does not apply: the tree has no gone.py"),
        ("--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n", "leaves the tree"),
        ("--- /dev/null\n+++ b/.git/config\n@@ -0,0 +1 @@\n+x\n", "leaves the tree"),
        (
            "diff --git a/s b/s\nnew file mode 160000\n--- /dev/null\n+++ b/s\n"
            f"@@ -0,0 +1 @@\n+Subproject commit {'1' * 40}\n",
            "adds a submodule",
        ),
    ],
)
def test_a_bad_patch_is_refused_with_its_reason(start, patch, reason):
    with pytest.raises(PatchError, match=reason):
        apply_patch(start, patch.encode())


def test_changed_lines_are_numbered_on_each_side(start):
    lines = changed_lines(start, start.edit({"m.py": b"zero\none\n2\n"}), "m.py")
    assert (lines.removed, lines.added) == ({2}, {1, 3})


def test_a_checkout_is_read_without_what_it_ignores(start, tmp_path):
    start.write_to(tmp_path)
    for name in ("run.log", "venv/lib.py", "new.py", ".git/HEAD"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "m.py").unlink()
    assert sorted(read_checkout(start, tmp_path)) == [".gitignore", "new.py"]
