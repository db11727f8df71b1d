"""Tables to readings."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..ledger import Ledger, Reason
from ..options import SourceOptions
from ..readings import Readings, Source


def read_table(table: Any, options: SourceOptions, ledger: Ledger) -> Iterator[Readings]:
    """The readings of a file or of an Arrow, pandas or polars table."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    if not isinstance(table, str):
        rows = pa.RecordBatchReader.from_stream(table).read_all()
    elif table.endswith(".parquet"):
        rows = pyarrow.parquet.ParquetFile(table).read()
    else:
        rows = pyarrow.csv.read_csv(table)
    names = rows.column_names
    time = rows["time_s" if "time_s" in names else "time"].to_numpy()
    time_s = time.astype("M8[us]").astype(float) / 1e6 if time.dtype.kind == "M" else time.astype(float)
    speed = rows["speed_kmh"].to_numpy().astype(float)
    graded = "grade_pct" in names and options.slope != "none"
    grade = rows["grade_pct"].cast("float64").to_numpy() if graded else np.full(len(speed), np.nan)
    source = Source(
        "table", "speed_kmh", "km/h", 0.0, "grade_pct" if graded else None, "%" if graded else None
    )
    usable = np.isfinite(time_s) & np.isfinite(speed)
    ledger.add(Reason.ROWS_READ, len(speed))
    ledger.add(Reason.UNUSABLE_ROWS, int((~usable).sum()))
    ledger.add(Reason.READINGS, int(usable.sum()))
    labels = [
        rows[n].cast("string").to_pylist() if n in names else [None] * len(speed) for n in ("vehicle", "trip")
    ]
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, label in enumerate(zip(*labels, strict=True)):
        if usable[row]:
            groups.setdefault(label, []).append(row)
    for label, kept in groups.items():
        yield Readings(source, time_s[kept], speed[kept], grade[kept], *label)
