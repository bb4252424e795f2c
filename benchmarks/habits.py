"""Counts how often the links and rules that a benchmark database is known for hold, in it and in a synthetic copy.

    python benchmarks/habits.py NAME REAL SYNTHETIC

NAME is lahman, cora, berka or rossmann. REAL and SYNTHETIC are folders of Parquet files.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace as Database

import numpy as np
import pandas as pd

Figures = Iterator[tuple[str, float]]


def lahman(db: Database) -> Figures:
    batting, season = db.batting.sort_values(["playerID", "yearID", "stint"]), ["playerID", "yearID", "teamID"]
    before = batting.groupby("playerID").teamID.shift()
    yield "Seasons with the player's previous team", (batting.teamID == before)[before.notna()].mean()
    yield "Standard deviation of roster sizes", batting.groupby(["yearID", "teamID"]).size().std()
    yield "Salaries that match a season", len(db.salaries.merge(batting[season].drop_duplicates())) / len(db.salaries)
    yield "Games of a team in 2020", db.teams.query("yearID == 2020").G.mean()


def cora(db: Database) -> Figures:
    classes = db.paper.set_index("paper_id").class_label
    same = db.cites.citing_paper_id.map(classes) == db.cites.cited_paper_id.map(classes)
    yield "Citations within one class", same.mean()


def berka(db: Database) -> Figures:
    yield "Loans with `amount = duration * payments`", (db.loan.amount == db.loan.duration * db.loan.payments).mean()
    trans = db.trans.sort_values(["account_id", "date"], kind="stable")
    moved = trans.groupby("account_id").balance.diff().abs().dropna()
    yield "Balances that move by the amount", ((moved - trans.amount[moved.index]).abs() < 0.15).mean()
    yield "Transactions that repeat an earlier amount", trans.duplicated(["account_id", "amount"]).mean()
    opened = db.account.set_index("account_id").date
    early = [rows.date < rows.account_id.map(opened) for rows in (db.loan, db.trans)]
    yield "Loans and transactions before their account", np.concatenate(early).mean()


def rossmann(db: Database) -> Figures:
    weekdays = pd.to_datetime(db.historical.Date).dt.day_of_week + 1
    yield "Weekdays that match the date", (weekdays == db.historical.DayOfWeek.astype(int)).mean()


def main(name: str, *folders: str) -> None:
    habits = {each.__name__: each for each in (lahman, cora, berka, rossmann)}[name]
    real, synthetic = (
        dict(habits(Database(**{path.stem: pd.read_parquet(path) for path in Path(folder).glob("*.parquet")})))
        for folder in folders
    )
    for figure in real:
        print(f"| {name} | {figure} | {real[figure]:.3g} | {synthetic[figure]:.3g} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
