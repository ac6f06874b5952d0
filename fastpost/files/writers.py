"""Results as CSV, .npz, TIFF and pictures. A file is written whole or not at all."""

import csv
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from ..checks import Array, InputError
from ..store import disk

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEXT_DELIMITERS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
IMAGE_SUFFIXES = (".tif", ".tiff")
RESULT_SUFFIXES = (*TEXT_DELIMITERS, ".npz", ".h5", *IMAGE_SUFFIXES)
PLOT_SUFFIXES = (".png", ".pdf", ".svg")
PLOT_DPI = 150
ROWS_PER_WRITE = 2**16
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")

Results = Mapping[str, Array]
"""The arrays "mean", "sd", "lower" and "upper", after "x" unless they are images.

With "channel", their last axis is that of the channels."""


def check_writable(path: Path) -> None:
    """Refuse a path that `replacing` could not write, by trying it."""
    try:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.is_file() and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        if not _is_device(path):
            _draft_of(path).touch(exist_ok=False)
            _draft_of(path).unlink()
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: there is no folder {path.parent}") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    if _is_device(path):
        with path.open("wb") as device:
            yield device
        return
    draft = _draft_of(path)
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
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".npz":
            np.savez(file, **results)  # type: ignore[arg-type]
        elif suffix == ".h5":
            _write_hdf5(file, results)
        elif suffix in IMAGE_SUFFIXES:
            _write_tiff(file, results["mean"].astype(np.float32), "channel" in results)
        else:
            write_csv(file, results, delimiter=TEXT_DELIMITERS[suffix])


def _write_tiff(file: IO[bytes], mean: Array, has_channels: bool) -> None:
    """A page for each plane, with the channels as its samples."""
    import tifffile

    is_colour = has_channels and mean.shape[-1] == 3
    layout: Any = {"planarconfig": "contig"} if has_channels else {}
    tifffile.imwrite(file, mean, photometric="rgb" if is_colour else "minisblack", **layout)


def _write_hdf5(file: IO[bytes], results: Results) -> None:
    """Lazy arrays are computed together, a tile at a time."""
    import h5py

    with h5py.File(file, "w") as out:
        lazy: dict[str, Any] = {
            name: array for name, array in results.items() if hasattr(array, "dask")
        }
        for name, array in results.items():
            if name not in lazy:
                out[name] = array.astype("S") if array.dtype.kind in "mM" else array
        if lazy:
            import dask.array as da

            targets = [out.create_dataset(name, own.shape, own.dtype) for name, own in lazy.items()]
            da.store(list(lazy.values()), targets)


def write_plot(path: Path, figure: "Figure") -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=PLOT_DPI)


def write_csv(
    file: IO[bytes],
    results: Results,
    *,
    delimiter: str = ",",
    source: str | None = None,
    header: bool = True,
) -> None:
    """One row per point, led by the column "file" if the `source` of the data is given."""
    from .arrow import format_rows

    columns = _as_columns(results)
    if header:
        names = [*columns] if source is None else ["file", *columns]
        file.write(f"{delimiter.join(names)}\n".encode())
    lead = b"" if source is None else os.fsencode(_text_cell(source) + delimiter)
    for start in range(0, len(next(iter(columns.values()))), ROWS_PER_WRITE):
        rows = format_rows(
            [array[start : start + ROWS_PER_WRITE] for array in columns.values()], delimiter
        )
        file.write(lead + rows[:-1].replace(b"\n", b"\n" + lead) + b"\n" if lead else rows)


def _as_columns(results: Results) -> dict[str, Array]:
    columns: dict[str, Any] = dict(results)
    shape = results["mean"].shape if "mean" in results else ()
    if len(shape) > 1:
        indices = list(np.indices(shape))
        channel = {"channel": indices.pop()} if columns.pop("channel", None) is not None else {}
        places: dict[str, Any] = dict(
            zip(("plane", "row", "column")[-len(indices) :], indices, strict=True)
        )
        if "x" in columns:
            places = {"x": columns.pop("x")[indices[0]]}
        columns = places | channel | columns
    return {name: _coarsest(array.ravel()) for name, array in columns.items()}


def _coarsest(array: Array) -> Array:
    """Times without their trailing zeros, so that dates are written as dates."""
    if array.dtype.kind != "M":
        return array
    rounded = (array.astype(f"datetime64[{unit}]") for unit in ("D", "s", "ms", "us"))
    return next((times for times in rounded if (times == array).all()), array)


def _text_cell(text: str) -> str:
    """A cell that spreadsheets show as it is, and never run as a formula."""
    cell = io.StringIO()
    csv.writer(cell).writerow(["'" + text if text.startswith(FORMULA_MARKS) else text])
    return cell.getvalue().removesuffix("\r\n")


def _is_device(path: Path) -> bool:
    """Whether `path` is a pipe or the like, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f".fastpost-{os.getpid()}.tmp")
