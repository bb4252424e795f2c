"""How good and how safe a synthetic database is: as figures, in a few lines, and as one HTML page."""

from tablekin.evaluation.privacy.trained import TrainedTable
from tablekin.evaluation.report.page import render_report
from tablekin.evaluation.report.wording import summary
from tablekin.evaluation.scores import Scores
from tablekin.evaluation.scoring import score
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.evaluation.utility.target import check_target
from tablekin.evaluation.validity import check_validity

__all__ = [
    "EvaluationSettings",
    "Scores",
    "TrainedTable",
    "check_target",
    "check_validity",
    "render_report",
    "score",
    "summary",
]
