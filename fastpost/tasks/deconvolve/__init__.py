"""`deconvolve`, and `invert` for any other linear map."""
