"""Users' matrices and operators as linear maps, and the noise that their errors add."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ... import checks
from ...checks import InputError
from ...models.deconvolution.maps import DenseMap, LinearMap, OpaqueMap, SparseMap
from ...wavelets import Shape

# An operator of up to this many entries is written out, which lets a chain file hold it.
MOST_WRITTEN_OUT = 2**18
# A matrix is multiplied in sparse form if at most this share of its entries is above rounding.
SPARSE_SHARE, ROUNDING = 0.2, 1e-15
# The relative mismatch of y'(A f) and (A'y)'f that single precision can explain.
ADJOINT_TOLERANCE = 1e-4


def is_opaque(operator: Any) -> bool:
    """Whether this is known only by its action, as scipy's and PyLops' operators are."""
    return hasattr(operator, "matvec")


def checked_operator(operator: Any) -> Any:
    """A float64 array, a compressed sparse array, or the user's own real operator."""
    if is_opaque(operator):
        if np.issubdtype(getattr(operator, "dtype", None) or float, np.complexfloating):
            raise InputError("operator must be real, but its dtype is complex")
        return operator
    if not sparse.issparse(operator):
        return checks.real_array("operator", operator, ndim=2)
    if operator.ndim != 2:
        raise InputError(f"operator must be 2-dimensional, but has shape {operator.shape}")
    matrix = sparse.csr_array(operator, copy=True)
    matrix.sum_duplicates()
    if matrix.nnz:
        matrix.data = checks.real_array("operator's entries", matrix.data)
    return matrix


def as_map(operator: Any, domain: Shape) -> LinearMap:
    """The fastest map for a checked operator."""
    if is_opaque(operator):
        opaque = OpaqueMap(domain, operator)
        if (
            math.prod(operator.shape) > MOST_WRITTEN_OUT
            or operator.shape[1] ** 2 > MOST_WRITTEN_OUT
        ):
            _check_adjoint(opaque)
            return opaque
        columns = [opaque.apply(unit) for unit in np.eye(operator.shape[1])]
        operator = checks.real_array("operator", np.transpose(columns))
    if not sparse.issparse(operator):
        matters = abs(operator) > ROUNDING * abs(operator).max(axis=1, keepdims=True)
        if matters.mean() > SPARSE_SHARE:
            return DenseMap(domain, operator)
        operator = sparse.csr_array(operator * matters)
    return SparseMap(domain, operator.data, operator.indices, operator.indptr)


def _check_adjoint(operator: OpaqueMap) -> None:
    values = np.random.default_rng(0).standard_normal(operator.domain)
    image = checks.real_array("operator's result", operator.apply(values))
    try:
        back = operator.adjoint(image)
    except NotImplementedError:
        raise InputError("an operator this large needs rmatvec, its adjoint") from None
    if not math.isclose(image @ image, np.vdot(back, values), rel_tol=ADJOINT_TOLERANCE):
        raise InputError("operator's rmatvec is not the adjoint of its matvec")


def error_variances(operator: Any, operator_sigma: Any, domain: Shape) -> LinearMap | float:
    """The variances of the operator's entries.

    One number is the sd of every entry; of a sparse matrix, of every entry that it stores.
    """
    sd: Any
    if sparse.issparse(operator_sigma):
        sd = checked_operator(operator_sigma)
    else:
        sd = checks.real_array("operator_sigma", operator_sigma)
    if sd.shape not in ((), tuple(operator.shape)):
        raise InputError(
            f"operator_sigma must be one number or have shape {operator.shape}, not {sd.shape}"
        )
    if sd.min() < 0:
        raise InputError(f"operator_sigma must not be negative, but has the value {sd.min()}")
    if sd.max() == 0:
        return 0.0
    if sd.ndim == 0 and not sparse.issparse(operator):
        return float(sd**2)
    if sd.ndim == 0:
        entries = np.full(operator.nnz, sd)
        sd = sparse.csr_array((entries, operator.indices, operator.indptr), operator.shape)
    return as_map(sd**2, domain)
