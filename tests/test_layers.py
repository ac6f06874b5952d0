"""Every import counts here: lazy ones, and those for types alone."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastpost

PACKAGE = Path(fastpost.__file__).parent
# Each part imports only those before it.
ORDER = """
kernels checks axes student values parallel progress machine blas
families priors likelihoods wavelets windows bases operators projection studies
noise models store sampling fit tasks chain_files files cli __main__
""".split()  # noqa: SIM905


def import_graph(package):
    """Each module's imports from its own package."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): name.rpartition(".")[0] for name in paths}
    graph = {}
    for (module, parent), path in zip(modules.items(), paths.values(), strict=True):
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names} & modules.keys()
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), parent)
                for name in (f"{source}.{alias.name}" for alias in node.names):
                    graph[module] |= {name if name in modules else source} & modules.keys()
    return graph


def check_for_cycles(package):
    graphlib.TopologicalSorter(import_graph(package)).prepare()


def test_no_modules_import_each_other():
    check_for_cycles(PACKAGE)


@pytest.mark.parametrize(
    "source",
    [
        "def later():\n    from . import first",
        "if TYPE_CHECKING:\n    from .first import Name",
        "import package.first",
    ],
)
def test_a_cycle_would_be_caught(tmp_path, source):
    package = tmp_path / "package"
    package.mkdir()
    (package / "first.py").write_text("from .second import name")
    (package / "second.py").write_text(source)
    with pytest.raises(graphlib.CycleError):
        check_for_cycles(package)


def test_each_part_imports_only_those_before_it():
    def rank(module):
        return ORDER.index(module.split(".")[1]) if "." in module else -1

    graph = import_graph(PACKAGE)
    assert [(a, b) for a in graph for b in graph[a] if rank(b) > rank(a)] == []


def test_only_the_command_reaches_other_parts_through_the_public_names():
    users = [path for path in PACKAGE.rglob("*.py") if "import fastpost" in path.read_text("utf-8")]
    assert {path.parent.name for path in users} == {"cli"}


def test_kernels_import_in_the_one_form_that_the_cache_key_follows():
    for path in PACKAGE.glob("kernels/**/*.py"):
        tree = ast.parse(path.read_text("utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node in tree.body, path
                source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                assert source.with_suffix(".py").is_file(), path


def test_a_clone_needs_no_symbolic_links():
    assert [path for path in PACKAGE.rglob("*") if path.is_symlink()] == []
    code = "import fastpost.kernels.jit as jit; print(jit.__file__)"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)
    assert Path(found.strip()).is_relative_to(PACKAGE)
