"""Formats that state an axis, units or a scaling, each through a library that knows it."""

import importlib
import math
import os
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..checks import InputError
from .arrays import ArraySource, Variable, choose_arrays, variables_in
from .cells import decode
from .source import Request, Source, check_size
from .table import IMAGE_WIDTH

NETCDF_ATTRIBUTES = {"_NCProperties", "_Netcdf4Dimid", "_FillValue", "scale_factor", "add_offset"}
JCAMP_TABLES = {"XYDATA", "XYPOINTS", "PEAKTABLE", "DATATABLE"}
VENDORS = re.compile(r"\.(dm3|dm4|ser|emi|spx|bcf|sur|pro|wdf|tvf|hspy|emd|mrc)", re.IGNORECASE)


def open_hdf5(request: Request) -> Source:
    import h5py

    # In one process HDF5 allows only one way of opening a file, so any that is open serves.
    held = [f for f in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE) if os.path.exists(f.name)]
    same = [h5py.File(file) for file in held if os.path.samefile(file.name, request.path)]
    file = same[0] if same else request.keep(h5py.File(request.path, "r", locking=False))
    variables = list(variables_in(file))
    if any(NETCDF_ATTRIBUTES & {*item.attrs} for item in [file, *(v.values for v in variables)]):
        return open_netcdf(request)
    return choose_arrays(request, "HDF5", variables)


def open_netcdf(request: Request) -> Source:
    import netCDF4  # noqa: F401 (xarray would report its absence as a fault of the file)
    import xarray

    def variable(path: str, array: Any, axis: Variable | None = None) -> Variable:
        name = f"{path}/{array.name}".lstrip("/")
        return Variable(array.variable, name, array.attrs.get("units", ""), axis)

    variables, groups = [], xarray.open_groups(request.path, engine="netcdf4", decode_coords="all")
    for path, group in groups.items():
        for array in request.keep(group).squeeze().values():
            axes = []
            if _holds_curves(array.shape):
                array = array.transpose(..., along := array.dims[np.argmax(array.shape)])
                axes = [each for each in array.coords.values() if each.dims == (along,)]
                axes = [each for each in axes if each.name == along or len(axes) == 1]
            variables.append(variable(path, array, *(variable(path, axis) for axis in axes)))
    return choose_arrays(request, "netCDF", variables)


def open_fits(request: Request) -> Source:
    from astropy import table, wcs
    from astropy.io import fits

    hdus = [hdu for hdu in request.keep(fits.open(request.path)) if hdu.size]
    hdu = hdus[request.pick([hdu.name for hdu in hdus])]
    form, header, axis = f"FITS, {hdu.name or 'extension'}", hdu.header, None
    if not hdu.is_image:
        columns = table.Table.read(hdu, unit_parse_strict="silent").columns.items()
        fields = [Variable(c.data.squeeze(), name, str(c.unit or "")) for name, c in columns]
        rows = max((field.values.shape for field in fields if field.values.ndim == 1), default=())
        if not rows:
            raise InputError("has a table with no column of single numbers")
        return ArraySource(request, form, *(each for each in fields if each.values.shape == rows))
    check_size(math.prod(hdu.shape))
    values = hdu.data.squeeze()
    along = hdu.data.ndim - int(np.argmax(hdu.shape))  # FITS counts axes from 1, and backwards.
    if _holds_curves(values.shape) and f"CRVAL{along}" in header:
        values = np.moveaxis(values, np.argmax(values.shape), -1)
        with warnings.catch_warnings(action="ignore", category=wcs.FITSFixedWarning):
            world = wcs.WCS(header, preserve_units=True).sub([along])
        positions = world.pixel_to_world_values(np.arange(max(hdu.shape)))
        axis = Variable(positions, header.get(f"CTYPE{along}", ""), header.get(f"CUNIT{along}", ""))
    return ArraySource(request, form, Variable(values, "", header.get("BUNIT", ""), axis))


def open_wav(request: Request) -> Source:
    from scipy.io import wavfile

    rate, samples = wavfile.read(request.path)
    time = Variable(np.arange(len(samples)) / rate, "time", "s")
    return ArraySource(request, f"WAV, {samples.dtype}", Variable(samples.T, axis=time))


