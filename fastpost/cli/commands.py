"""The commands, their own options and their help."""

from pathlib import Path
from typing import Any

import click

from .. import __version__
from .input_options import FILES, Axes, Reading
from .options import Sampling, Writing, add_group, add_option, path, spacings

files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)
run_argument = click.argument("run", type=path)
draws_option = click.option("--draws", type=int, help="The length of each chain.")
noise_option = click.option(
    "--noise",
    type=click.Choice(["gaussian", "white", "correlated", "robust", "poisson"]),
    default="gaussian",
    help="white and correlated say what it is, robust removes lone spikes, poisson is for counts.",
)
nonnegative_option = click.option("--nonnegative", is_flag=True, help="Allow no value below zero.")


def _example(arguments: str, preface: str = "") -> str:
    return f"{preface}\n\n\b\nExample:\n  fastpost {arguments}".lstrip("\n")


@click.group(
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    epilog=_example("denoise spectrum.txt -o fit.csv --plot fit.png"),
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Recover a function from noisy data, with honest uncertainty and no tuning."""


@app.command(epilog=_example("demo --plot demo.png"))
@click.option(
    "--plot", type=path, default="fastpost-demo.png", show_default=True, help="The picture."
)
def demo(plot: Path) -> None:
    """Denoise a built-in signal, and draw the result."""
    from .demo import run_demo

    run_demo(plot)


@app.command("compile", epilog=_example("compile"))
@click.option("--all-families", is_flag=True, help="Not only Student's t and the Cauchy.")
def compile_ahead(all_families: bool) -> None:
    """Compile every task and model now, and not on first use."""
    from .compiling import compile_kernels

    compile_kernels(all_families)


@app.command(epilog=_example("denoise spectrum.txt -o fit.csv --plot fit.png", FILES))
@files_argument
@add_group(Axes)
@add_group(Reading)
@noise_option
@click.option(
    "--channels",
    is_flag=True,
    help="Denoise together all the curves of a table, or an array's last axis.",
)
@click.option(
    "--spacing", metavar="Z,Y,X", type=spacings, help="The distances between a volume's samples."
)
@click.option("--wavelet", metavar="NAME", help="Use one wavelet, such as sym8, and no mixture.")
@draws_option
@add_group(Sampling)
@add_group(Writing)
def denoise(
    files: tuple[str, ...],
    axes: Axes,
    reading: Reading,
    channels: bool,
    sampling: Sampling,
    writing: Writing,
    **options: Any,
) -> None:
    """Remove the noise from a signal, an image, a volume or related spectra."""
    from .batch import fit_each
    from .tasks import Denoising

    # Only HDF5 is written a tile at a time.
    lazy = {path.suffix.lower() for path in writing.output} == {".h5"} and not writing.plot
    fit_each(
        Denoising(reading, axes, channels, lazy and not writing.simultaneous, options),
        files,
        sampling,
        writing,
    )


@app.command(epilog=_example("deconvolve decay.txt response.txt -o fit.csv --plot fit.png", FILES))
@files_argument
@click.argument("kernel")
@add_group(Axes)
@add_group(Reading)
@click.option("--kernel-y", metavar="COLUMN", help="The kernel's values, by name or number.")
@click.option(
    "--kernel-sigma",
    metavar="SD",
    default="0",
    help="The kernel's noise: a number, a column, or poisson.",
)
@click.option("--theta", metavar="WIDTH", help="A named kernel's, in samples; or one per axis.")
@click.option("--theta-sigma", metavar="SD", default="0", help="The sd of that measurement.")
@click.option("--kernel-lines", metavar="FIRST:LAST", help="The lines that hold the kernel.")
@click.option("--kernel-dataset", metavar="NAME", help="The array, sheet or page that holds it.")
@click.option(
    "--origin",
    metavar="WHERE",
    default="peak",
    show_default=True,
    help="The kernel's zero: peak, centre, an index from 0, or ROW,COLUMN.",
)
@click.option(
    "--boundary",
    type=click.Choice(["open", "periodic"]),
    default="open",
    help="periodic if the ends join.",
)
@click.option(
    "--normalise/--no-normalise", default=True, help="Scale the kernel to a sum of 1 (default)."
)
@nonnegative_option
@noise_option
@draws_option
@add_group(Sampling)
@add_group(Writing)
def deconvolve(
    files: tuple[str, ...],
    kernel: str,
    axes: Axes,
    reading: Reading,
    kernel_y: str | None,
    kernel_sigma: str,
    kernel_lines: str | None,
    kernel_dataset: str | None,
    theta: str | None,
    theta_sigma: str,
    sampling: Sampling,
    writing: Writing,
    **options: Any,
) -> None:
    """Undo a blur whose kernel is known, or was itself measured.

    KERNEL is a file too, sampled at the same spacing as the data. With --theta it is a name:
    gaussian, lorentzian, exponential or box.
    """
    from .batch import fit_each
    from .linear import Deconvolving, DeconvolvingByName, KernelFile, check_no_name

    if theta is not None:
        named = DeconvolvingByName(reading, axes, kernel, theta, theta_sigma, options)
        return fit_each(named, files, sampling, writing)
    check_no_name(kernel, theta_sigma)
    kernel_reading = Reading(reading.delimiter, reading.decimal, kernel_lines, kernel_dataset)
    blur = KernelFile(kernel, kernel_reading, kernel_y, kernel_sigma)
    fit_each(
        Deconvolving(reading, axes, blur, options), files, sampling, writing, also_read=[kernel]
    )


@app.command(epilog=_example("invert decay.txt laplace.npy --nonnegative -o fit.csv", FILES))
@files_argument
@click.argument("matrix")
@add_group(Axes)
@add_group(Reading)
@click.option("--matrix-sigma", type=float, default=0.0, metavar="SD", help="Its entries' noise.")
@click.option("--matrix-lines", metavar="FIRST:LAST", help="The lines that hold the matrix.")
@click.option("--matrix-dataset", metavar="NAME", help="The array or sheet that holds it.")
@click.option("--shape", metavar="ROWS,COLUMNS", help="That of the result, if it is an image.")
@nonnegative_option
@noise_option
@draws_option
@add_group(Sampling)
@add_group(Writing)
def invert(
    files: tuple[str, ...],
    matrix: str,
    axes: Axes,
    reading: Reading,
    matrix_lines: str | None,
    matrix_dataset: str | None,
    shape: str | None,
    sampling: Sampling,
    writing: Writing,
    **options: Any,
) -> None:
    """Solve data = MATRIX times f + noise, for f.

    MATRIX is a file too, with a row for each value of the data and a column for each value of f.
    """
    from .batch import fit_each
    from .linear import Inverting

    matrix_reading = Reading(reading.delimiter, reading.decimal, matrix_lines, matrix_dataset)
    task = Inverting(reading, axes, matrix, matrix_reading, shape, options)
    fit_each(task, files, sampling, writing, also_read=[matrix])


@app.command(
    epilog=_example("density events.csv --column energy --bounds 0 inf --plot fit.png", FILES)
)
@files_argument
@click.option("--column", "--x", "--y", metavar="COLUMN", help="The sample, by name or number.")
@click.option("--weights", metavar="COLUMN", help="Its weights, or its counts if it is binned.")
@add_group(Reading)
@click.option(
    "--bounds", type=(float, float), metavar="LOW HIGH", help="Its range; inf leaves an end open."
)
@add_group(Sampling)
@add_group(Writing)
def density(files: tuple[str, ...], sampling: Sampling, writing: Writing, **options: Any) -> None:
    """Estimate a probability density from a sample of any size."""
    from .batch import fit_each
    from .tasks import DensityEstimation

    fit_each(DensityEstimation(**options), files, sampling, writing)


@app.command(epilog=_example("summary run.h5 --plot traces.png"))
@run_argument
@add_option(Writing, "plot")
@add_option(Writing, "json")
def summary(run: Path, plot: Path | None, json: bool) -> None:
    """Report whether chains have converged, also as they run.

    RUN is a file of chains, as --chains-out writes it.
    """
    from .runs import summarise

    summarise(run, plot, json)


@app.command(epilog=_example("resume run.h5 -o fit.csv --plot fit.png"))
@run_argument
@click.option("--draws", type=int, help="Extend the run to this total for each chain.")
@add_option(Sampling, "threads")
@add_group(Writing, without=("chains_out", "overwrite"))
def resume(run: Path, draws: int | None, threads: int | None, writing: Writing) -> None:
    """Finish an interrupted run, or extend a finished one.

    RUN is a file of chains, as --chains-out writes it. -o and --plot give its task's result.
    """
    from .runs import carry_on

    carry_on(run, draws, threads, writing)
