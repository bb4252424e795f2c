"""Works declared and discovered rules into a part's steps."""

import logging
from functools import partial

from tablekin.errors import unknown_name
from tablekin.expressions.rules.rule import Condition, Count, Demand, Formula, Rank, Rule, Shares, Sum
from tablekin.planning.features.bands import can_sort_last
from tablekin.planning.plan import Exclusion, Part, Step
from tablekin.planning.rules.constraints import constrain, with_constraints, with_counts
from tablekin.planning.rules.declared.precedence import compatible_rules
from tablekin.planning.rules.discovery import Survey, discover
from tablekin.planning.rules.discovery.exclusions import find_exclusions
from tablekin.planning.rules.formulas import apply_formulas
from tablekin.schema import Schema

logger = logging.getLogger(__name__)


class RuleChoice:
    """The user's choice among discovered rules: none, or all but those under `ignore_rules`."""

    def __init__(self, schema: Schema, enabled: bool) -> None:
        self.ignored = {name: table.ignore_rules for name, table in schema.tables.items()}
        self.seen: dict[str, list[str]] = {name: [] for name in schema.tables}
        self.enabled = enabled

    def discover(self, survey: Survey) -> list[Rule]:
        return discover(survey, partial(self.is_wanted, survey.part.table)) if self.enabled else []

    def exclusions(self, survey: Survey, steps: list[Step]) -> list[tuple[str, Exclusion]]:
        found = find_exclusions(survey, steps) if self.enabled else ()
        return [(column, each) for column, each in found if self.is_wanted(survey.part.table, each.text)]

    def is_wanted(self, table: str, text: str) -> bool:
        self.seen[table].append(text)
        return self.enabled and text not in self.ignored[table]

    def report_unknown(self) -> None:
        """Only a warning, as a rule may have gone with a change in the data."""
        for table, texts in self.ignored.items():
            for text in (text for text in texts if self.enabled and text not in self.seen[table]):
                logger.warning("`ignore_rules` of table %r: %s", table, unknown_name("rule", text, self.seen[table]))


def with_rules(survey: Survey, declared: dict[str, list[Rule]], choice: RuleChoice) -> Part:
    """`declared` has every part's rules, and gains those that a discovered sum needs of the children."""
    part = survey.part
    for rule in declared[part.name]:
        survey.adopt(rule)
    discovered = compatible_rules(choice.discover(survey), part, declared, survey.parts, survey.whole.frames)
    rules = [*declared[part.name], *discovered]
    formulas = [rule for rule in rules if isinstance(rule, Formula)]
    steps, unused = apply_formulas(list(part.steps), formulas)
    terms = [term for rule in formulas if rule.always for term in (rule.value, rule.when)]
    terms += [rule.holds for rule in rules if isinstance(rule, Condition)]
    part = survey.part = part.model_copy(update={"sorts_last": can_sort_last(part, survey.parts, survey.whole, terms)})
    steps = constrain(part, steps, declared[part.name], discovered, survey.whole)
    exclusions = choice.exclusions(survey, steps)
    texts = [rule.text for rule in discovered if not any(rule is each for each in unused)]
    counts = [rule for rule in rules if isinstance(rule, Count)]
    return part.model_copy(
        update={
            "steps": with_constraints(steps, exclusions),
            "links": tuple(with_counts(link, counts) for link in part.links),
            "demands": tuple(rule for rule in rules if isinstance(rule, Demand)),
            "sums": tuple(rule for rule in rules if isinstance(rule, Sum)),
            "ranks": tuple(rule for rule in rules if isinstance(rule, Rank)),
            "shares": tuple(rule for rule in rules if isinstance(rule, Shares)),
            "invented": tuple(dict.fromkeys(rule.invents for rule in formulas if rule.invents)),
            "confined": tuple(dict.fromkeys(rule.column for rule in formulas if rule.confines)),
            "rules": tuple(dict.fromkeys([*texts, *(each.text for _, each in exclusions)])),
        }
    )
