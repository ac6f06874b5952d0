import numpy as np

import fastpost as fp

_data = np.random.default_rng(0).normal(size=300) / 3
_prior = fp.SeriesPrior(fp.Student(3), fp.Polynomial(1))

EXAMPLES = [
    fp.SequenceModel(_data, 100, _prior),
    fp.SequenceModel(_data[:130], 100, _prior, sampler="walk"),
    fp.SequenceModel(_data[:20], 100, fp.HierarchicalGaussian()),
]
