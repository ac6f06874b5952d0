"""Results as CSV, .npz, HDF5 and TIFF. A file is written whole or not at all."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..checks import Array, InputError
from ..store import disk

IMAGE_SUFFIXES = (".tif", ".tiff")
TABLE_SUFFIXES = (".csv", ".txt", ".tsv", ".npz", ".h5", "")

Results = Mapping[str, Any]
"""Arrays of one shape, after "x" unless they are images, and "channel" if that is the last axis."""


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete. A pipe is just written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    draft = path.resolve().with_name(f".fastpost-{os.getpid()}.tmp")
    try:
        with draft.open("x+b") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        disk.replace(draft, path.resolve())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def write_results(path: Path, results: Results) -> None:
    """Write in the format that the suffix names. A TIFF holds the mean alone."""
    with replacing(path) as file:
        if (suffix := path.suffix.lower()) == ".npz":
            np.savez(file, **results)
        elif suffix == ".h5":
            _write_hdf5(file, results)
        elif suffix in IMAGE_SUFFIXES:
            import tifffile

            kind = "rgb" if len(results.get("channel", ())) == 3 else "minisblack"
            samples: Any = {"planarconfig": "contig"} if "channel" in results else {}
            tifffile.imwrite(file, results["mean"].astype("f4"), photometric=kind, **samples)
        else:
            write_csv(file, results, "\t" if suffix == ".tsv" else ",")


def _write_hdf5(file: IO[bytes], results: Results) -> None:
    import h5py

    lazy = {name: array for name, array in results.items() if hasattr(array, "dask")}
    with h5py.File(file, "w") as out:
        for name, array in results.items():
            if name not in lazy:
                out[name] = array.astype("S") if array.dtype.kind in "mM" else array
        if lazy:  # These are computed together, a tile at a time.
            targets = [out.create_dataset(name, own.shape, own.dtype) for name, own in lazy.items()]
            import_module("dask.array").store([*lazy.values()], targets)


def write_csv(
    file: IO[bytes], results: Results, delimiter: str = ",", source: str = "", header: bool = True
) -> None:
    """One row per point, after the name of its `source`, if any. Every float64 reads back whole."""
    columns = {name: _to_arrow(array.ravel()) for name, array in _in_rows(results).items()}
    if source:  # A spreadsheet would run some names as formulas.
        name = re.sub(r"^(?=[=+@\t\r-])", "'", os.fsencode(source).decode(errors="replace"))
        columns = {"file": pa.repeat(name, len(next(iter(columns.values()))))} | columns
    file.write(f"{delimiter.join(columns)}\n".encode() * header)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    pyarrow.csv.write_csv(pa.Table.from_arrays([*columns.values()], [*columns]), file, options)


def _in_rows(results: Results) -> Results:
    """Arrays of several axes gain a column of positions for each."""
    if "mean" not in results or results["mean"].ndim == 1:
        return results
    channel = ["channel"] * ("channel" in results)
    names = ["x"] if "x" in results else ["plane", "row", "column"]
    indices = np.indices(results["mean"].shape)
    places = dict(zip((names + channel)[-len(indices) :], indices, strict=True))
    places |= {"x": results["x"][places["x"]]} if "x" in places else {}
    return places | {name: array for name, array in results.items() if name not in places}


def _to_arrow(array: Array) -> Any:
    """Times lose their trailing zeros. The usual conversion imports pandas, which is slow."""
    if array.dtype.kind == "M":
        rounded = (array.astype(f"datetime64[{unit}]") for unit in ("D", "s", "ms", "us"))
        array = next((times for times in rounded if (times == array).all()), array)
    kind = pa.from_numpy_dtype(array.dtype)
    raw = array.astype(np.int32) if kind == pa.date32() else array
    return pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(raw.view(np.uint8))])
