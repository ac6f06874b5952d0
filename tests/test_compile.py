import subprocess
import sys

FIRST_USES = """
import numpy as np, fastpost as fp
rng = np.random.default_rng(1)
y, prior = rng.normal(size=256), fp.SeriesPrior(fp.Cauchy(), fp.LevelPower(1.5))
fp.denoise(y).band()
fp.density(y).band()
fp.exact(fp.SequenceModel(y, 1, prior)).mean
for model in (
    fp.SequenceModel(y, 1, prior),
    fp.InverseModel(y[:9], fp.operators.Heat(), 1, prior, 1, 0.1),
    fp.RegressionModel(rng.poisson(3, 32), fp.likelihoods.Poisson()),
):
    fp.sample(model, 50, warmup=50, warn=False).summary()
"""


def test_after_the_command_first_uses_compile_nothing():
    subprocess.run([sys.executable, "-m", "fastpost", "compile"], check=True)
    used = subprocess.run([sys.executable, "-c", FIRST_USES], capture_output=True, text=True)
    assert (used.returncode, used.stderr) == (0, "")
