"""The commands, their own options and their help."""

from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from .options import Axes, Json, Quiet, Reading, Sampling, Threads, Writing, grouped, option

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Boxed help takes three times as long, and wraps more.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE", help="Text tables, arrays or images; - is standard input."),
]
Chains = Annotated[Path, typer.Argument(metavar="RUN", help="A file that --chains-out wrote.")]
Noise = Annotated[str, option("gaussian, or poisson for counts.", "KIND")]
Traces = Annotated[Path | None, option("Draw the traces as .png, .pdf or .svg.", "PATH")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fastpost {__version__}")
        raise typer.Exit


@app.callback(epilog="Example: fastpost denoise spectrum.txt -o fit.csv --plot fit.png")
def fastpost(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Recover a function from noisy data, with honest uncertainty and no tuning."""


@app.command(epilog="Example: fastpost demo --plot demo.png")
def demo(
    plot: Annotated[Path, option("Where to draw the result.", "PATH")] = Path("fastpost-demo.png"),
) -> None:
    """Denoise a built-in signal, and compare the result with the truth."""
    from .demo import run_demo

    run_demo(plot)


@app.command(epilog="Example: fastpost denoise spectrum.txt -o fit.csv --plot fit.png")
@grouped
def denoise(
    files: Files,
    *,
    axes: Axes,
    reading: Reading,
    noise: Noise = "gaussian",
    sampling: Sampling,
    writing: Writing,
) -> None:
    """Remove the noise from a signal or an image."""
    from .batch import fit_each
    from .tasks import Denoising

    fit_each(Denoising(reading, axes, {"noise": noise}), files, sampling, writing)


@app.command(epilog="Example: fastpost deconvolve decay.txt response.txt -o fit.csv --plot fit.png")
@grouped
def deconvolve(
    files: Files,
    kernel: Annotated[
        str, typer.Argument(metavar="KERNEL", help="The blur, sampled at the data's spacing.")
    ],
    *,
    axes: Axes,
    reading: Reading,
    kernel_y: Annotated[str | None, option("The kernel's column of values.", "COLUMN")] = None,
    kernel_lines: Annotated[
        str | None, option("The lines that hold the kernel.", "FIRST:LAST")
    ] = None,
    kernel_dataset: Annotated[
        str | None, option("The part of the file that holds it.", "NAME")
    ] = None,
    kernel_sigma: Annotated[
        str, option("The kernel's own noise: a number, a column, or poisson for counts.", "SD")
    ] = "0",
    noise: Noise = "gaussian",
    origin: Annotated[
        str, option("The kernel's zero: peak, centre, an index from 0, or ROW,COLUMN.", "WHERE")
    ] = "peak",
    boundary: Annotated[str, option("open, or periodic if the ends join.", "KIND")] = "open",
    nonnegative: Annotated[
        bool, option("Allow no value below zero.", None, "--nonnegative")
    ] = False,
    normalise: Annotated[bool, option("Scale the kernel to a sum of 1.")] = True,
    sampling: Sampling,
    writing: Writing,
) -> None:
    """Undo a blur whose kernel is known, or was itself measured."""
    from .batch import fit_each
    from .tasks import Deconvolution, parse_origin

    task = Deconvolution(
        reading,
        axes,
        {
            "noise": noise,
            "origin": parse_origin(origin),
            "boundary": boundary,
            "nonnegative": nonnegative,
            "normalise": normalise,
        },
        kernel,
        Reading(reading.delimiter, reading.decimal, kernel_lines, kernel_dataset),
        Axes(y=kernel_y, sigma=kernel_sigma),
    )
    fit_each(task, files, sampling, writing, also_read=[kernel])


@app.command(
    epilog="Example: fastpost density events.csv --column energy --bounds 0 inf --plot fit.png"
)
@grouped
def density(
    files: Files,
    *,
    column: Annotated[
        str | None,
        option("The column of the sample, by name or number.", "COLUMN", "--column", "--x", "--y"),
    ] = None,
    weights: Annotated[str | None, option("A column of weights, or of counts.", "COLUMN")] = None,
    reading: Reading,
    bounds: Annotated[
        tuple[float, float] | None,
        option("The range of possible values; inf for none.", "LOW HIGH"),
    ] = None,
    sampling: Sampling,
    writing: Writing,
) -> None:
    """Estimate a probability density from a sample, which may be larger than memory."""
    from .batch import fit_each
    from .tasks import DensityEstimation

    fit_each(DensityEstimation(reading, column, weights, bounds), files, sampling, writing)


@app.command(epilog="Example: fastpost summary run.h5 --plot traces.png")
def summary(run: Chains, plot: Traces = None, json: Json = False) -> None:
    """Report whether the chains in a file have converged, also while they run."""
    from .runs import summarise

    summarise(run, plot, json)


@app.command(epilog="Example: fastpost resume run.h5 --draws 4000")
def resume(
    run: Chains,
    draws: Annotated[int | None, option("Extend the run to this total per chain.", "N")] = None,
    threads: Threads = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Finish an interrupted run, or extend a finished one."""
    from .runs import carry_on

    carry_on(run, draws, threads, json, quiet)
