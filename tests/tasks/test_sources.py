import pytest

from stress_stack.domain.errors import InputError
from stress_stack.spec.expression_fields import CANDIDATE_FIELDS
from stress_stack.spec.top_level_keys import Spec
from stress_stack.tasks.sources.hunt import HuntedFix, read_fixes, write_fixes
from stress_stack.tasks.sources.registry import SOURCES


def test_the_spec_offers_just_the_registered_sources():
    assert CANDIDATE_FIELDS["source"].choices == tuple(SOURCES)


@pytest.mark.parametrize("name", SOURCES)
def test_each_source_reads_the_limit_that_is_named_after_it(name):
    spec = Spec.model_validate({"version": 1, "stages": {"mine": {f"{name}_limit": 7}}})
    assert SOURCES[name].limit_in(spec) == 7


def test_a_hunts_fixes_are_read_back_or_refused_with_the_remedy(tmp_path):
    folder, fix = tmp_path / "hunts/parser", HuntedFix("id", "before", "commit", "It crashes.")
    folder.mkdir(parents=True)
    write_fixes(folder, [fix])
    assert read_fixes(tmp_path) == (fix,)
    for text, remedy in (("[", "hunt parser --rounds 0"), ('{"format_version": 2}', "Upgrade")):
        (folder / "fixes.json").write_text(text)
        with pytest.raises(InputError, match=remedy):
            read_fixes(tmp_path)
