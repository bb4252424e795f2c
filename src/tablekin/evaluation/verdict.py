"""From figures to findings in plain words. The thresholds are here, and what counts as sure is in `estimates`.

A distance counts only by its excess over what a second real sample could score, and an estimate only by what is
left of it after its error, so small tables raise no false alarms.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tablekin.evaluation.estimates import at_least, excess_matches, too_close
from tablekin.evaluation.report.wording import counted, percent
from tablekin.evaluation.scores import (
    Area,
    Closeness,
    ExactMatches,
    Fault,
    Finding,
    Level,
    Pairs,
    PairScore,
    Scores,
    TableScores,
)
from tablekin.kinds import Kind

# Each pair is where a remark begins and where a failure does.
COLUMN_EXCESS = (0.05, 0.25)
CHILD_COUNT_EXCESS = (0.05, 0.25)
DEPENDENCE_LOST = (0.05, 0.15)
DETECTOR_AUC = (0.7, 0.9)
PAIR_EXCESS = 0.1
LEAST_KEPT = 0.5
STRONG_LOSS = 0.35
ROWS_TO_LEARN_FROM = 500
UTILITY_KEPT = 0.8
UNSAFE_CLOSENESS = 0.55
COPIES_EXCESS = (0.005, 0.02)
CHANCE_MATCHES = 0.5

ROW_TO_ROW = ", row to row"
MORE_EFFORT = "Train for longer with `--effort best`"
DECLARE_RULE = f"{MORE_EFFORT}. If a rule ties them, declare it under `rules`."
FEW_ROWS = (
    "Little can be learned from {} without copying them. Give it more data, declare the tie under `rules`, "
    "or set `synthesize: false` if the table is public."
)
FAULTS: dict[str, tuple[Level, str]] = {
    "missing table": ("fail", "The table is missing."),
    "empty table": ("fail", "The table is empty, and the real one is not."),
    "extra table": ("remark", "The real data has no such table."),
    "missing column": ("fail", "Missing from the synthetic table."),
    "extra column": ("remark", "Not in the real table."),
    "column order": ("remark", "The columns are in another order."),
    "type": ("fail", "The type is {detail}."),
    "type width": ("remark", "The type is {detail}."),
    "missing values": ("fail", "Missing in {rows}, and never in the real data."),
    "primary key": ("fail", "The primary key repeats in {rows}."),
    "unique": ("fail", "A unique key repeats in {rows}."),
    "foreign key": ("fail", "The foreign key matches nothing in {detail} in {rows}."),
    "distinct": ("fail", "Columns that must differ are equal in {rows}."),
    "rule": ("fail", "The rule {detail} is broken in {rows}."),
    "unchecked rule": ("remark", "The rule {detail} was not checked."),
}

Ranked = tuple[float, Finding]


def with_verdict(scores: Scores) -> Scores:
    """The scores with their findings: failures first, and the worst of each kind first."""
    ranked = [
        *map(_fault, scores.faults),
        *(found for closeness in scores.privacy.closeness for found in _closeness(closeness)),
        *(found for reuse in scores.privacy.reuse for found in _matches(reuse)),
        *(found for table in scores.tables for found in _columns(table)),
        *_dependence(scores),
        *_child_counts(scores),
        *_detection(scores),
        *_utility(scores),
    ]
    ranked = [(size, _excused(finding) if scores.steered else finding) for size, finding in ranked]
    findings = tuple(finding for _, finding in sorted(ranked, key=lambda each: (each[1].level != "fail", -each[0])))
    return scores.model_copy(update={"findings": findings, "passed": all(each.level != "fail" for each in findings)})


def _excused(finding: Finding) -> Finding:
    if finding.area in ("validity", "privacy"):
        return finding
    advice = "Steering may cause this. To judge the model itself, sample without it."
    return finding.model_copy(update={"level": "remark", "advice": advice})


def _finding(size: float, area: Area, level: Level, where: str, problem: str, advice: str) -> Ranked:
    return size, Finding(area=area, level=level, where=where, problem=problem, advice=advice)


def _level(figure: float, thresholds: tuple[float, float]) -> Level | None:
    return "fail" if figure > thresholds[1] else "remark" if figure > thresholds[0] else None


def _place(table: str, columns: Sequence[str]) -> str:
    if len(columns) <= 1:
        return ".".join([table, *columns])
    return f"{table} ({', '.join(columns[:4])}{', …' if len(columns) > 4 else ''})"


def fault_level(fault: Fault) -> Level:
    return FAULTS[fault.kind][0]


def _fault(fault: Fault) -> Ranked:
    level, wording = FAULTS[fault.kind]
    problem = wording.format(detail=fault.detail, rows=counted(fault.rows, "row"))
    advice = "Generate the data again from the same source and schema file, and check any step that converts it."
    if fault.kind == "unchecked rule":
        advice = "Check it with a query on the output."
    return _finding(fault.rows, "validity", level, _place(fault.table, fault.columns), problem, advice)


def _columns(table: TableScores) -> Iterator[Ranked]:
    for column in table.columns:
        if not (level := _level(column.excess, COLUMN_EXCESS)):
            continue
        by_shape = column.shape.excess >= column.missing.excess
        what, distance = (
            ("Its values are", column.shape) if by_shape else ("Its share of missing values is", column.missing)
        )
        problem = f"{what} off by {distance.value:.0%}, where a second real sample is off by {distance.reference:.0%}."
        advice = f"{MORE_EFFORT}, and check the column's kind with `tablekin inspect`."
        if column.kind == Kind.CATEGORICAL and by_shape:
            advice = f"{MORE_EFFORT}. Rare categories are replaced unless the table has `protect: false`."
        yield _finding(column.excess, "fidelity", level, f"{table.name}.{column.name}", problem, advice)


def _dependence(scores: Scores) -> Iterator[Ranked]:
    # A column that is off by itself puts every pair with it off, which needs saying only once.
    off = {
        f"{table.name}.{each.name}"
        for table in scores.tables
        for each in table.columns
        if each.excess > COLUMN_EXCESS[0]
    }
    within = {table.name: table.pairs for table in scores.tables if table.pairs}
    yield from _pairs("fidelity", within, DECLARE_RULE, off)
    advice = f"{MORE_EFFORT}, and check that `sort_by` gives the rows' real order."
    sequences = {table.name + ROW_TO_ROW: table.sequence for table in scores.tables if table.sequence}
    yield from _pairs("relations", sequences, advice, off)
    advice = f"{MORE_EFFORT}. Or list the foreign key that matters most first."
    yield from _pairs("relations", {each.label: each.pairs for each in scores.relations if each.direct}, advice, off)
    distant = {each.label: each.pairs for each in scores.relations if not each.direct}
    for size, finding in _pairs("relations", distant, advice, off):
        yield size / 2, finding.model_copy(update={"level": "remark"})


def _pairs(area: Area, groups: dict[str, Pairs], advice: str, off: set[str]) -> Iterator[Ranked]:
    total = sum(pairs.dependence for pairs in groups.values())
    all_lost = sum(pairs.dependence * (pairs.kept or 0) for pairs in groups.values()) < LEAST_KEPT * total
    for where, pairs in groups.items():
        pair, worst = pairs.most_lost, pairs.worst[0]
        lost = pair.dependence * (1 - (pair.kept or 0)) if pair else 0
        if pair and (pair.kept or 0) < LEAST_KEPT and lost > DEPENDENCE_LOST[0]:
            fails = _has_lost_dependence(pairs, lost - pair.distance.limit, all_lost)
            problem = f"{pair.left} and {pair.right} go together in the real data; {pair.kept:.0%} of that is kept."
            if pairs.count > 1:
                problem += f" Over all pairs here: {pairs.kept:.0%}."
            remedy = advice if pairs.rows >= ROWS_TO_LEARN_FROM else FEW_ROWS.format(counted(pairs.rows, "row"))
            yield _finding(lost, area, "fail" if fails else "remark", where, problem, remedy)
        elif worst.distance.excess > PAIR_EXCESS and not off & _full_names(where, worst):
            problem = (
                f"The combinations of {worst.left} and {worst.right} are off by {worst.distance.value:.0%}, "
                f"where a second real sample is off by {worst.distance.reference:.0%}."
            )
            yield _finding(worst.distance.excess / 2, area, "remark", where, problem, advice)


def _full_names(where: str, pair: PairScore) -> set[str]:
    """Pairs across links name their tables already, and pairs within a table do not."""
    return {prefix + name for name in (pair.left, pair.right) for prefix in ("", f"{where.removesuffix(ROW_TO_ROW)}.")}


def _has_lost_dependence(pairs: Pairs, surely_lost: float, all_lost: bool) -> bool:
    """Where the other tables or links kept their dependence, one fails only if it had rows enough to learn from."""
    mostly_lost = (pairs.kept or 0) < LEAST_KEPT
    if mostly_lost and all_lost:
        return True
    return pairs.rows >= ROWS_TO_LEARN_FROM and surely_lost > (DEPENDENCE_LOST[1] if mostly_lost else STRONG_LOSS)


def _child_counts(scores: Scores) -> Iterator[Ranked]:
    for counts in scores.child_counts:
        if level := _level(counts.distance.excess, CHILD_COUNT_EXCESS):
            problem = (
                f"The numbers of children are off by {counts.distance.value:.0%}, "
                f"where a second real sample is off by {counts.distance.reference:.0%}."
            )
            advice = f"Sample without `--rows`, which changes the sizes of families. Otherwise, {MORE_EFFORT.lower()}."
            yield _finding(counts.distance.excess, "relations", level, counts.label, problem, advice)


def _detection(scores: Scores) -> Iterator[Ranked]:
    """One table that is easy to spot is a remark; the database fails when its tables are, on the whole."""
    overall = float(np.mean([at_least(each.auc) for each in scores.detection] or [0]))
    for each in scores.detection:
        if each.auc.value > DETECTOR_AUC[0] and at_least(each.auc) > 0.5:
            level: Level = "fail" if min(at_least(each.auc), overall) > DETECTOR_AUC[1] else "remark"
            by = ", mostly by " + ", ".join(giveaway.feature for giveaway in each.giveaways) if each.giveaways else ""
            problem = f"A detector tells its rows from real ones with an AUC of {each.auc.value:.2f}{by}."
            yield _finding(each.auc.value - DETECTOR_AUC[0], "detection", level, each.table, problem, DECLARE_RULE)


def _utility(scores: Scores) -> Iterator[Ranked]:
    if not (utility := scores.utility):
        return
    skill, lost = utility.real - utility.guessing, utility.real - utility.synthetic
    if lost > max((1 - UTILITY_KEPT) * skill, 1 / np.sqrt(utility.test_rows)):
        problem = (
            f"A model trained on synthetic rows scores {utility.metric} {utility.synthetic:.2f} on real rows, "
            f"and one trained on real rows scores {utility.real:.2f}."
        )
        yield _finding(lost, "utility", "remark", f"{utility.table}.{utility.column}", problem, f"{MORE_EFFORT}.")


def closeness_level(closeness: Closeness) -> Level | None:
    if max(at_least(closeness.attack_auc), at_least(closeness.closer_to_training)) > UNSAFE_CLOSENESS:
        return "fail"
    return "remark" if too_close(closeness) else None


def _closeness(closeness: Closeness) -> Iterator[Ranked]:
    if level := closeness_level(closeness):
        attack, closer = closeness.attack_auc, closeness.closer_to_training
        problem = (
            f"Synthetic subjects sit closer to training subjects than to unseen ones: an attacker's AUC is "
            f"{attack.value:.2f}, and {closer.value:.0%} are nearest to a training subject (0.50 and 50% are safe)."
        )
        advice = (
            "Train with a lower `--effort` or on more subjects. If the table is about nobody, set `protect: false`."
        )
        yield _finding(attack.value, "privacy", level, closeness.subject, problem, advice)


def match_level(reuse: ExactMatches) -> Level | None:
    share, reference = reuse.share, reuse.reference
    excess = excess_matches(reuse)
    if reuse.matches_by_chance:
        return "fail" if excess > CHANCE_MATCHES else None
    # Where real subjects often match each other there are few possible values, and a good model finds more of them.
    slack = min(reference.value, (1 - reference.value) / 2)
    level = _level(excess, (COPIES_EXCESS[0] + slack / 2, COPIES_EXCESS[1] + slack))
    return level or ("remark" if reuse.kind == "personal" and share.value > 0 == reference.value else None)


def _matches(reuse: ExactMatches) -> Iterator[Ranked]:
    if level := match_level(reuse):
        what = {
            "rows": "of the rows are exact copies of rare real rows",
            "subjects": "of the subjects are exact copies of real ones, with all their rows",
            "personal": "of the values are real ones that few subjects hold",
        }[reuse.kind]
        problem = (
            f"{percent(reuse.share.value)} {what}, against {percent(reuse.reference.value)} for {reuse.reference_from}."
        )
        advice = "Train with a lower `--effort` or on more subjects. If the table is public, set `synthesize: false`."
        if reuse.kind == "personal":
            advice = "Generate the data with these columns declared as `pii` or `text`, to be made up."
        yield _finding(reuse.share.value, "privacy", level, _place(reuse.table, reuse.columns), problem, advice)
