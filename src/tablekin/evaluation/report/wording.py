"""The scores in a few words, for the terminal and for the top of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from tablekin.evaluation.estimates import at_least, excess
from tablekin.evaluation.fidelity.distances import mean_distance
from tablekin.evaluation.scores import TOPICS, Area, Distance, Scores, Topic, Verdict

LISTED_FINDINGS = 3
KEY_CHECKS = ("primary key", "unique", "foreign key", "distinct")
STEERED = "The output was steered, so it differs from the source on purpose. Only validity and privacy can fail it."
NOT_FOR_RELEASE = "These scores and the report come from the real data, and are not for release."
WORDS: dict[Verdict, str] = {"pass": "passed", "fail": "failed", "unclear": "not enough data to tell"}
CONSEQUENCES: dict[tuple[Topic, Verdict], str] = {
    ("validity", "pass"): "It keeps the real database's keys, rules and types.",
    ("validity", "fail"): "It breaks the real database's keys, rules or types, so it may not load in its place.",
    ("fidelity", "pass"): "Its statistics are close to the real ones.",
    ("fidelity", "fail"): "It differs from the real data in ways that could mislead an analysis or a test.",
    ("fidelity", "unclear"): "There are too few subjects for a wrong distribution to show.",
    ("privacy", "pass"): "The checks found no sign that it gives real subjects away.",
    ("privacy", "fail"): "Do not share this data: it gives real subjects away.",
    ("privacy", "unclear"): "No copying was found, but attacks can be judged only with enough unseen subjects.",
}
LARGE_TABLE = 500  # rows; the detector's AUC on a smaller one is mostly noise


@dataclass(frozen=True)
class Outcome:
    """The result of one area, in a line."""

    area: Area
    is_measured: bool
    text: str


def summary(scores: Scores) -> str:
    """A few plain lines."""
    words: dict[str, str] = {topic: f"{WORDS[verdict]}; " for topic, verdict in scores.verdicts.items()}
    lines = [
        f"{each.area.capitalize()}: {words.get(each.area, '')}{each.text}"
        for each in outcomes(scores)
        if each.is_measured or each.area in words
    ]
    if scores.of_proxies:
        faults = [each for each in scores.findings if each.stops_delivery][:LISTED_FINDINGS]
        return "\n".join([lines[0], *(f"  {each.where}: {each.problem}" for each in faults)])
    lines += [STEERED] * scores.steered + [NOT_FOR_RELEASE] * bool(scores.ledger)
    lines.append(f"Verdict: {headline(scores)}.")
    failures = [finding for finding in scores.findings if finding.level == "fail"]
    return "\n".join(lines + [f"  {finding.where}: {finding.problem}" for finding in failures[:LISTED_FINDINGS]])


def headline(scores: Scores) -> str:
    failed = {TOPICS[finding.area] for finding in scores.findings if finding.level == "fail"}
    if failed:
        return f"failed on {_listed([topic for topic in get_args(Topic) if topic in failed])}"
    unclear = _listed([topic for topic, verdict in scores.verdicts.items() if verdict == "unclear"])
    remarks = f" with {counted(len(scores.findings), 'remark')}" if scores.findings else ""
    unjudged = f", but {unclear} could not be judged" if unclear else ""
    return f"passed{'' if scores.full else ' the basic checks'}{remarks}{unjudged}"


def consequence(scores: Scores, topic: Topic) -> str:
    """What a verdict means for someone who has to approve a release."""
    verdict, findings = scores.verdicts[topic], [each for each in scores.findings if TOPICS[each.area] == topic]
    if topic == "fidelity" and scores.steered:
        return STEERED
    if topic == "privacy" and not scores.privacy.subjects:
        return "No generated table is protected, so nothing was checked."
    if topic == "privacy" and verdict == "fail" and not any(each.stops_delivery for each in findings):
        return "Do not share the model: it tells who was in training. No leak was found in the data itself."
    if findings and verdict != "fail":
        return f"No check failed. Read the {counted(len(findings), 'remark')} before you share it."
    return CONSEQUENCES[topic, verdict]


def detector_auc(scores: Scores) -> float:
    """The mean over the large tables, or over all if none is large. No table counts as better than a coin toss."""
    large = {table.name for table in scores.tables if table.real_rows >= LARGE_TABLE}
    counted_ones = [each for each in scores.detection if each.table in large] or scores.detection
    return float(np.mean([max(each.auc.value, 0.5) for each in counted_ones]))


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
    return [Outcome(area, bool(text), text or _why_not(scores, area)) for area, text in texts.items()]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _why_not(scores: Scores, area: Area) -> str:
    if area == "privacy":
        if not scores.privacy.subjects:
            return "no generated table is protected"
        return (
            f"{'too few' if any(scores.privacy.subjects.values()) else 'no'} unseen subjects to measure attacks against"
        )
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
    worst = max(scores.detection, key=lambda each: each.auc.value - 2 * each.auc.error)
    at_worst = f", and {worst.auc.value:.2f} on {worst.table}" * (len(scores.detection) > 1)
    return f"a detector's AUC is {detector_auc(scores):.2f}{at_worst} (a second real sample: 0.50)"


def _utility(scores: Scores) -> str | None:
    if not (utility := scores.utility):
        return None
    return f"{utility.metric} {utility.synthetic:.2f} for {utility.column} (trained on real rows: {utility.real:.2f})"


def _privacy(scores: Scores) -> str | None:
    privacy, parts = scores.privacy, []
    copies = [each for each in privacy.reuse if each.kind not in ("personal", "passages")]
    if copies and excess(most := max(copies, key=excess)) > 0:
        what = "near" if most.kind.startswith("near") else "exact"
        parts.append(
            f"{percent(most.share.value)} {what} copies in {most.table} (chance: {percent(most.reference.value)})"
        )
    elif privacy.reuse:
        parts.append("no more copies than chance gives" if copies else "personal values compared")
    attacks = [(each.subject, each.attack_auc) for each in privacy.closeness]
    attacks += [(f"the model of {each.subject}", each.auc) for each in privacy.likelihood]
    # A wide margin says nothing either way, and its figure would only alarm.
    if clear := [(target, auc) for target, auc in attacks if at_least(auc) > 0.5 or not auc.is_unclear]:
        # The figure that stands furthest above its error, as the largest is most often a small table's noise.
        target, auc = max(clear, key=lambda each: (each[1].value - 0.5) / each[1].error)
        parts.append(f"a membership attack on {target} has AUC {auc.value:.2f} ± {2 * auc.error:.2f} (safe: 0.50)")
    if unclear := [each.subject for each in privacy.closeness if (each.subject, each.attack_auc) not in clear]:
        names = ", ".join(unclear) if len(unclear) <= LISTED_FINDINGS else counted(len(unclear), "table")
        parts.append(f"too few unseen subjects to judge closeness for {names}")
    if parts and not privacy.closeness:
        parts.append(_why_not(scores, "privacy"))
    return "; ".join(parts) or None
