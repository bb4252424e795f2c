"""The scores in a few words, for the terminal and for the top of the report."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tablekin.evaluation.estimates import excess_matches, too_close
from tablekin.evaluation.fidelity.distances import mean_distance
from tablekin.evaluation.scores import Area, Distance, Scores

LISTED_FINDINGS = 3
KEY_CHECKS = ("primary key", "unique", "foreign key", "distinct")
STEERED = "The output was steered, so it differs from the source on purpose. Only validity and privacy can fail it."
CONSEQUENCES: dict[Area, str] = {
    "privacy": "Do not share this data: it gives real subjects away.",
    "validity": "It breaks the real database's keys, rules or types, so it may not load in its place.",
    "fidelity": "Its columns do not behave like the real ones, so analyses of it would mislead.",
    "relations": "Its rows are not linked as the real ones are, so joins and sequences would mislead.",
    "detection": "Its rows are easy to tell from real ones.",
}


@dataclass(frozen=True)
class Outcome:
    """The result of one area, in a line."""

    area: Area
    status: Literal["fail", "remark", "pass", "unmeasured"]
    text: str


def summary(scores: Scores) -> str:
    """A few plain lines."""
    lines = [
        f"{each.area.capitalize()}: {each.text}"
        for each in outcomes(scores)
        if each.status != "unmeasured" or each.area == "privacy"
    ]
    lines += [STEERED] * scores.steered
    lines.append(f"Verdict: {headline(scores)}.")
    failures = [finding for finding in scores.findings if finding.level == "fail"]
    return "\n".join(lines + [f"  {finding.where}: {finding.problem}" for finding in failures[:LISTED_FINDINGS]])


def headline(scores: Scores) -> str:
    if not scores.passed:
        *others, last = (each.area for each in outcomes(scores) if each.status == "fail")
        return f"failed on {', '.join(others)}{' and ' * bool(others)}{last}"
    remarks = f" with {counted(len(scores.findings), 'remark')}" if scores.findings else ""
    return f"passed{'' if scores.full else ' the basic checks'}{remarks}"


def conclusion(scores: Scores) -> str:
    """What the verdict means for someone who has to approve a release."""
    statuses = {each.area: each.status for each in outcomes(scores)}
    if not scores.passed:
        return " ".join(consequence for area, consequence in CONSEQUENCES.items() if statuses[area] == "fail")
    likeness = "The synthetic data keeps the real database's keys and types, and its statistics are close."
    if any(finding.area != "privacy" for finding in scores.findings):
        likeness = "The synthetic data keeps the real database's keys and most of its statistics; see the remarks."
    if scores.steered:
        likeness = f"The synthetic data keeps the real database's keys and types. {STEERED}"
    if statuses["privacy"] == "unmeasured":
        return f"{likeness} Its privacy was not measured."
    if statuses["privacy"] == "remark":
        return f"{likeness} Read the remarks on privacy before you share it."
    if not scores.privacy.closeness:
        return f"{likeness} It shows no sign of exact copying; near copies could not be tested without unseen subjects."
    return f"{likeness} The privacy checks found no sign that it gives real subjects away."


def outcomes(scores: Scores) -> list[Outcome]:
    texts: dict[Area, str | None] = {
        "validity": _validity(scores),
        "fidelity": _distances(
            {
                "columns": [column.shape for table in scores.tables for column in table.columns],
                "pairs": [table.pairs.distance for table in scores.tables if table.pairs],
            }
        ),
        "relations": _distances(
            {
                "links": [relation.pairs.distance for relation in scores.relations if relation.direct],
                "child counts": [counts.distance for counts in scores.child_counts],
                "sequences": [table.sequence.distance for table in scores.tables if table.sequence],
            }
        ),
        "detection": _detection(scores),
        "utility": _utility(scores),
        "privacy": _privacy(scores),
    }
    return [_outcome(scores, area, text) for area, text in texts.items()]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _outcome(scores: Scores, area: Area, text: str | None) -> Outcome:
    levels = {finding.level for finding in scores.findings if finding.area == area}
    if text is None and not levels:
        return Outcome(area, "unmeasured", _why_not(scores, area))
    return Outcome(area, "fail" if "fail" in levels else "remark" if levels else "pass", text or "")


def _why_not(scores: Scores, area: Area) -> str:
    if area == "privacy":
        if not scores.privacy.subjects:
            return "no generated table is protected"
        return f"{'too few' if any(scores.privacy.subjects.values()) else 'no'} unseen subjects to measure it against"
    if area == "utility" and not scores.target:
        return "no target was chosen"
    return "nothing to measure" if scores.full or area == "utility" else "not among the basic checks"


def _validity(scores: Scores) -> str:
    checked = [counted(sum(scores.checks.get(kind, 0) for kind in KEY_CHECKS), "key")]
    if rules := scores.checks.get("rule", 0) - sum(fault.kind == "unchecked rule" for fault in scores.faults):
        checked.append(counted(rules, "rule"))
    faults = sum(finding.area == "validity" and finding.level == "fail" for finding in scores.findings)
    columns = counted(scores.checks.get("column", 0), "column")
    return f"{', '.join(checked)} and {columns} checked, {counted(faults, 'fault') if faults else 'no faults'}"


def _distances(groups: dict[str, list[Distance]]) -> str | None:
    means = {what: mean for what, distances in groups.items() if (mean := mean_distance(distances))}
    if not means:
        return None
    values = ", ".join(f"{what} off by {mean.value:.1%}" for what, mean in means.items())
    return f"{values} (a second real sample: {', '.join(f'{mean.reference:.1%}' for mean in means.values())})"


def _detection(scores: Scores) -> str | None:
    if not scores.detection:
        return None
    auc = np.mean([each.auc.value for each in scores.detection])
    return f"a detector's AUC is {auc:.2f} (a second real sample: 0.50)"


def _utility(scores: Scores) -> str | None:
    if not (utility := scores.utility):
        return None
    return f"{utility.metric} {utility.synthetic:.2f} for {utility.column} (trained on real rows: {utility.real:.2f})"


def _privacy(scores: Scores) -> str | None:
    privacy, parts = scores.privacy, []
    # A wide margin says nothing either way, and its figure would only alarm.
    clear = [each for each in privacy.closeness if too_close(each) or not each.attack_auc.is_unclear]
    if clear:
        # The figure that stands furthest above its error, as the largest is most often a small table's noise.
        worst = max(clear, key=lambda each: (each.attack_auc.value - 0.5) / each.attack_auc.error)
        auc = worst.attack_auc
        parts.append(
            f"a membership attack on {worst.subject} has AUC {auc.value:.2f} ± {2 * auc.error:.2f} (safe: 0.50)"
        )
    copies = [each for each in privacy.reuse if each.kind != "personal"]
    if copies and excess_matches(most := max(copies, key=excess_matches)) > 0:
        parts.append(
            f"{percent(most.share.value)} exact copies in {most.table} (chance: {percent(most.reference.value)})"
        )
    elif copies:
        parts.append("no more exact copies than chance gives")
    elif privacy.reuse:
        parts.append("personal values compared")
    if unclear := [each.subject for each in privacy.closeness if each not in clear]:
        names = ", ".join(unclear) if len(unclear) <= LISTED_FINDINGS else counted(len(unclear), "table")
        parts.append(f"too few unseen subjects to judge closeness for {names}")
    if parts and not privacy.closeness:
        parts.append("no unseen subjects to measure closeness against")
    return "; ".join(parts) or None
