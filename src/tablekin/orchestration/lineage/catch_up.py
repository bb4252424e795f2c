"""What a user is told of stale results: the reasons, and the one `kedro run` command that catches up."""

import itertools
import json
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from tablekin import parameters
from tablekin.errors import TablekinError
from tablekin.orchestration.lineage.graph import Graph
from tablekin.orchestration.lineage.staleness import FOLLOWS, Reasons
from tablekin.pipelines import STAGES

MOST_REASONS = 8


class Invocation(NamedTuple):
    """How a run was started, as far as the command that catches up must repeat it."""

    typed: Mapping[str, Any] = {}  # the parameters from the command line, without passwords
    pins: Mapping[str, str] = {}
    options: tuple[str, ...] = ()  # those that choose the configuration
    notes: tuple[str, ...] = ()  # what the user must know to run the command


def refusal(graph: Graph, reasons: Reasons, nodes: Collection[str], invocation: Invocation) -> TablekinError:
    lines = list(explained(reasons))
    if len(lines) > MOST_REASONS:
        lines[MOST_REASONS - 1 : -1] = ["..."]
    heading = "This run would build on results that are stale or missing, or leave out something that it was given."
    return TablekinError("\n".join([heading, *lines, advice(graph, nodes, invocation)]))


def explained(reasons: Reasons) -> Iterator[str]:
    """A line for each reason, and last the nodes that only follow others."""
    nodes = defaultdict(list)
    for node, reason in reasons.items():
        nodes[reason].append(node)
    for reason, (first, *others) in sorted(nodes.items(), key=lambda item: item[0] == FOLLOWS):
        yield f"  {first}{f' and {len(others):,} more' if others else ''}: {reason}"


def advice(graph: Graph, nodes: Collection[str], invocation: Invocation) -> str:
    """Nodes whose inputs turn out to be the same are skipped, so the command does no needless work."""
    pairs = dict(parameters.assignments(invocation.typed)) | {"runner.skip_unchanged": True}
    params = ",".join(f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in pairs.items())
    pins = ",".join(f"{name}:{version}" for name, version in invocation.pins.items())
    words = ["kedro", "run", *_choosing(graph, nodes), *invocation.options, *["--load-versions", pins] * bool(pins)]
    return "\n".join([*invocation.notes, "To catch up, run:", "", shlex.join([*words, "--params", params])])


def _choosing(graph: Graph, nodes: Collection[str]) -> list[str]:
    """The shortest options for these nodes. Those that save nothing, such as the checks, cost nothing either."""
    working = {node for node in nodes if graph.writes[node]}
    stages = list(dict.fromkeys(graph.stage(node) for node in graph.order if node in working))
    within = {node for node in graph.order if graph.stage(node) in stages and graph.writes[node]}
    starts = {node for node in working if working.isdisjoint(graph.parents[node])}
    ends = working.difference(*(graph.parents[node] for node in working))
    choices = [["--nodes", ",".join(node for node in graph.order if node in nodes)]]
    if stages and set(stages) <= set(STAGES):
        after = [([], within), (["--from-nodes", ",".join(sorted(starts))], graph.with_descendants(starts))]
        before = [([], within), (["--to-nodes", ",".join(sorted(ends))], graph.with_ancestors(ends))]
        choices += [
            ["--pipelines", ",".join(sorted(stages, key=STAGES.index)), *first, *last]
            for (first, later), (last, earlier) in itertools.product(after, before)
            if within & later & earlier == working
        ]
    return min(choices, key=lambda words: len("".join(words)))
