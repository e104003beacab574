"""Runs of the verifier on the reference that serve two gates, or many tasks, at once.

Such a run counts only if it finds nothing wrong. If it does, each gate makes its own, and a test
that failed gets no second chance by that.
"""

from dataclasses import replace

from stress_stack.domain.testing import Outcome, RunReport, RunRequest
from stress_stack.environment.container import ELSEWHERE
from stress_stack.tasks.validation.trial import Trial
from stress_stack.tasks.validation.verdict import Gate

_WHOLE = Gate.VERIFIER_INTEGRITY.value


def verify_targets(trial: Trial) -> RunReport | None:
    """The targets on their own, watched as closely as a solver's would be."""
    if trial.change.covering:
        trial.followed = _clean(trial, "pass_after-alone", trial.verifier_request(trial.targets))
    return trial.followed


def verify_base(trial: Trial) -> RunReport | None:
    """Tasks from the base tree have one reference, and verifiers that differ in their targets."""
    if trial.followed is None:
        return None
    request = replace(trial.verifier_request(), targets=(), sources=trial.suite.sources)
    report = _clean(trial, _WHOLE, request)
    return report if report and set(trial.followed.alterations) <= set(report.alterations) else None


def verify_elsewhere(trial: Trial) -> bool:
    """Whether all that count pass at another date and zone. The base tree has such a run."""
    if trial.change.covering or trial.doubts:
        return False
    tests = (trial.targets | trial.kept) - trial.readers()
    request = replace(trial.verifier_request(tests), conditions=ELSEWHERE)
    name = "deterministic-elsewhere"
    report = _clean(trial, name, request) if request.targets else None
    if report and not report.alterations:
        trial.verified, trial.evidence[_WHOLE] = report, trial.evidence[name]
    return report is not None


def _clean(trial: Trial, name: str, request: RunRequest) -> RunReport | None:
    report = trial.run(name, trial.solution, request, trial.files.digest)
    failing = set(request.required) - report.having(Outcome.PASSED)
    trial.faltered |= failing
    return None if failing or report.tampering else report
