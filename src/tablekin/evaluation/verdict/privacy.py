"""The findings on privacy."""

from collections.abc import Iterator

from tablekin.evaluation.estimates import at_least, excess, too_close
from tablekin.evaluation.report.wording import percent
from tablekin.evaluation.scores import Attack, Closeness, ExampleRows, Level, Matches, Membership, Scores
from tablekin.evaluation.verdict.findings import Ranked, found, level_of, place

# Each pair is where a remark begins and where a failure does.
COPIES_EXCESS = (0.005, 0.02)
NEAR_COPIES_EXCESS = (0.01, 0.05)
ATTACK_RISK = (0.02, 0.1)
MEMBERSHIP_AUC = (0.55, 0.6)
UNSAFE_CLOSENESS = 0.55
CHANCE_MATCHES = 0.5

LESS_EFFORT = "Train with a lower `--effort` or on more subjects."
IF_ABOUT_NOBODY = f"{LESS_EFFORT} If the table is about nobody, set `protect: false`."
MATCHES = {
    "rows": "of the rows are exact copies of rare real rows",
    "subjects": "of the subjects are exact copies of real ones, with all their rows",
    "near rows": "of the rows are near copies of real rows",
    "near subjects": "of the subjects are near copies of real ones",
    "personal": "of the values are real ones that few subjects hold",
    "passages": "of the texts have eight words in a row that few real subjects wrote",
}
ATTACKS = {
    "singling out": "A description of one synthetic subject singles out",
    "linking": "The synthetic data links two halves of the record of",
    "inference": "The synthetic data gives away {secret} of",
}


def findings(scores: Scores) -> Iterator[Ranked]:
    privacy, tables = scores.privacy, scores.database_schema.tables
    given = {*privacy.given, *(tables[name].subject or name for name in privacy.given)}
    by_table = [
        *((each.table, _matches(each)) for each in privacy.reuse),
        *((each.subject, _closeness(each)) for each in privacy.closeness),
        *((each.subject, _attack(each)) for each in privacy.attacks),
    ]
    for table, ranked in by_table:
        if ranked:
            yield _of_given_rows(ranked) if table in given else ranked
    for subject in privacy.subjects:
        if attacks := [each for each in privacy.likelihood if each.subject == subject and membership_level(each)]:
            yield _membership(max(attacks, key=lambda each: each.auc.value - 2 * each.auc.error))


def is_clear(scores: Scores) -> bool:
    """Whether the table with the most unseen subjects has enough of them for an attack to say something."""
    largest = max(scores.privacy.closeness, key=lambda each: each.unseen_subjects, default=None)
    return largest is not None and not largest.attack_auc.is_unclear


def _of_given_rows(ranked: Ranked) -> Ranked:
    advice = "You gave rows with `--given`, and the output has them as they were. Check that those may be shared."
    return ranked._replace(
        finding=ranked.finding.model_copy(update={"level": "remark", "advice": advice, "stops_delivery": False})
    )


def match_level(matches: Matches) -> Level | None:
    share, reference = matches.share.value, matches.reference.value
    if matches.matches_by_chance:
        # Common names that each occur once in the real data match no other subject's, and most made-up ones.
        return None if excess(matches) <= CHANCE_MATCHES else "remark" if matches.is_one_word else "fail"
    # Where real subjects often match each other there are few possible values, and a good model finds more of them.
    slack = min(reference, max(matches.ceiling - reference, 0) / 2)
    remark, failure = NEAR_COPIES_EXCESS if matches.kind.startswith(("near", "passages")) else COPIES_EXCESS
    level = level_of(excess(matches), (remark + slack / 2, failure + slack))
    return level or ("remark" if matches.kind == "personal" and share > 0 == reference else None)


def _matches(matches: Matches) -> Ranked | None:
    if not (level := match_level(matches)):
        return None
    source = "by chance" if matches.reference_from == "chance" else f"for {matches.reference_from}"
    problem = (
        f"{percent(matches.share.value)} {MATCHES[matches.kind]}, against {percent(matches.reference.value)} {source}."
    )
    advice = f"{IF_ABOUT_NOBODY} If it is public, set `synthesize: false`."
    if matches.kind == "personal":
        advice = "Generate the data with these columns declared as `pii` or `text`, to be made up, or drop them."
    elif matches.kind == "passages":
        advice = f"{LESS_EFFORT} Or declare the column as `text`, and leave out `--learn-text`, to have it made up."
    where, examples = place(matches.table, matches.columns), ExampleRows(table=matches.table, rows=matches.examples)
    return found(matches.kind, matches.share.value, "privacy", level, where, problem, advice, examples)


def closeness_level(closeness: Closeness) -> Level | None:
    if max(at_least(closeness.attack_auc), at_least(closeness.closer_to_training)) > UNSAFE_CLOSENESS:
        return "fail"
    return "remark" if too_close(closeness) else None


def _closeness(closeness: Closeness) -> Ranked | None:
    if not (level := closeness_level(closeness)):
        return None
    attack, closer = closeness.attack_auc.value, closeness.closer_to_training.value
    problem = (
        f"Synthetic subjects sit closer to training subjects than to unseen ones: an attacker's AUC is "
        f"{attack:.2f}, and {closer:.0%} are nearest to a training subject (0.50 and 50% are safe)."
    )
    return found("closeness", 2 * attack - 1, "privacy", level, closeness.subject, problem, IF_ABOUT_NOBODY)


def attack_level(attack: Attack) -> Level | None:
    return level_of(at_least(attack.risk), ATTACK_RISK)


def _attack(attack: Attack) -> Ranked | None:
    if not (level := attack_level(attack)):
        return None
    problem = (
        f"{ATTACKS[attack.kind].format(secret=attack.secret)} {attack.training.value:.0%} of the training subjects, "
        f"against {attack.unseen.value:.0%} of unseen ones."
    )
    return found("attack", attack.risk.value, "privacy", level, attack.subject, problem, IF_ABOUT_NOBODY)


def membership_level(membership: Membership) -> Level | None:
    auc = membership.auc
    return level_of(auc.value - 2 * auc.error, MEMBERSHIP_AUC) if at_least(auc) > 0.5 else None


def _membership(membership: Membership) -> Ranked:
    auc, tables = membership.auc.value, ", ".join(membership.tables)
    problem = (
        f"Whoever holds the model can tell who was in training, from their rows in {tables}, "
        f"with an AUC of {auc:.2f} (0.50 is safe)."
    )
    level, advice = membership_level(membership) or "remark", "Share the data, but not the model folder."
    return found("membership", 2 * auc - 1, "privacy", level, membership.subject, problem, advice, in_the_data=False)
