import pytest

from stress_stack.cli.commands.grade import score_text


@pytest.mark.parametrize(
    ("score", "text"),
    [(0.0, "0"), (1.0, "1"), (0.6, "0.6"), (2 / 3, "0.667"), (0.99995, "0.999"), (1e-05, "0.001")],
)
def test_a_printed_score_is_never_rounded_to_0_or_1(score, text):
    assert score_text(score) == text
