"""The scores as one HTML page that needs no network and runs no script."""

from tablekin.evaluation.report import charts, wording
from tablekin.evaluation.report.diagram import draw_schema
from tablekin.evaluation.scores import ColumnScore, Scores, TableScores
from tablekin.evaluation.verdict import closeness_level, fault_level, match_level

# A large database gets charts for its worst parts only, and the page says so. The JSON has them all.
MAX_COLUMN_CHARTS = 240
FEWEST_COLUMN_CHARTS = 4
MAX_HEAT_MAPS = 12
MAX_CHILD_CHARTS = 24
MAX_CURVES = 48


def render_report(scores: Scores) -> str:
    import jinja2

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
    levels = {(finding.area, finding.where): finding.level for finding in reversed(scores.findings)}
    environment.globals |= {
        "charts": charts,
        "levels": levels,
        "full": scores.full,
        "match_level": match_level,
        "closeness_level": closeness_level,
    }
    mapped = sorted(
        (table for table in scores.tables if table.heat_map and len(table.heat_map.columns) > 2),
        key=_pair_error,
        reverse=True,
    )
    counts = sorted(scores.child_counts, key=lambda each: each.distance.limit - each.distance.value)
    return environment.get_template("report.html").render(
        scores=scores,
        max_curves=MAX_CURVES,
        headline=wording.headline(scores),
        conclusion=wording.conclusion(scores),
        outcomes=wording.outcomes(scores),
        diagram=draw_schema(scores.database_schema),
        tables={table.name: table for table in scores.tables},
        charted=_charted_columns(scores),
        mapped={table.name for table in mapped[:MAX_HEAT_MAPS]},
        more_heat_maps=len(mapped) > MAX_HEAT_MAPS,
        charted_counts=[each for each in scores.child_counts if each in counts[:MAX_CHILD_CHARTS]],
    )


def _pair_error(table: TableScores) -> float:
    return table.pairs.distance.value - table.pairs.distance.reference if table.pairs else 0


def _charted_columns(scores: Scores) -> dict[str, list[ColumnScore]]:
    """Each table's columns in their order, or its worst if the same number for every table is all that fits."""
    widths = [len(table.columns) for table in scores.tables]
    fitting = (
        most for most in range(MAX_COLUMN_CHARTS, 0, -1) if sum(min(most, each) for each in widths) <= MAX_COLUMN_CHARTS
    )
    most = max(next(fitting, 0), FEWEST_COLUMN_CHARTS)
    charted = {}
    for table in scores.tables:
        worst = sorted(table.columns, key=lambda each: (-each.excess, each.shape.reference - each.shape.value))
        names = {column.name for column in worst[:most]}
        charted[table.name] = [column for column in table.columns if column.name in names]
    return charted
