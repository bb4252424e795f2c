"""The scores as one HTML page that needs no network and runs no script."""

from tablekin.evaluation.report import charts, wording
from tablekin.evaluation.report.diagram import draw_schema
from tablekin.evaluation.report.examples import LISTED_FINDINGS
from tablekin.evaluation.scores import TOPICS, ColumnScore, Scores, TableScores
from tablekin.evaluation.verdict import privacy, with_verdict
from tablekin.evaluation.verdict.validity import fault_level

# A large database gets charts for its worst parts only, and the page says so. The JSON has them all.
MAX_COLUMN_CHARTS = 240
FEWEST_COLUMN_CHARTS = 4
MAX_HEAT_MAPS = 12
MAX_CHILD_CHARTS = 24
MAX_CURVES = 48
MAX_MATCH_ROWS = 60


def render_report(scores: Scores) -> str:
    import jinja2

    scores = scores if scores.verdicts else with_verdict(scores)  # format 1 had a single verdict
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tablekin.evaluation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        each.__name__: each for each in (wording.percent, wording.counted, charts.shorten, fault_level)
    }
    environment.tests["has_match_finding"] = privacy.match_level
    levels = {(finding.area, finding.where): finding.level for finding in reversed(scores.findings)}
    environment.globals |= {
        "charts": charts,
        "levels": levels,
        "full": scores.full,
        "privacy_verdict": privacy,
        "wording": wording,
        "max_rows": MAX_MATCH_ROWS,
        "topics": TOPICS,
        "listed_findings": LISTED_FINDINGS,
    }
    charted = _charted_columns(scores)
    mapped = sorted(
        (
            table
            for table in scores.tables
            if table.name in charted and table.heat_map and len(table.heat_map.columns) > 2
        ),
        key=_pair_error,
        reverse=True,
    )
    counts = sorted(scores.child_counts, key=lambda each: each.distance.limit - each.distance.value)
    return environment.get_template("report.html").render(
        scores=scores,
        max_curves=MAX_CURVES,
        headline=wording.headline(scores),
        outcomes=wording.outcomes(scores),
        diagram=draw_schema(scores.database_schema),
        tables={table.name: table for table in scores.tables},
        charted=charted,
        mapped={table.name for table in mapped[:MAX_HEAT_MAPS]},
        more_heat_maps=len(mapped) > MAX_HEAT_MAPS,
        charted_counts=[each for each in scores.child_counts if each in counts[:MAX_CHILD_CHARTS]],
    )


def _pair_error(table: TableScores) -> float:
    return table.pairs.distance.value - table.pairs.distance.reference if table.pairs else 0


def _charted_columns(scores: Scores) -> dict[str, list[ColumnScore]]:
    """For the worst tables, the columns in their order, or the worst if the same number for each is all that fits."""
    tables = sorted(scores.tables, key=lambda table: min(map(_column_rank, table.columns), default=(1, 1)))
    tables = tables[: MAX_COLUMN_CHARTS // FEWEST_COLUMN_CHARTS]
    widths = [len(table.columns) for table in tables]
    most = next(
        most for most in range(MAX_COLUMN_CHARTS, 0, -1) if sum(min(most, each) for each in widths) <= MAX_COLUMN_CHARTS
    )
    charted = {}
    for table in tables:
        names = {column.name for column in sorted(table.columns, key=_column_rank)[:most]}
        charted[table.name] = [column for column in table.columns if column.name in names]
    return charted


def _column_rank(column: ColumnScore) -> tuple[float, float]:
    """The worst is the lowest."""
    return -column.excess, column.shape.reference - column.shape.value
