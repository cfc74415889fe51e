"""Prints the statistics of a column of numbers as JSON. A cell that could be misread stops it."""

import argparse
import csv
import json
import math
import re
import statistics
import sys
import unicodedata
from pathlib import Path

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?")
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|[合总小]计:?")


def plain(cell):
    return unicodedata.normalize("NFKC", cell).strip().casefold()


def read_column(path, column_name):
    """Yields the column's number in each row, or None where its cell is empty."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        delimiter = max(",;\t", key=next(filter(str.strip, file), "").count)
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = ([plain(cell) for cell in row] for row in reader if "".join(row).strip())
        header = next(rows, None) or sys.exit("The file is empty.")
        if header.count(plain(column_name)) != 1:
            sys.exit(
                f"The first row must name {column_name!r} once, but it is {header}. Delete any rows above the names."
            )
        index = header.index(plain(column_name))

        for row in rows:
            line = f"Line {reader.line_num}"
            if len(row) <= index or any(row[len(header) :]):
                sys.exit(f"{line} has {len(row)} cells for {len(header)} columns. Quote cells that hold {delimiter!r}.")
            if any(map(TOTAL.fullmatch, row)):
                sys.exit(f"{line} is a row of totals, which would count twice. Delete it.")
            cell = row[index]
            # Where semicolons separate cells, 1.200 may well mean 1200.
            ambiguous = delimiter == ";" and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell)
            if cell and (ambiguous or not NUMBER.fullmatch(cell)):
                sys.exit(f"{line}: {cell!r} is no plain number. Write it like 1234.5, with no unit or grouping.")
            yield float(cell) if cell else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input-file", type=Path, required=True)
    parser.add_argument("--column-name", required=True)
    arguments = parser.parse_args()
    try:
        cells = list(read_column(arguments.input_file, arguments.column_name))
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        sys.exit(f"Cannot read the file ({error}). Save it as CSV in UTF-8.")

    numbers = [cell for cell in cells if cell is not None] or sys.exit("The column has no numbers.")
    result = {
        "column": arguments.column_name,
        "count": len(numbers),
        "empty": len(cells) - len(numbers),
        "sum": math.fsum(numbers),
        "mean": statistics.fmean(numbers),
        "median": statistics.median(numbers),
        "min": min(numbers),
        "max": max(numbers),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
