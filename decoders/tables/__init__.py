"""Tables to readings. Importing this loads pyarrow."""

from .formats import ArrowStreamExportable, Table
from .inspection import TableInspection, inspect_table
from .reader import read_table

__all__ = ["ArrowStreamExportable", "Table", "TableInspection", "inspect_table", "read_table"]
