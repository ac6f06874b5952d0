"""Users' files: one reader for every format, and the writers of results."""

from fastpost.files.reader import read, stream
from fastpost.files.table import Table

__all__ = ["Table", "read", "stream"]
