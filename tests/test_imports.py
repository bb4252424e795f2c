import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src" / "tablekin"


def imported_names(file):
    """Those within functions and under `TYPE_CHECKING` too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_top_level_packages_import_each_other_one_way():
    homes = {file: file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    graph = {home: set() for home in homes.values()}
    for file, home in homes.items():
        for root, first, *_ in (f"{name}.".split(".") for name in imported_names(file)):
            if root == "tablekin":
                graph[home] |= {first if first in graph else "__init__"} - {home}
    TopologicalSorter(graph).prepare()  # raises an error that lists the cycle
