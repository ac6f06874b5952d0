"""Formats that state an axis, units or a scaling, each through a library that knows it."""

import importlib
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..checks import InputError
from .arrays import ArraySource, Variable, choose_arrays, hdf5_file, variables_in
from .cells import decode
from .columns import IMAGE_WIDTH, pick
from .table import Request, Source, check_size

NETCDF_ATTRIBUTES = {"_NCProperties", "_Netcdf4Dimid", "_FillValue", "scale_factor", "add_offset"}
JCAMP_TABLES = {"XYDATA", "XYPOINTS", "PEAKTABLE", "DATATABLE"}
PLUGINS = {
    **dict.fromkeys([".dm3", ".dm4"], "digitalmicrograph"),
    **dict.fromkeys([".ser", ".emi"], "tia"),
    **dict.fromkeys([".spx", ".bcf"], "bruker"),
    **dict.fromkeys([".sur", ".pro"], "digitalsurf"),
    ".wdf": "renishaw",
    ".tvf": "trivista",
    ".hspy": "hspy",
    ".emd": "emd",
    ".mrc": "mrc",
}


def open_hdf5(request: Request) -> Source:
    file = hdf5_file(request)
    variables = [each for each in variables_in(file) if each.values is not None]  # a broken link
    if any(NETCDF_ATTRIBUTES & {*item.attrs} for item in [file, *(v.values for v in variables)]):
        return open_netcdf(request)
    return choose_arrays("HDF5", variables, request.dataset)


def open_netcdf(request: Request) -> Source:
    import netCDF4  # noqa: F401 (xarray would report its absence as a fault of the file)
    import xarray

    variables = []
    groups = xarray.open_groups(request.path, engine="netcdf4", decode_coords="all")
    for path, group in groups.items():
        folder = f"{path}/".lstrip("/")
        for name, array in request.stack.enter_context(group).squeeze().items():
            axis = None
            if array.ndim == 1 or (array.ndim == 2 and min(array.shape) < IMAGE_WIDTH):
                array = array.transpose(..., along := array.dims[np.argmax(array.shape)])
                coordinates = [each for each in array.coords.values() if each.dims == (along,)]
                if along in array.coords or len(coordinates) == 1:
                    x = array[along] if along in array.coords else coordinates[0]
                    axis = Variable(x.variable, f"{folder}{x.name}", x.attrs.get("units", ""))
            unit = array.attrs.get("units", "")
            variables.append(Variable(array.variable, f"{folder}{name}", unit, axis))
    return choose_arrays("netCDF", variables, request.dataset)


def open_fits(request: Request) -> Source:
    from astropy import table, wcs
    from astropy.io import fits

    hdus = [hdu for hdu in request.stack.enter_context(fits.open(request.path)) if hdu.size]
    hdu = hdus[pick([hdu.name for hdu in hdus], request.dataset)]
    form, header, axis = f"FITS, {hdu.name or 'extension'}", hdu.header, None
    if not hdu.is_image:
        columns = table.Table.read(hdu, unit_parse_strict="silent").columns.items()
        fields = [Variable(c.data.squeeze(), name, str(c.unit or "")) for name, c in columns]
        shape = max((field.values.shape for field in fields if field.values.ndim == 1), default=())
        if not shape:
            raise InputError("has a table with no column of single numbers")
        return ArraySource(form, *(field for field in fields if field.values.shape == shape))
    check_size(*hdu.shape)
    values = hdu.data.squeeze()
    along = hdu.data.ndim - int(np.argmax(hdu.shape))  # FITS counts axes from 1, and backwards.
    if (values.ndim == 1 or len(values) < IMAGE_WIDTH) and f"CRVAL{along}" in header:
        with warnings.catch_warnings(action="ignore", category=wcs.FITSFixedWarning):
            world = wcs.WCS(header, preserve_units=True).sub([along])
        positions = world.pixel_to_world_values(np.arange(max(hdu.shape)))
        axis = Variable(positions, header.get(f"CTYPE{along}", ""), header.get(f"CUNIT{along}", ""))
    return ArraySource(form, Variable(values, "", header.get("BUNIT", ""), axis))


def open_wav(request: Request) -> Source:
    from scipy.io import wavfile

    rate, samples = wavfile.read(request.path)
    time = Variable(np.arange(len(samples)) / rate, "time", "s")
    return ArraySource(f"WAV, {samples.dtype}", Variable(samples.T, axis=time))


