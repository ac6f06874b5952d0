"""A first result that needs no file."""

from pathlib import Path

import numpy as np
import pywt

import fastpost as fp

from .destinations import check_plot
from .results import save_plot

NOISE = 12.0


def run_demo(plot: Path) -> None:
    check_plot(plot)
    truth = pywt.data.ecg().astype(np.float64)
    noisy = truth + NOISE * np.random.default_rng(0).standard_normal(truth.size)
    fit = fp.denoise(noisy, labels=("sample", "electrocardiogram"))
    lower, upper = fit.band(0.95)
    save_plot(fit, plot)

    before, after = (np.sqrt(np.mean((curve - truth) ** 2)) for curve in (noisy, fit.mean))
    covered = np.mean((lower <= truth) & (truth <= upper))
    print(
        f"Denoised an electrocardiogram of {truth.size:,} points, plus noise of sd {NOISE:g}.\n"
        f"  Noise found        {np.median(fit.sigma):.1f}\n"
        f"  Error (rms)        {before:.1f} before, {after:.1f} after\n"
        f"  The 95% band holds {covered:.0%} of the true values\n"
        f"  Plot               {plot}\n"
        "Now try a file of your own: fastpost denoise FILE -o fit.csv --plot fit.png"
    )
