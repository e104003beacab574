"""What each playbook tells its agents, and which demands our code enforces for it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class PlaybookMethod:
    enforced: str
    advice: Mapping[str, str]
    """Advice for the brief, by the kind of step."""
    needs_cause: bool = False
    is_phased: bool = False


METHODS: Mapping[str, PlaybookMethod] = {
    "feature": PlaybookMethod(
        "Each requirement has a step and a check, and the checks' commands must pass.",
        {
            "recon": "Find where this belongs, the nearest thing like it, and what it must not "
            "break. Make each requirement something that a user could observe.",
            "plan": "Plan the smallest design that meets the requirements, with tests and docs.",
            "implement": "Follow the code around you. Add tests that fail without the feature.",
            "review": "Look for a requirement that is unmet or untested, for unhandled input, "
            "and for what nobody asked for.",
        },
    ),
    "bug": PlaybookMethod(
        "Recon must give the cause. A test must fail before the fix, and pass unedited after it.",
        {
            "recon": 'Trace the symptom to where it starts, and give that as "cause", with its '
            "file and line. Look for the same fault elsewhere.",
            "plan": "Plan a fix of the cause. A step before it writes the failing test.",
            "prepare": "Write a test that fails because of this bug, and don't fix the bug. Give "
            "the command that runs just that test. It will be run, and must fail.",
            "implement": "Fix the cause, with as small a change as will do.",
            "review": "Ask whether the cause is fixed or only the reported case, and whether "
            "the test failed for the right reason.",
        },
        needs_cause=True,
    ),
    "refactor": PlaybookMethod(
        "Tests must pin the behaviour before the change, and pass unedited after it.",
        {
            "recon": "Find every caller of the code, the behaviour that they rely on, and what "
            "of it no test covers. One requirement is that this behaviour stays the same.",
            "plan": "Plan small moves, each of which leaves the tests passing.",
            "prepare": "Add tests that pin today's behaviour through its public interface, where "
            "none do, and change nothing else. Give the command that runs the tests of this "
            "code, old and new. It will be run, and must pass.",
            "implement": "Change the structure and no behaviour. If you meet a bug, report it "
            "and leave it.",
            "review": "Any change in behaviour is Important, even one for the better. Look for "
            "callers that were missed, and for dead code.",
        },
    ),
    "performance": PlaybookMethod(
        "Recon must give the cause. One unedited benchmark is run before and after, and must "
        "improve by work.min_gain.",
        {
            "recon": 'Find where the time or memory goes, and give that as "cause". Say what '
            "you measured and what you infer.",
            "plan": "Plan the one change with the largest expected gain. Results must not change.",
            "prepare": "Write a benchmark of the slow case, and optimise nothing. Give a command "
            "whose last line of output is one number. It will be run several times.",
            "implement": "Improve what the benchmark stands for. Results must stay the same.",
            "review": "Look for a gain that holds only on the benchmark's input, for changed "
            "results, and for caches that can go stale or grow without limit.",
        },
        needs_cause=True,
    ),
    "migration": PlaybookMethod(
        "The plan has phases. Each is implemented, gated, reviewed and committed before the next.",
        {
            "recon": "List every use of what is being replaced, in stored data and configuration "
            "too, and who outside depends on it.",
            "plan": "Plan phases that each leave the product working and can be reverted alone: "
            "add the new way, move its users, remove the old.",
            "implement": "Do the current phase and no later one.",
            "review": "Judge whether the product works at the end of this phase, and whether "
            "the phase can be reverted. What a later phase covers is not missing.",
        },
        is_phased=True,
    ),
}
