"""The remarks on learned texts and on documents. Made-up text is meant to differ."""

from collections.abc import Iterator

from tablekin.evaluation.scores import Scores
from tablekin.evaluation.verdict.findings import Ranked, found, place
from tablekin.kinds import Kind

LENGTH_EXCESS = 0.1
DETECTOR_AUC = 0.7  # less two standard errors
ADVICE = {
    Kind.LANGUAGE: "Train for longer with `--effort best`, or start from a pretrained model with `--text-model`.",
    Kind.JSON: "Train for longer with `--effort best`. The run's warnings name what was left out or made up.",
}


def findings(scores: Scores) -> Iterator[Ranked]:
    for each in (each for each in scores.texts if each.kind in ADVICE):
        where, lengths = place(each.table, [each.column]), each.lengths
        if each.auc and each.auc.value - 2 * each.auc.error > DETECTOR_AUC:
            problem = f"A detector tells its values from real ones with an AUC of {each.auc.value:.2f} (0.50 is ideal)."
            yield found("text", each.auc.value - DETECTOR_AUC, "fidelity", "remark", where, problem, ADVICE[each.kind])
        elif lengths.excess > LENGTH_EXCESS:
            problem = (
                f"Its lengths are off by {lengths.value:.0%}, and a second real sample's by {lengths.reference:.0%}."
            )
            yield found("text", lengths.excess, "fidelity", "remark", where, problem, ADVICE[each.kind])