def open_jcamp(request: Request) -> Source:
    block, values = _jcamp_block(decode(request.path.read_bytes()), request.dataset)
    label = {key: lines[0] for key, lines in block.items()}
    if "SYMBOL" in label:  # Each label of an NTUPLES block lists its variables, x first.
        keys = {"FIRSTX": "FIRST", "LASTX": "LAST", "NPOINTS": "VARDIM", "XUNITS": "UNITS"}
        label |= {key: label.get(listed, "").split(",")[0] for key, listed in keys.items()}
    form, _, pairs = label.get("XYPOINTS", label.get("PEAKTABLE", "")).partition("\n")
    if values is None and form.strip() == "(XY..XY)":
        x, values = np.array(re.findall(r"[^\s,;]+", pairs), float).reshape(-1, 2).T
        x, values = x * float(label.get("XFACTOR", 1)), values * float(label.get("YFACTOR", 1))
    elif values is None or ("SYMBOL" in label and not isinstance(values, list)):
        raise InputError("is JCAMP-DX whose data are damaged, or are not one spectrum")
    else:
        x = np.linspace(float(label["FIRSTX"]), float(label["LASTX"]), np.shape(values)[-1])
    _check_count(len(x), label.get("NPOINTS"))
    axis = Variable(x, label.get("XUNITS", ""))
    return ArraySource("JCAMP-DX", Variable(np.array(values), label.get("YUNITS", ""), axis=axis))


def _jcamp_block(text: str, title: str | None) -> tuple[dict[str, list[str]], Any]:
    """A block's labels, and its scaled ordinates if they are evenly spaced."""
    from nmrglue.fileio import jcampdx

    # nmrglue reads only files in UTF-8, and takes all XYDATA as evenly spaced. It warns of every
    # empty label, but also where it drops or fails to scale data.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", ".*(multiple|not applied)")
        path = Path(folder, "text")
        path.write_text(re.sub(r"##XYDATA(?= *= *\(XY)", "##XYPOINTS", text), "utf-8")
        labels, first = jcampdx.read(str(path))
        others = [block for key in labels if key.startswith("_datatype") for block in labels[key]]
        blocks = [] if first is None else [labels]
        blocks += [block for block in others if JCAMP_TABLES & block.keys()]
        block = blocks[pick([block.get("TITLE", [""])[0] for block in blocks], title)]
        return block, first if block is labels else jcampdx.getdataarray(block)


def open_labview(request: Request) -> Source:
    import lvm_read

    file = lvm_read.read_str(decode(request.path.read_bytes()))
    segment = file[pick([str(number + 1) for number in range(file["Segments"])], request.dataset)]
    channels = zip(segment["data"].T, segment["Channel names"], strict=False)
    variables = [Variable(values, name) for values, name in channels if name != "Comment"]
    axis = None
    if file.get("X_Columns") == "No":
        scales = {*zip(segment["X0"][: len(variables)], segment["Delta_X"], strict=False)}
        if len(scales) > 1:
            raise InputError("has channels on different axes: save it with their X columns")
        ((start, step),) = scales
        axis = Variable(start + step * np.arange(len(segment["data"])), "X_Value")
    elif file.get("X_Columns") != "Multi":
        axis = variables.pop(0)
    return ArraySource("LabVIEW", *(variable._replace(axis=axis) for variable in variables))


def open_with_rosetta(plugin: str, request: Request) -> Source:
    """Spectra and images of microscopes and spectrometers, by a plugin of RosettaSciIO."""
    reader = importlib.import_module(f"rsciio.{plugin}")
    if plugin == "msa":
        lines = decode(request.path.read_bytes()).splitlines()
        signals = reader.parse_msa_string("\n".join(filter(str.strip, lines)))
        keywords = signals[0]["original_metadata"]
        _check_count(len(signals[0]["data"]), keywords.get("NPOINTS"))
        if keywords["DATATYPE"] == "Y" and not {"OFFSET", "XPERCHAN"} <= keywords.keys():
            raise InputError("is EMSA, but has no readable #OFFSET and #XPERCHAN for its axis")
    else:
        signals = reader.file_reader(str(request.path))
    titles = [signal["metadata"].get("General", {}).get("title", "") for signal in signals]
    signal = signals[pick(titles, request.dataset)]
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
    return ArraySource(f"{plugin} format", Variable(values, quantity, axis=axis))


def _check_count(count: int, stated: Any) -> None:
    if stated and count != float(stated):
        raise InputError(f"has {count:,} points, but its header says {float(stated):,.0f}")
