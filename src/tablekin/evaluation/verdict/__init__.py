"""From figures to findings in plain words, and from findings to a verdict on validity, on fidelity and on privacy.

Each topic's module has its thresholds. A distance counts only by its excess over what a second real sample could
score, and an estimate only by what is left of it after its error, so small tables raise no false alarms.
"""

from collections import Counter

from tablekin.evaluation.scores import TOPICS, Finding, Scores, Topic, Verdict
from tablekin.evaluation.verdict import fidelity, privacy, texts, validity
from tablekin.evaluation.verdict.findings import Ranked


def with_verdict(scores: Scores) -> Scores:
    findings = _ranked(
        [*privacy.findings(scores), *validity.findings(scores), *fidelity.findings(scores), *texts.findings(scores)],
        scores.steered,
    )
    failed = {TOPICS[finding.area] for finding in findings if finding.level == "fail"}
    clear: dict[Topic, bool] = {
        "validity": True,
        "fidelity": fidelity.is_clear(scores),
        "privacy": privacy.is_clear(scores),
    }
    verdicts: dict[Topic, Verdict] = {
        topic: "fail" if topic in failed else "pass" if is_clear else "unclear" for topic, is_clear in clear.items()
    }
    return scores.model_copy(update={"findings": findings, "verdicts": verdicts, "passed": not failed})


def _ranked(found: list[Ranked], steered: bool) -> tuple[Finding, ...]:
    """Failures first, led by those that stop delivery. The worst of each cause comes before the second of any."""
    seen, ranked = Counter[tuple[str, str]](), []
    for cause, size, finding in sorted(found, key=lambda each: -each.size):
        finding = _excused(finding) if steered and TOPICS[finding.area] == "fidelity" else finding
        seen[cause, finding.level] += 1
        ranked.append(
            ((finding.level != "fail", not finding.stops_delivery, seen[cause, finding.level], -size), finding)
        )
    return tuple(finding for _, finding in sorted(ranked, key=lambda each: each[0]))


def _excused(finding: Finding) -> Finding:
    advice = "Steering may cause this. To judge the model itself, sample without it."
    return finding.model_copy(update={"level": "remark", "advice": advice})