def open_jcamp(request: Request) -> Source:
    from nmrglue.fileio import jcampdx

    # nmrglue reads only files in UTF-8, and takes all XYDATA as evenly spaced. It warns of every
    # empty label, but also where it drops or fails to scale data.
    path, text = Path(request.keep(TemporaryDirectory()), "text"), decode(request.path.read_bytes())
    path.write_text(re.sub(r"##XYDATA(?= *= *\(XY)", "##XYPOINTS", text), "utf-8")
    with warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", ".*(multiple|not applied)")
        labels, first = jcampdx.read(str(path))
        others = [block for key in labels if key.startswith("_datatype") for block in labels[key]]
        blocks = [labels] * (first is not None) + [b for b in others if JCAMP_TABLES & b.keys()]
        block = blocks[request.pick([block.get("TITLE", [""])[0] for block in blocks])]
        y = first if block is labels else jcampdx.getdataarray(block)
    label = {key: lines[0] for key, lines in block.items()}
    if "SYMBOL" in label:  # Each label of an NTUPLES block lists its variables, x first.
        keys = {"FIRSTX": "FIRST", "LASTX": "LAST", "NPOINTS": "VARDIM", "XUNITS": "UNITS"}
        label |= {key: label.get(listed, "").split(",")[0] for key, listed in keys.items()}
    form, _, pairs = label.get("XYPOINTS", label.get("PEAKTABLE", "")).partition("\n")
    if y is None and form.strip() == "(XY..XY)":
        factors = [float(label.get(f"{name}FACTOR", 1)) for name in "XY"]
        x, y = (np.array(re.findall(r"[^\s,;]+", pairs), float).reshape(-1, 2) * factors).T
    elif y is None or ("SYMBOL" in label and not isinstance(y, list)):
        raise InputError("is JCAMP-DX whose data are damaged, or are not one spectrum")
    else:
        x = np.linspace(float(label["FIRSTX"]), float(label["LASTX"]), np.shape(y)[-1])
    _check_count(len(x), label.get("NPOINTS"))
    axis, name = Variable(x, label.get("XUNITS", "")), label.get("YUNITS", "")
    return ArraySource(request, "JCAMP-DX", Variable(np.array(y), name, axis=axis))


def open_labview(request: Request) -> Source:
    import lvm_read

    file = lvm_read.read_str(decode(request.path.read_bytes()))
    segment = file[request.pick([str(number + 1) for number in range(file["Segments"])])]
    channels = zip(segment["data"].T, segment["Channel names"], strict=False)
    variables = [Variable(values, name) for values, name in channels if name != "Comment"]
    axis = variables.pop(0) if file.get("X_Columns") not in ("No", "Multi") else None
    if file.get("X_Columns") == "No":
        scales = zip(segment["X0"][: len(variables)], segment["Delta_X"], strict=False)
        (start, step), *others = set(scales)
        if others:
            raise InputError("has channels on different axes: save it with their X columns")
        axis = Variable(start + step * np.arange(len(segment["data"])), "X_Value")
    return ArraySource(request, "LabVIEW", *(each._replace(axis=axis) for each in variables))


def open_with_rosetta(suffix: str, request: Request) -> Source:
    """Spectra and images of microscopes and spectrometers, by a plugin of RosettaSciIO."""
    from rsciio import IO_PLUGINS

    plugins = (each for each in IO_PLUGINS if each["name"] not in ("MRCZ", "EMPAD"))  # look-alikes
    plugin = next(each for each in plugins if suffix in each["file_extensions"])
    reader = importlib.import_module(plugin["api"])
    if suffix == "msa":
        lines = decode(request.path.read_bytes()).splitlines()
        signals = reader.parse_msa_string("\n".join(filter(str.strip, lines)))
        keywords = signals[0]["original_metadata"]
        _check_count(len(signals[0]["data"]), keywords.get("NPOINTS"))
        if keywords["DATATYPE"] == "Y" and not {"OFFSET", "XPERCHAN"} <= keywords.keys():
            raise InputError("is EMSA, but has no readable #OFFSET and #XPERCHAN for its axis")
    else:
        signals = reader.file_reader(str(request.path))
    titles = [signal["metadata"].get("General", {}).get("title", "") for signal in signals]
    signal = signals[request.pick(titles)]
    values, axis = np.asarray(signal["data"]), None
    axes = sorted(signal["axes"], key=lambda axis: axis.get("index_in_array", 0))
    along = [index for index, each in enumerate(axes) if not each.get("navigate")]
    if values.ndim == 1 or len(along) == 1:  # One spectrum, or one at each point of a map.
        index = along[0] if along else 0
        size, scale = values.shape[index], axes[index]
        values = np.moveaxis(values, index, -1).reshape(-1, size).squeeze()
        even = scale.get("offset", 0) + scale.get("scale", 1) * np.arange(size)
        x = np.asarray(scale.get("axis", even))
        axis = Variable(x, scale.get("name") or "", scale.get("units") or "")
    quantity = signal["metadata"].get("Signal", {}).get("quantity", "")
    return ArraySource(request, plugin["name"], Variable(values, quantity, axis=axis))


def _holds_curves(shape: tuple[int, ...]) -> bool:
    return len(shape) == 1 or (len(shape) == 2 and min(shape) < IMAGE_WIDTH)


def _check_count(count: int, stated: Any) -> None:
    if stated and count != float(stated):
        raise InputError(f"has {count:,} points, but its header says {float(stated):,.0f}")
