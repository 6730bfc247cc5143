"""Reads the named columns of a CSV or Parquet file. A library's message may quote a row, so none is passed on."""

import csv
import glob
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import duckdb
import polars as pl

from prespec_core.errors import InputError
from prespec_core.wording import did_you_mean, names
from studies.intake.values import plain

_PARQUET = (".parquet", ".pq")
_CSV_FAULTS = {
    "Expected Number of Columns": "has another number of cells than the header. Quote cells that hold commas",
    "unterminated quote": "has a quote that is not closed. Close it, and double any quote inside a cell",
    "Invalid unicode": "is not UTF-8. Save the file as UTF-8",
    "Maximum line size": "is too long. Check that its quotes are closed",
}


def _header(path: Path) -> list[str]:
    if path.suffix.lower() in _PARQUET:
        return list(pl.scan_parquet(path, glob=False).collect_schema())
    with path.open(encoding="utf-8-sig", newline="") as file:
        return next(csv.reader(file), [])


def _find(name: str, header: Sequence[str], path: Path) -> int:
    for same in (str.strip, lambda text: text.strip().casefold()):
        found = [index for index, title in enumerate(header) if same(title) == same(name)]
        if len(found) > 1:
            raise InputError(f"{path} has {len(found)} columns named `{name}`. Rename all but one.")
        if found:
            return found[0]
    return -1


def _locate(wanted: Sequence[str], derived: Collection[str], header: Sequence[str], path: Path) -> dict[str, int]:
    places = {name: _find(name, header, path) for name in wanted}
    if absent := [name for name in wanted if places[name] < 0]:
        if len(absent) == len(wanted):  # the first line may be data, so no spelling from it is offered
            raise InputError(
                f"{path} has none of the protocol's columns, such as `{absent[0]}`. Its first line must be "
                "the header, with commas between the names."
            )
        fixes = (
            did_you_mean(name, header) or " Correct the name, or derive it under `data.derive`." for name in absent
        )
        raise InputError("\n".join(f"{path} has no column `{n}`.{fix}" for n, fix in zip(absent, fixes, strict=True)))
    if clash := [name for name in derived if name in header]:
        raise InputError(f"{path} already has a column `{clash[0]}`. Give the one under `data.derive` another name.")
    first: dict[int, str] = {}
    for name, place in places.items():
        if first.setdefault(place, name) != name:
            raise InputError(f"{names([first[place], name])} are the same column of {path}. Spell it one way.")
    return places


def _read_csv(path: Path, width: int, places: dict[str, int]) -> pl.DataFrame:
    # DuckDB's reader refuses a row of the wrong length, which polars would pad or cut in silence.
    with duckdb.connect(config={"temp_directory": "", "autoload_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        table = database.read_csv(
            glob.escape(str(path.absolute())),
            auto_detect=False,
            hive_partitioning=False,
            header=True,
            delimiter=",",
            quotechar='"',
            escapechar='"',
            columns={f"c{index}": "VARCHAR" for index in range(width)},
        )
        frame = pl.DataFrame(table.select(*(f"c{place}" for place in places.values())))
    frame.columns = list(places)
    return frame


def _csv_fault(path: Path, error: duckdb.Error) -> InputError:
    line = re.search(r"CSV Error on Line: (\d+)", str(error))
    fault = next((fault for sign, fault in _CSV_FAULTS.items() if sign in str(error)), None)
    if line and fault:
        return InputError(f"Row {line[1]} of {path}, counting the header, {fault}.")
    return InputError(f"{path} is not well-formed CSV. Check its quotes, and that all lines end the same way.")


def read_source(
    path: Path,
    columns: Sequence[str],
    *,
    present: Sequence[str],
    derived: Collection[str],
    missing: Callable[[str], Sequence[str] | None],
) -> pl.DataFrame:
    """`present` must be in the file too, though they are not read. A CSV file's cells stay text."""
    try:
        header = _header(path)
        places = _locate(list(dict.fromkeys([*columns, *present])), derived, header, path)
        if path.suffix.lower() in _PARQUET:
            picks = {name: pl.nth(places[name]) for name in columns}
            frame = pl.scan_parquet(path, glob=False).select(**picks).collect()
        else:
            frame = _read_csv(path, len(header), {name: places[name] for name in columns})
    except OSError as error:
        reason = error.strerror or ("no such file" if not path.exists() else "it is damaged")
        raise InputError(
            f"The source {path} cannot be read: {reason}. `data.source` is relative to the protocol's folder."
        ) from None
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is neither CSV in UTF-8 nor named *.parquet. Save it as one of those.") from None
    except duckdb.Error as error:
        raise _csv_fault(path, error) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{path} is not a readable Parquet file. Write it again.") from None
    if not frame.height:
        raise InputError(f"{path} has no rows.")
    return pl.DataFrame([plain(column, missing(column.name) or ()) for column in frame])
