"""What holds for every model, through the one driver. tests/examples/ lists the instances."""

import dataclasses
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
import xarray

import fastpost as fp
from fastpost import chain_files, models
from fastpost.models.base import Posterior
from fastpost.sampling import blocks
from fastpost.store.writer import FileStore
from fastpost.values import UNSTORED, Value

pytestmark = pytest.mark.filterwarnings("ignore::fastpost.ConvergenceWarning")

EXAMPLES = [
    model
    for module in pkgutil.iter_modules([str(Path(__file__).parent / "examples")])
    for model in importlib.import_module(f"tests.examples.{module.name}").EXAMPLES
]
every_model = pytest.mark.parametrize("model", EXAMPLES, ids=lambda model: type(model).__name__)
SETTINGS = {"chains": 2, "warmup": 30, "thin": 2, "seed": 3}


def assert_same_draws(run, other):
    assert list(run) == list(other)
    for name in run:
        assert np.isfinite(run[name][:]).all()
        np.testing.assert_array_equal(run[name][:], other[name][:], err_msg=name)


def test_every_model_has_an_example():
    for module in pkgutil.walk_packages(models.__path__, "fastpost.models."):
        importlib.import_module(module.name)
    kinds = {kind for kind in Value.kinds.values() if issubclass(kind, Posterior)}
    assert kinds == {type(model) for model in EXAMPLES}


@every_model
def test_draws_depend_on_the_seed_alone(model, tmp_path, monkeypatch):
    whole = fp.sample(model, 12, threads=1, **SETTINGS)
    assert not np.array_equal(whole["f"], fp.sample(model, 12, **SETTINGS | {"seed": 4})["f"])
    assert not np.array_equal(*whole["f"])
    monkeypatch.setattr(blocks, "PIECE_VALUES", 1)
    assert_same_draws(whole, fp.sample(model, 12, threads=3, out=tmp_path / "run.h5", **SETTINGS))
    with xarray.open_dataset(tmp_path / "run.h5", group="posterior") as posterior:
        assert posterior["f"].dims == ("chain", "draw", *whole.plan.variables["f"].dims)
        np.testing.assert_array_equal(posterior["f"], whole["f"])


@every_model
def test_resuming_changes_nothing(model, tmp_path, monkeypatch):
    """Stop after every block of 7 sweeps, in warm-up and between thinned draws, then extend."""
    path, save = tmp_path / "run.h5", FileStore.checkpoint

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(blocks, "BLOCK_SECONDS", 0)
        patch.setattr(type(model), "shortest_block", 7)
        patch.setattr(FileStore, "checkpoint", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            fp.sample(model, 8, out=path, **SETTINGS)
        for stop in range(5):
            with pytest.raises(KeyboardInterrupt):
                fp.resume(path, threads=1 + stop % 2)
    assert (fp.load(path).draws, fp.load(path).complete) == (6, False)
    assert_same_draws(fp.resume(path), fp.sample(model, 8, **SETTINGS))
    assert_same_draws(fp.resume(path, 12), fp.sample(model, 12, **SETTINGS))


def test_the_manual_lists_every_stored_kind_with_its_fields():
    """So no renaming in Python changes the file format unnoticed."""
    for module in chain_files.MODULES:
        importlib.import_module(f"fastpost.{module}")
    reachable = set(Value.kinds)
    for module in pkgutil.walk_packages(fp.__path__, "fastpost."):
        if not module.name.startswith(("fastpost.files", "fastpost.__main__")):
            importlib.import_module(module.name)
    assert reachable == set(Value.kinds)
    page = (Path(__file__).parents[1] / "docs" / "file-format.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \|(.*)\|$", page.partition("## Kinds")[2], re.MULTILINE)
    assert {kind: re.findall(r"\w+", fields) for kind, fields in rows} == {
        name: [f.name for f in dataclasses.fields(kind) if f.init and f.metadata != UNSTORED]
        for name, kind in Value.kinds.items()
    }
