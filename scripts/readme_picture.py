"""Draw the README's picture: python scripts/readme_picture.py docs/overview.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import fastpost as fp

rng = np.random.default_rng(0)
x = np.linspace(0, 10, 600)
peaks = sum(height / (1 + ((x - place) / 0.08) ** 2) for place, height in [(3, 9), (3.45, 6)])
truth = peaks + 3 * (x > 6.5) + np.sin(x / 1.5)
kernel = np.exp(-abs(np.arange(-30, 31)) / 14)
blurred = np.convolve(np.pad(truth, 30, "edge"), kernel / kernel.sum(), "valid")
fits = {
    "denoise": fp.denoise(rng.normal(truth, 0.7), x),
    "deconvolve": fp.deconvolve(rng.normal(blurred, 0.03), kernel, x=x),
    "density": fp.density(np.append(rng.normal(0, 1, 1500), rng.normal(1.5, 0.12, 400))),
}
figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
for panel, (task, fit) in zip(axes, fits.items(), strict=True):
    fit.plot(panel)
    panel.set_title(task)
    panel.legend(frameon=False, fontsize=9)
figure.savefig(sys.argv[1], dpi=100)
