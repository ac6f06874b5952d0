"""Users' files: one reader for every format, and the writers of results."""

from .reader import read, stream
from .table import Table

__all__ = ["Table", "read", "stream"]
