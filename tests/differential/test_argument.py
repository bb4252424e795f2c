"""Each step of the argument in docs/differential-privacy.md, and an audit of the whole."""

import copy
import functools
from contextlib import contextmanager
from types import SimpleNamespace
from typing import get_args

import numpy as np
import opendp.prelude as dp
import pandas as pd
import pyarrow as pa
import pytest
from differential.clinic import SCHEMA, STRICT, outline_of, read, released, write_clinic
from scipy.stats import beta

from tablekin.differential import cells
from tablekin.differential.accountant import Accountant, Purpose
from tablekin.differential.domains import Domain, Scale
from tablekin.differential.gate import ONE, Gate
from tablekin.differential.marginals import Feature, Rows, candidates, crossings, places_in
from tablekin.differential.trends import Chances, shortened, trends_of
from tablekin.kinds import Kind
from tablekin.orchestration.lineage.graph import Graph
from tablekin.pipelines import create_pipelines
from tablekin.pipelines.naming import views

QUESTIONS = [name for name in vars(Gate) if not name.startswith("_")]


@contextmanager
def same_draws():
    """Of everything but the mechanisms, whose noise is OpenDP's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np.random, "default_rng", lambda *_: np.random.Generator(np.random.PCG64(0)))
        yield patch


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """One release, with every question that the gate was asked, its answer and the budget left."""
    folder, asked = tmp_path_factory.mktemp("clinic"), []

    def noting(name, method):
        def ask(gate, *arguments):
            answer = method(gate, *arguments)
            asked.append(copy.deepcopy((name, arguments, answer, gate._accountant.left)))
            return answer

        return ask

    source, neighbour = write_clinic(folder / "a.sqlite"), write_clinic(folder / "b.sqlite", planted=True)
    with same_draws() as patch:
        for name in QUESTIONS:
            patch.setattr(Gate, name, noting(name, getattr(Gate, name)))
        tables, schema = released(source, SCHEMA)
    return SimpleNamespace(source=source, neighbour=neighbour, asked=asked, tables=tables, schema=schema)


def test_real_rows_reach_only_the_measurement_and_the_report():
    stages = create_pipelines(["a", "b"], {}, is_private=True)
    graph = Graph([node for stage in stages.values() for node in stage.nodes], views(["a", "b"]))
    real = {"source", "holdout", "a__raw", "b__raw"}
    readers = {node for node, names in graph.reads.items() if real.intersection(names)}
    assert readers == {"ingest.read_a", "ingest.read_b", "ingest.measure", "evaluation.compare"}
    assert graph.with_descendants(["evaluation.compare"]) == {"evaluation.compare", "evaluation.render_report"}
    assert "params:seed" not in graph.reads["ingest.measure"]


def test_the_release_follows_from_the_answers_alone(session, tmp_path):
    other = write_clinic(tmp_path / "other.sqlite", patients=70, seed=1, planted=True)
    answers = iter(copy.deepcopy(session.asked))

    def recorded(gate, *_):
        *_, answer, gate._accountant.left = next(answers)
        return answer

    with same_draws() as patch:
        for name in QUESTIONS:
            patch.setattr(Gate, name, recorded)
        tables, schema = released(other, SCHEMA)
    assert schema.tables == session.schema.tables and schema.ledger.terms == session.schema.ledger.terms
    for name, table in tables.items():
        assert table.equals(session.tables[name], check_metadata=True), name


class Spy:
    """An accountant that adds no noise, and keeps what the mechanisms are handed."""

    def counts(self, counts, bound, *_):
        self.change = lambda other: np.linalg.norm(counts - other.handed) / bound
        self.handed = counts
        return counts

    def best(self, scores, bound, *_):
        self.change = lambda other: np.abs(scores - other.handed).max() / bound
        self.handed = scores
        return 0

    def frequent(self, counts, *_):
        self.change = None
        return counts


def test_one_subject_moves_no_question_beyond_its_bound(session):
    outline, spies = outline_of(session.source, SCHEMA), [Spy(), Spy()]
    sources = [read(each, SCHEMA)[0] for each in (session.source, session.neighbour)]
    gates, changes = [Gate(outline, raw, STRICT, spy) for raw, spy in zip(sources, spies, strict=True)], {}
    with same_draws():
        for name, arguments, *_ in session.asked:
            first, second = (getattr(gate, name)(*arguments) for gate in gates)
            if isinstance(first, dict):
                change = sum(abs(first.get(key, 0) - second.get(key, 0)) for key in first | second)
            else:
                change = 0 if name in ("weigh", "encode") else spies[0].change(spies[1])
            changes[name] = max(change, changes.get(name, 0))
    assert max(changes.values()) <= 1, changes
    assert min(changes[name] for name in ("total", "forms", "labels", "values", "marginal", "trends")) > 0.99
    assert changes["worst"] > 0


def test_no_question_fails_for_want_of_rows(session, tmp_path):
    raw = read(write_clinic(tmp_path / "empty.sqlite", patients=0), SCHEMA)[0]
    gate = Gate(outline_of(session.source, SCHEMA), raw, STRICT, Accountant(1000, 1e-6, 1))
    gate._accountant._spend = lambda *_: None
    for name, arguments, answer, _ in session.asked:
        assert name == "worst" or np.shape(getattr(gate, name)(*arguments)) == np.shape(answer)
        assert name != "worst" or gate.worst(*arguments) in (None, *range(len(arguments[2])))


def test_a_feature_reads_only_its_own_subjects_rows():
    random, sizes = np.random.default_rng(0), [3, 1, 40, 12]
    domains = dict.fromkeys("abc", Domain(Kind.NUMERICAL, np.full(21, 1 / 21), scale=Scale(1), edges=np.arange(21.0)))
    above, below = ({name: random.integers(21, size=count) for name in domains} for count in (len(sizes), sum(sizes)))

    def rows_of(subjects):
        def rows(places, cells, at, *family):
            own = {name: each[at] for name, each in cells.items()}
            whose = family[1] if family[0] else np.arange(len(places))
            return Rows(places, np.ones(len(places)), whose, *family, own, domains, {"a": "b"})

        owners, at = np.repeat(range(len(subjects)), np.take(sizes, subjects)), np.isin(owner_of, subjects)
        parent = rows(np.zeros(len(subjects), int), above, subjects, None, np.zeros(0, int))
        return rows(places_in(owners), below, at, parent, owners)

    owner_of = np.repeat(range(len(sizes)), sizes)
    everybody = rows_of([0, 1, 2, 3])
    marginals = candidates(everybody, "c", "a", 10**4) + candidates(everybody, "a", "a", 10**4)
    marginals += crossings(everybody, marginals, Feature("previous", "a"), Feature("size"))
    features = {each.feature: len(each.bins) for each in marginals}
    assert {each.by.form if each.by else each.form for each in features} == set(
        get_args(Feature.__annotations__["form"])
    )
    for feature, size in features.items():
        alone = [feature.values(rows_of([subject]), np.arange(count)) for subject, count in enumerate(sizes)]
        together = feature.values(everybody, np.arange(sum(sizes)))
        assert together.tolist() == np.concatenate(alone).tolist() and together.max() < size, feature

    logits = tuple((each, random.normal(size=(size, 21)).astype(np.float32)) for each, size in features.items())
    trends = trends_of(everybody, Chances("c", np.zeros(21, np.float32), logits[::9], False), "a")
    slopes = np.vstack(list(trends.slopes(everybody, sum(sizes))))
    axes = random.normal(size=(slopes.shape[1],) * 2)
    alone = [shortened(*trends.slopes(rows_of([subject]), count), axes) for subject, count in enumerate(sizes)]
    assert np.array_equal(shortened(slopes, axes), np.vstack(alone)) and slopes.any(1).all()


def test_the_expenses_give_the_epsilon(session):
    ledger = session.schema.ledger
    rho, delta = (sum(getattr(each, name) for each in ledger.expenses) for name in ("rho", "delta"))
    questions = [name for name, *_ in session.asked if name not in ("weigh", "encode")]
    assert sum(each.measurements for each in ledger.expenses) == len(questions)
    gaussian = dp.m.make_gaussian(dp.atom_domain(T="i64"), dp.absolute_distance(T="i64"), (2 * rho) ** -0.5)
    assert dp.c.make_zCDP_to_approxDP(gaussian).map(1).epsilon(ledger.delta - delta) <= ledger.epsilon
    assert 0 < delta < ledger.delta / 10


def test_the_accountant_refuses_to_overspend():
    accountant, purpose = Accountant(1, 1e-6, 1), Purpose("t", "c", "p")
    ask = functools.partial(accountant.counts, np.zeros(50, int), 1, 0.4 * accountant.rho, purpose)
    assert not np.array_equal(ask(), ask())
    with pytest.raises(RuntimeError, match="budget"):
        ask()


def test_no_cell_raises_an_error_or_changes_another():
    odd = ["", "-", ".", "5.", "-.5", "1e-999", "9" * 400, "1e999", "nan", "0000-00-00", "9999-99-99 99:99", "٣", "\0"]
    texts = pa.array([*odd, None, "2024-02-03 04:05", "1.50", "TRUE"], cells.TEXT)
    for reader in (
        cells.numbers,
        cells.moments,
        cells.forms,
        lambda each, _: cells.texts(pa.chunked_array([each]), True),
    ):
        alone = [reader(texts[at : at + 1], STRICT).tolist()[0] for at in range(len(texts))]
        assert repr(reader(texts, STRICT).tolist()) == repr(alone)


def audited_epsilon(patch, epsilon):
    """A lower bound with 99.9% confidence, from one run (Steinke, Nasr and Jagielski, 2023).

    Each of many subjects is planted at the toss of a coin, with many rows of a label of its own. The attacker sees the
    gate's noisy counts, and guesses at both ends of them. A guess is right with odds of at most e^epsilon.
    """
    labels, guesses, others = 600, 200, 1500
    is_in = np.random.default_rng().random(labels) < 0.5
    planted = np.repeat(np.flatnonzero(is_in), 300)
    visits = {"id": [*range(others), *(others + planted)], "label": [*np.arange(others) % labels, *planted]}
    frames = {"patients": pd.DataFrame({"id": np.unique(visits["id"])}), "visits": pd.DataFrame(visits)}
    link = {"columns": "id", "parent": "patients"}
    entry = {"foreign_keys": [link], "columns": {"label": "categorical"}, "public": ["label"]}
    seen, counts = {}, Gate.label_counts

    def watched(gate, table, column, names, rho):
        answer = counts(gate, table, column, names, rho)
        if not names:
            return answer
        seen.update(zip(map(int, names), answer[1:], strict=False))
        seen["row"] = gate._held[table].rows.weights[0] / ONE
        raise InterruptedError  # the attacker needs no more

    patch.setattr(Gate, "label_counts", watched)
    with pytest.raises(InterruptedError):
        released(frames, {"tables": {"patients": {"primary_key": "id"}, "visits": entry}}, epsilon)
    known = np.bincount(np.arange(others) % labels) * seen["row"]
    order = np.argsort([seen[label] - known[label] for label in range(labels)])
    right = (~is_in[order[: guesses // 2]]).sum() + is_in[order[-guesses // 2 :]].sum()
    share = beta.ppf(0.001, right, guesses - right + 1)
    return np.log(share / (1 - share))


def without_noise(patch):
    counts = Accountant.counts
    patch.setattr(Accountant, "counts", lambda self, exact, *rest: exact + counts(self, exact, *rest) * 0)


def without_a_bound(patch):
    weigh = Gate.weigh

    def every_row_counts(gate, table, usual):
        weigh(gate, table, usual)
        gate._held[table].rows.weights[:] = ONE

    patch.setattr(Gate, "weigh", every_row_counts)


def test_an_audit_stays_under_epsilon(monkeypatch):
    assert audited_epsilon(monkeypatch, 1.0) < 1


@pytest.mark.parametrize("fault", [without_noise, without_a_bound])
def test_the_audit_catches_a_broken_mechanism(fault, monkeypatch):
    fault(monkeypatch)
    assert audited_epsilon(monkeypatch, 1.0) > 2
