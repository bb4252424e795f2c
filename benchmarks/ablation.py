"""Switches each fidelity mechanism off in turn, and scores the output beside that of the whole product.

    python benchmarks/ablation.py DATABASES [--only A,B] [--without A,B] [--seeds N] [--judge SCRIPT] [--keep FOLDER]

A mechanism is switched off by replacing one name in this process, so the product has no option for it. A table is
trained again only if its examples changed, and an output that did not change is not scored again.
"""

import argparse
import dataclasses
import hashlib
import itertools
import json
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from run import ask

from tablekin import cli
from tablekin.training.table import TableTrainer

WHOLE = "full"
FIGURES = ("detection", "pairs", "one_hop", "sequence", "children", "impossible", "repeats", "worst_mean")


def nothing(*_, **__):
    return ()


def unchanged(first, *_, **__):
    return first


MECHANISMS = {
    "levels": {"planning.features.family_features.LONG_FAMILY": np.inf},
    "parent-levels": {"planning.features.family_features.MIN_CHILDREN": np.inf},
    "residual-bounds": {"planning.planner.with_residual_bounds": unchanged},
    "parent-totals": {"sampling.foreign_keys.linking.even_out": nothing},
    "calibration": {"sampling.decoding.calibrate_marginals.MIN_ROWS": np.inf},
    "count-matching": {"sampling.decoding.rows.reshaped": unchanged},
    "label-facts": {"planning.planner.with_facts": unchanged},
    "scopes": {"planning.features.scopes._frequent": nothing},
    "round-numbers": {"columns.codecs.number._round_units": nothing},
    "weekdays": {"columns.codecs.calendar.UNEVEN_WEEK": np.inf},
    "recalls": {"planning.planner.with_recalls": unchanged},
    "spans": {"planning.features.careers._span": lambda *_: None},
    "partners": {"planning.features.scopes._partner": lambda *_: None},
    "bands": {"planning.features.bands.BAND": 0},
    "ages": {"planning.features.ages._ages": nothing},
    "pace": {"planning.features.ages._pace": nothing},
    "intervals": {"planning.planner.with_intervals": unchanged},
    "usual-bounds": {"planning.features.usual_bounds._cover": nothing},
    "priors": {"planning.planner.with_priors": unchanged},
    "residual-shapes": {"planning.planner.with_residual_shapes": unchanged},
    "label-scales": {"planning.planner.with_label_scales": unchanged},
    "tails": {"columns.codecs.number.with_tails": unchanged},
    "endings": {"columns.codecs.ending.PERIODS": ()},
    "linear-path": {"planning.planner.SMALL_PART": 0},
    "references": {"planning.features.hints.find_references": nothing},
    "discovered-rules": {"planning.rules.discovery.FINDERS": ()},
    "exclusions": {"planning.rules.apply_rules.find_exclusions": nothing},
    "context": {"planning.planner.choose_context": nothing},
    "distillation": {"tokenization.examples.MIN_DISTILLED_SUBJECTS": 10**9},
    "noise": {"training.networks.rows.network.NOISE": 0},
}
"""For each, the names within `tablekin` to replace. Column order is a setting: `ordering.order=file`."""


def without(mechanism: str) -> ExitStack:
    stack = ExitStack()
    for name, replacement in MECHANISMS.get(mechanism, {}).items():
        stack.enter_context(patch(f"tablekin.{name}", replacement))
    return stack


def digest(*tables: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    for table in tables:
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table.combine_chunks())
    return hashlib.sha256(sink.getvalue()).hexdigest()


def remembering(train, trained: dict):
    """`train`, but for the examples that it has learned before."""

    def train_once(trainer: TableTrainer):
        layout = trainer.layout
        key = (layout.model_dump_json(exclude={"vocabulary"}), digest(*trainer.examples.values()), trainer.seed)
        if key not in trained:
            trained[key] = train(trainer)
        network, metrics = trained[key]
        config = network.config.model_copy(update={"vocabulary": layout.vocabulary})
        return dataclasses.replace(network, config=config), metrics

    return train_once


def synthesize(source: Path, output: Path, mechanism: str, seed: int, trained: dict) -> str:
    """Gives a digest of the output."""
    is_in_training = any(name.startswith("training.") for name in MECHANISMS.get(mechanism, ()))
    train = remembering(TableTrainer.run, {} if is_in_training else trained)
    with without(mechanism), patch.object(TableTrainer, "run", train), redirect_stdout(sys.stderr):
        arguments = ["run", source, "--output", output, "--format", "parquet", "--seed", seed, "--overwrite"]
        cli.main(list(map(str, arguments)), standalone_mode=False)
    return digest(*map(pq.read_table, sorted(output.glob("*.parquet"))))


def ablate(asked: argparse.Namespace, folder: Path) -> None:
    names = asked.only.split(",") if asked.only else sorted(path.name for path in asked.databases.glob("[!.]*/"))
    mechanisms = [WHOLE, *(asked.without.split(",") if asked.without else MECHANISMS)]
    trained, scored = {}, set()
    (folder / "scores").mkdir(parents=True, exist_ok=True)
    print(f"| Database | Seed | Without | {' | '.join(FIGURES)} |\n{'|---' * (len(FIGURES) + 3)}|")
    for seed, mechanism, name in itertools.product(range(asked.seeds), mechanisms, names):
        label = f"{mechanism}-{seed}" if seed else mechanism
        halves, output = folder / "halves" / name, folder / "out" / name / label
        if not halves.exists():
            ask(asked.judge, "split", asked.databases / name, halves)
        if (rows := synthesize(halves / "train", output, mechanism, seed, trained)) in scored:
            cells = ["the same rows"]
        else:
            scored.add(rows)
            (folder / "scores" / f"{name}.{label}.json").write_text(line := ask(asked.judge, "score", halves, output))
            cells = [json.loads(line)["scores"].get(figure, "") for figure in FIGURES]
        print(f"| {' | '.join(map(str, [name, seed, mechanism, *cells]))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", type=Path)
    parser.add_argument("--only", help="the databases to run, between commas")
    parser.add_argument("--without", help=f"between commas, of: {', '.join(MECHANISMS)}")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds to run, from 0")
    parser.add_argument("--judge", type=Path, default=Path(__file__).with_name("scorer.py"), help="as for run.py")
    parser.add_argument("--keep", type=Path, help="a folder for the halves, the outputs and all scores")
    asked = parser.parse_args()
    if unknown := set(asked.without.split(",") if asked.without else ()) - set(MECHANISMS):
        parser.error(f"there is no mechanism {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as scratch:
        ablate(asked, asked.keep or Path(scratch))


if __name__ == "__main__":
    main()
