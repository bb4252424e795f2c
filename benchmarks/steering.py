"""Measures how well conditions, given rows, class probabilities and target shares are met.

    python benchmarks/steering.py DATABASES [--only A,B] [--models DIR] [--seed N]

DATABASES holds the folders `adult` and `careers`. Models are fitted with default settings, or read from --models.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import tablekin

Figure = tuple[str, str, str]  # what was measured, the result, and its target
BINS = 10


def distance(real: pd.Series, made: pd.Series) -> float:
    """Total variation, over labels or over the real column's deciles."""
    if real.dtype.kind in "if" and real.nunique() > 2 * BINS:
        edges = np.unique(real.quantile(np.arange(1, BINS) / BINS))
        real, made = (pd.Series(np.searchsorted(edges, each)) for each in (real, made))
    return (
        real.value_counts(normalize=True, dropna=False)
        .sub(made.value_counts(normalize=True, dropna=False), fill_value=0)
        .abs()
        .sum()
        / 2
    )


def mean_distance(real: pd.DataFrame, made: pd.DataFrame, but: str) -> float:
    return float(np.mean([distance(real[name], made[name]) for name in real if name != but]))


def adult(model: tablekin.Model, real: dict[str, pd.DataFrame], seed: int) -> Iterator[Figure]:
    people, rich = real["adult"], real["adult"].query("income == '>50K'")
    made = model.sample(where="income = '>50K'", rows=len(rich), seed=seed)["adult"]
    yield "`income = '>50K'`: rows that meet it", f"{(made.income == '>50K').mean():.1%}", "100%"
    yield "Distance of the other columns", f"{mean_distance(rich, made, 'income'):.3f}", "0.04 at most"
    yield "The same for all real rows, as masking would give", f"{mean_distance(rich, people, 'income'):.3f}", ""

    made = model.sample(weights={"adult": {"by": "income", "shares": {">50K": 0.5}}}, rows=10_000, seed=seed)["adult"]
    yield "Share of `>50K`, asked as 50%", f"{(made.income == '>50K').mean():.2%}", "within a point"
    edges = [17, 30, 45, 60, 75, 90]
    made = model.sample(weights={"adult": {"by": "age", "bins": edges}}, rows=5000, seed=seed)["adult"]
    worst = np.abs(np.histogram(made.age, edges)[0] / len(made) - 0.2).max()
    yield "Largest miss of a flat histogram of `age`", f"{100 * worst:.2f} points", "within a point"

    some = people.sample(2000, random_state=seed)
    guesses = model.probabilities(some, "income", seed=seed).idxmax(axis=1)
    yield "Accuracy of `income` from class probabilities", f"{(guesses == some.income).mean():.1%}", ""
    filled = model.fill(some.assign(relationship=None), columns="relationship", seed=seed)
    yield (
        "Hidden `relationship` filled with its true value",
        f"{(filled.relationship == some.relationship).mean():.1%}",
        "",
    )


def careers(model: tablekin.Model, real: dict[str, pd.DataFrame], seed: int) -> Iterator[Figure]:
    given = real["people"].dropna(subset="debut").sample(100, random_state=seed).reset_index(drop=True)
    made = model.sample(given={"people": given}, seed=seed)
    unchanged = (made["people"].eq(given) | (made["people"].isna() & given.isna())).all(axis=1)
    yield "Given people who come back unchanged", f"{unchanged.sum()} of 100", "100"
    starts = made["batting"].groupby("playerID").yearID.min()
    on_time = starts == pd.to_datetime(given.set_index("playerID").debut).dt.year[starts.index]
    yield "Those whose seasons start in their debut year", f"{on_time.sum()} of {len(starts)}", "all"

    made = model.sample(where="batting: HR >= 10", rows={"people": 1000}, seed=seed)
    hitters = real["people"][real["people"].playerID.isin(real["batting"].query("HR >= 10").playerID)]
    weights = (each.weight.mean() for each in (made["people"], hitters, real["people"]))
    yield (
        "`batting: HR >= 10`: the people's mean weight",
        "{:.1f} (real {:.1f}; all people {:.1f})".format(*weights),
        "",
    )
    made = model.sample(weights={"batting": {"by": "lgID", "shares": {"AL": 0.7}}}, rows={"people": 1000}, seed=seed)
    yield "Share of `AL` among seasons, asked as 70%", f"{(made['batting'].lgID == 'AL').mean():.2%}", "within a point"


def main() -> None:
    measures = {"adult": adult, "careers": careers}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", type=Path)
    parser.add_argument("--only", default=",".join(measures), help="the databases to run, between commas")
    parser.add_argument("--models", type=Path, help="a folder to keep the models in, and to reuse them from")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    print("| Database | Figure | Result | Target | CPU s |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in asked.only.split(","):
            source, folder = asked.databases / name, (asked.models or Path(scratch)) / name
            if not folder.exists():
                tablekin.fit(source, seed=asked.seed).save(folder)
            real = {path.stem: pd.read_parquet(path) for path in source.glob("*.parquet")}
            started = time.process_time()
            for figure in measures[name](tablekin.load(folder), real, asked.seed):
                print(f"| {name} | {' | '.join(figure)} | {time.process_time() - started:.0f} |", flush=True)
                started = time.process_time()


if __name__ == "__main__":
    main()
