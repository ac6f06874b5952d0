"""The commands, their own options and their help."""

import functools
from collections.abc import Callable

import click

from .. import __version__
from . import options as shared
from .options import Arguments, Option, numbers, option, path

RUN = click.argument("run", type=path)
ABOUT_FILES = (
    "FILE is a text table, an array, a spreadsheet, an image or an instrument's file; "
    "- is standard input.\n\n"
)
EXAMPLE = "\b\nExample:\n  fastpost {}"


@click.group(
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    epilog=EXAMPLE.format("denoise spectrum.txt -o fit.csv --plot fit.png"),
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Recover a function from noisy data, with honest uncertainty and no tuning."""


def command(example: str, *options: Option) -> Callable[[Callable[[Arguments], None]], object]:
    """Add the command that an example starts with. One that fits files has the shared options."""
    fits_files = shared.FILES in options
    options += (*shared.READING, *shared.SAMPLING, *shared.WRITING) * fits_files
    epilog = ABOUT_FILES * fits_files + EXAMPLE.format(example)

    def add(function: Callable[[Arguments], None]) -> object:
        callback = functools.wraps(function)(lambda **values: function(Arguments(**values)))
        for each in reversed(options):
            each(callback)
        return app.command(example.split()[0], epilog=epilog)(callback)

    return add


@command(
    "demo --plot demo.png",
    option(
        "--plot PATH", "The picture.", type=path, default="fastpost-demo.png", show_default=True
    ),
)
def demo(given: Arguments) -> None:
    """Denoise a built-in signal, and draw the result."""
    from .demo import run_demo

    run_demo(given.plot)


@command("compile", option("--all-families", "Not only Student's t and the Cauchy."))
def compile_ahead(given: Arguments) -> None:
    """Compile every task and model now, and not on first use."""
    from .compiling import compile_kernels

    compile_kernels(given.all_families)


@command(
    "denoise spectrum.txt -o fit.csv --plot fit.png",
    shared.FILES,
    *shared.AXES,
    *shared.NOISE,
    option("--channels", "Denoise together all the curves of a table, or an array's last axis."),
    option("--spacing Z,Y,X", "The distances between a volume's samples.", type=numbers(float)),
    option("--wavelet NAME", "Use one wavelet, such as sym8, and no mixture."),
)
def denoise(given: Arguments) -> None:
    """Remove the noise from a signal, an image, a volume or related spectra."""
    from . import batch, tasks

    batch.fit_each(tasks.denoising, given)


@command(
    "deconvolve decay.txt response.txt -o fit.csv --plot fit.png",
    shared.FILES,
    click.argument("kernel"),
    *shared.AXES,
    *shared.NOISE,
    shared.NONNEGATIVE,
    option("--kernel-y COLUMN", "The kernel's values, by name or number."),
    option("--kernel-sigma SD", "The kernel's noise: a number, a column, or poisson.", default="0"),
    option("--kernel-lines FIRST:LAST", "The lines that hold the kernel."),
    option("--kernel-dataset NAME", "The array, sheet or page that holds it."),
    option("--theta WIDTH", "A named kernel's, in samples; or one per axis.", type=numbers(float)),
    option("--theta-sigma SD", "The sd of that measurement.", type=numbers(float), default="0"),
    option("--origin WHERE", "The kernel's zero: peak (default), centre, an index, or ROW,COLUMN."),
    option("--boundary KIND", "open (default), or periodic if the ends join.", default="open"),
    option("--normalise/--no-normalise", "Scale the kernel to a sum of 1 (default).", default=True),
)
def deconvolve(given: Arguments) -> None:
    """Undo a blur whose kernel is known, or was itself measured.

    KERNEL is a file too, sampled at the same spacing as the data. With --theta it is a name:
    gaussian, lorentzian, exponential or box.
    """
    from . import batch, tasks

    batch.fit_each(tasks.Deconvolving(given), given, given.kernel)


@command(
    "invert decay.txt laplace.npy --nonnegative -o fit.csv",
    shared.FILES,
    click.argument("matrix"),
    *shared.AXES,
    *shared.NOISE,
    shared.NONNEGATIVE,
    option("--matrix-sigma SD", "Its entries' noise.", default=0.0),
    option("--matrix-lines FIRST:LAST", "The lines that hold the matrix."),
    option("--matrix-dataset NAME", "The array or sheet that holds it."),
    option("--positions X,...", "Those of the matrix's columns, or a file of them."),
    option("--shape ROWS,COLUMNS", "That of the result, if it is an image.", type=numbers(int)),
)
def invert(given: Arguments) -> None:
    """Solve data = MATRIX times f + noise, for f.

    MATRIX is a file too, with a row for each value of the data and a column for each value of f.
    """
    from . import batch, tasks

    batch.fit_each(tasks.Inverting(given), given, given.matrix, given.positions)


@command(
    "density events.csv --column energy --bounds 0 inf --plot fit.png",
    shared.FILES,
    option("--column --x --y COLUMN", "The sample, by name or number."),
    option("--weights COLUMN", "Its weights, or its counts if it is binned."),
    option("--bounds LOW HIGH", "Its range; inf leaves an end open.", type=(float, float)),
)
def density(given: Arguments) -> None:
    """Estimate a probability density from a sample of any size."""
    from . import batch, tasks

    batch.fit_each(tasks.estimating_density, given)


@command("summary run.h5 --plot traces.png", RUN, shared.PLOT, shared.JSON)
def summary(given: Arguments) -> None:
    """Report whether chains have converged, also as they run.

    RUN is a file of chains, as --chains-out writes it.
    """
    from .batch import summarise

    summarise(given)


@command(
    "resume run.h5 -o fit.csv --plot fit.png",
    RUN,
    option("--draws N", "Extend the run to this total for each chain.", type=int),
    shared.THREADS,
    *shared.WRITING,
)
def resume(given: Arguments) -> None:
    """Finish an interrupted run, or extend a finished one.

    RUN is a file of chains, as --chains-out writes it. -o and --plot give its task's result.
    """
    from .batch import carry_on

    carry_on(given)
