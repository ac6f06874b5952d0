import ast
from importlib.util import resolve_name
from pathlib import Path

import fastpost

PACKAGE = Path(fastpost.__file__).parent
LAYERS = [
    "kernels",
    "checks values parallel progress blas",
    "families priors bases operators projection studies",
    "models noise",
    "sampling store",
    "tasks fit",
    "files plots",
    "cli __main__",
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def eager_imports(path):
    """The package's own top-level names that a module imports as it loads."""
    package = ".".join(["fastpost", *path.relative_to(PACKAGE).parts[:-1]])
    for node in ast.parse(path.read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            source = resolve_name("." * node.level + (node.module or ""), package).split(".")
            yield from source[1:2] or (alias.name for alias in node.names)


def test_each_layer_imports_only_those_below_it():
    paths = {*PACKAGE.rglob("*.py"), *PACKAGE.glob("kernels/*.py")} - {PACKAGE / "__init__.py"}
    upward = [
        (str(path.relative_to(PACKAGE)), name)
        for path in paths
        for name in set(eager_imports(path)) - {"__version__"}
        if RANKS[name] > RANKS[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert sorted(upward) == []
