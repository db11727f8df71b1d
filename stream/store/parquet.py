"""Runs and microtrips as plain Parquet. Our own notes ride in each file's footer, as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cycletap.decoders.arrays import Floats
from cycletap.decoders.clock import is_date
from cycletap.decoders.readings import Source
from cycletap.decoders.runs import COLUMNS, SECOND, Run

from ..trips.features import features
from ..trips.microtrips import Microtrips
from .folder import DamagedFile, File
from .store import FORMAT, check_format

Notes = dict[str, Any]
LABELS = ["vehicle", "trip", "run"]
SAMPLES = ["speed_kmh", "grade_pct"]


def run_notes(run: Run) -> Notes:
    """All but the seconds of a run."""
    about = {"name": run.name, "trip": run.trip, "seconds": len(run), "dated": is_date(run.first_s)}
    return about | {"source": asdict(run.source)}


def runs_from(vehicle: str, notes: Sequence[Notes], seconds: np.ndarray[Any, np.dtype[np.void]]) -> list[Run]:
    bounds = pairwise(np.cumsum([0, *(run["seconds"] for run in notes)]))
    return [
        Run(vehicle, run["trip"], run["name"], Source(**run["source"]), seconds[start:end])
        for run, (start, end) in zip(notes, bounds, strict=True)
    ]


def seconds_table(runs: Sequence[Run]) -> pa.Table:
    """A row a second, with the vehicle, trip and name of its run."""
    seconds = np.concatenate([run.seconds for run in runs])
    number = _array(np.repeat(np.arange(len(runs), dtype=np.int32), [len(run) for run in runs]))
    labels = zip(*((run.vehicle, run.trip, run.name) for run in runs), strict=True)
    texts = {name: _texts(values).take(number) for name, values in zip(LABELS, labels, strict=True)}
    return pa.table({name: _array(seconds[name]) for name in COLUMNS} | texts)


def encode_runs(runs: Sequence[Run], notes: Notes) -> bytes:
    return _encode(seconds_table(runs), notes | {"runs": [run_notes(run) for run in runs]})


def read_runs(file: File, vehicle: str) -> tuple[list[Run], Notes]:
    parquet = pq.ParquetFile(pa.BufferReader(file.read()))
    notes, table = _notes(parquet, file), parquet.read(list(COLUMNS), use_threads=False)
    seconds = np.empty(len(table), SECOND)
    for name in COLUMNS:
        seconds[name] = _values(table[name].combine_chunks(), SECOND[name])
    return runs_from(vehicle, notes["runs"], seconds), notes


def microtrip_table(trips: Microtrips) -> pa.Table:
    """A row a microtrip or fragment, with its features and its clean samples."""
    offsets = _array(trips.offsets.astype(np.int32))
    return pa.table(
        {
            "vehicle": _texts(trips.vehicle.tolist()),
            "run": _array(trips.run),
            "start": _array(trips.start_s),
            "complete": _array(trips.complete),
            "from_altitude": _array(trips.from_altitude),
            **{name: _array(values) for name, values in features(trips).items()},
            **{name: pa.ListArray.from_arrays(offsets, _array(getattr(trips, name))) for name in SAMPLES},
        }
    )


def encode_microtrips(trips: Microtrips, notes: Notes) -> bytes:
    return _encode(microtrip_table(trips), notes)


def read_microtrips(file: File, vehicle: str) -> Microtrips:
    parquet = pq.ParquetFile(pa.BufferReader(file.read()))
    graded = _notes(parquet, file)["graded"]
    about = {"run": np.int64, "start": np.int64, "complete": bool, "from_altitude": bool, "total_s": np.int64}
    table = parquet.read([*about, *SAMPLES[: 1 + graded]], use_threads=False)

    def samples(name: str) -> Floats:
        return _values(table[name].combine_chunks().flatten(), np.dtype(float))

    run, start, complete, from_altitude, total_s = (
        np.array(table[n].to_pylist(), t) for n, t in about.items()
    )
    speed = samples("speed_kmh")
    grade = samples("grade_pct") if graded else np.full(len(speed), np.nan)
    return Microtrips(
        np.full(len(table), vehicle, object), run, start, complete, from_altitude, total_s, speed, grade
    )


def read_notes(file: File) -> Notes:
    """The footer alone."""
    with file.folder.filesystem.open_input_file(file.path) as source:
        try:
            return _notes(pq.ParquetFile(source), file)
        except (OSError, ValueError, KeyError, TypeError):
            raise DamagedFile(f"{file.path} is damaged") from None


def _notes(parquet: pq.ParquetFile, file: File) -> Notes:
    notes: Notes = json.loads((parquet.metadata.metadata or {})[b"cycletap"])
    check_format(notes["format"], file.path)
    return notes


def _encode(table: pa.Table, notes: Notes) -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=LABELS,
        column_encoding={"time_s": "DELTA_BINARY_PACKED"},
        write_statistics=["time_s", "start"],
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"cycletap": json.dumps({"format": FORMAT} | notes)})
    return sink.getvalue().to_pybytes()


# pyarrow's own conversions import pandas where it is installed, which costs 0.3 s and 60 MB.


def _array(values: np.ndarray[Any, Any]) -> "pa.Array[Any]":
    """The values as Arrow, with NaN as null."""
    known = np.packbits(values == values, bitorder="little") if values.dtype.kind == "f" else None
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    buffers = [None if known is None else pa.py_buffer(known), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _texts(texts: Sequence[str]) -> "pa.Array[Any]":
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(
        pa.string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )


def _values(array: "pa.Array[Any]", dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """The values of a freshly read array, with null as NaN."""
    known, data = array.buffers()
    values = np.frombuffer(data or b"", dtype, len(array))
    if not array.null_count:
        return values
    return np.where(
        np.unpackbits(np.frombuffer(known, np.uint8), count=len(array), bitorder="little"), values, np.nan
    )
