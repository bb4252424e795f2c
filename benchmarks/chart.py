"""Prints run.py's figures as a table of means over the seeds, and plots detection against time.

python benchmarks/chart.py RESULTS.json PLOT.png
"""

import json
import math
import sys
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

STYLES = {
    "draft": ("tablekin, draft", "#56b4e9", "o"),
    "standard": ("tablekin", "#0072b2", "o"),
    "best": ("tablekin, best", "#002b49", "o"),
    "mostlyai": ("MOSTLY AI", "#d55e00", "s"),
    "sdv": ("SDV", "#777777", "^"),
}
COLUMNS = {
    "scores.detection": ("Detection", "{:.3f}"),
    "closer_to_train": ("Closer to train", "{:.3f}"),
    "faults": ("Faults", "{:,.0f}"),
    "wall_seconds": ("Wall s", "{:,.0f}"),
    "cpu_seconds": ("CPU s", "{:,.0f}"),
    "peak_memory_mb": ("Peak MB", "{:,.0f}"),
}
PANELS_IN_A_ROW = 3
TUNED_ON = (
    "adult berka careers chinook clothing congress cora f1 flights lahman movielens northwind oulad portal rossmann "
    "sakila synthea trial tweets walmart walmart_full worldcup"
)
MARK, MARK_MEANS = " †", "† tablekin was tuned on this database."


def read(file: Path) -> pd.DataFrame:
    runs = [run | {"faults": sum(run.get("faults", {}).values())} for run in json.loads(file.read_text())]
    runs = [run | {"database": run["database"] + MARK * (run["database"] in TUNED_ON.split())} for run in runs]
    runs.sort(key=lambda run: (MARK in run["database"], run["database"], list(STYLES).index(run["tool"])))
    return pd.json_normalize(runs).reindex(columns=["database", "tool", "error", "floor.detection", *COLUMNS])


def table(runs: pd.DataFrame) -> str:
    lines = [["Database", "Tool", "Seeds", *(title for title, _ in COLUMNS.values())], ["---"] * (3 + len(COLUMNS))]
    for (database, tool), same in runs.groupby(["database", "tool"], sort=False):
        figures = [shape.format(same[column].mean()) for column, (_, shape) in COLUMNS.items()]
        lines.append([database, STYLES[tool][0], str(len(same)), *(same["error"].dropna().tolist()[:1] or figures)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + f"\n\n{MARK_MEANS}"


def panel(axes: Axes, runs: pd.DataFrame) -> None:
    for tool, same in runs[runs["error"].isna()].groupby("tool", sort=False):
        name, colour, marker = STYLES[tool]
        axes.scatter(same["wall_seconds"], same["scores.detection"], color=colour, marker=marker, label=name, s=28)
    failed = runs.dropna(subset="error").drop_duplicates("tool")
    notes = [f"{STYLES[tool][0]}: {error}" for tool, error in zip(failed["tool"], failed["error"], strict=True)]
    axes.text(0.03, 0.97, "\n".join(notes), transform=axes.transAxes, va="top", fontsize=8, color="#555555")
    axes.axhline(runs["floor.detection"].mean(), color="#999999", linestyle=":", label="real rows")
    axes.set(xscale="log", ylim=(0.48, 1.03))
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 3)), major_formatter=ScalarFormatter(), minor_formatter=NullFormatter()
    )
    axes.spines[["top", "right"]].set_visible(False)


def plot(runs: pd.DataFrame) -> Figure:
    databases = runs.groupby("database", sort=False)
    rows = math.ceil(len(databases) / PANELS_IN_A_ROW)
    figure = Figure((9, 2.6 * rows + 0.6), layout="constrained")
    panels = figure.subplots(rows, PANELS_IN_A_ROW, sharex=True, sharey=True, squeeze=False).ravel()
    legend = {}
    for axes, (database, same) in zip(panels, databases, strict=False):
        panel(axes, same)
        axes.set_title(database)
        legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    for axes in panels[len(databases) :]:
        axes.remove()
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend), frameon=False)
    figure.supxlabel(f"Seconds for the whole process. {MARK_MEANS}", fontsize=10)
    figure.supylabel("Detection (lower is better)", fontsize=10)
    return figure


if __name__ == "__main__":
    results = read(Path(sys.argv[1]))
    print(table(results))
    plot(results).savefig(sys.argv[2], dpi=120)
