"""Works declared and discovered rules into a part's steps."""

import logging

from tablekin.errors import unknown_name
from tablekin.expressions.rules.rule import Count, Demand, Formula, Rule, Sum
from tablekin.planning.plan import Part
from tablekin.planning.rules.constraints import constrain, with_counts
from tablekin.planning.rules.declared.precedence import compatible_rules
from tablekin.planning.rules.discovery import Survey, discover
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
        def is_wanted(text: str) -> bool:
            self.seen[survey.part.table].append(text)
            return text not in self.ignored[survey.part.table]

        return discover(survey, is_wanted) if self.enabled else []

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
    steps, unused = apply_formulas(list(part.steps), [rule for rule in rules if isinstance(rule, Formula)])
    counts = [rule for rule in rules if isinstance(rule, Count)]
    return part.model_copy(
        update={
            "steps": tuple(constrain(part, steps, declared[part.name], discovered, survey.whole)),
            "links": tuple(with_counts(link, counts) for link in part.links),
            "demands": tuple(rule for rule in rules if isinstance(rule, Demand)),
            "sums": tuple(rule for rule in rules if isinstance(rule, Sum)),
            "rules": tuple(dict.fromkeys(rule.text for rule in discovered if not any(rule is each for each in unused))),
        }
    )
