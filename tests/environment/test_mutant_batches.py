"""A variant's script must write the very bytes that the variant was made from."""

import subprocess
import tempfile
from base64 import b64decode
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from stress_stack.environment.mutant_batches import Variant

NAME = "-it's a $(file) \n.py"
PARTS = st.binary(max_size=6) | st.sampled_from([b"%s\\n'", b"aa", b"\0" + b"7"])


@given(PARTS, PARTS, PARTS, PARTS)
def test_the_shell_and_we_make_the_same_file(head, before, after, tail):
    old, new = {NAME: head + before + tail}, {NAME: head + after + tail}
    variant = Variant.of(old, new, "`title`; 'quoted'")
    assert variant.files(old) == new
    assert len(b64decode(variant.splices[0].middle)) <= len(after)
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        Path(one, NAME).write_bytes(old[NAME])
        script = variant.script() + b'printf %s "$title"'
        printed = subprocess.check_output("/bin/sh", input=script, env={"old": one, "new": other})
        assert Path(other, NAME).read_bytes() == new[NAME]
    assert printed.decode() == variant.title
