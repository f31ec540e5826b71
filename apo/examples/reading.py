"""From a file, or rows given in Python, to checked examples."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apo.documents import LARGEST_FILE, check, json_values, parse_json, parse_yaml
from apo.errors import UsageError
from apo.examples.columns import SPECIAL, Layout, Wanted, find_layout
from apo.examples.example import Example, fold, label_set, plain_name
from apo.examples.tables import LARGEST_ROW, delimited, named_rows
from apo.examples.workbook import sheet_lines
from apo.files import MB, as_text, read_text

if TYPE_CHECKING:
    from apo.config.settings import Columns

MOST_ROWS = 500_000

Placed = tuple[str, Any]
"""A row as its file holds it, after its place there."""

_WRAPPERS = ("examples", "tests", "data", "rows", "items", "cases", "records")
_TRUTH = {
    "true": True,
    "yes": True,
    "y": True,
    "1": True,
    "x": True,
    "false": False,
    "no": False,
    "n": False,
    "0": False,
}
_SPLITS = {"training": "train", "val": "dev", "valid": "dev", "validation": "dev", "testing": "test"}


def read_examples(path: Path, columns: "Columns | None" = None, *, placeholders: Collection[str] = ()) -> list[Example]:
    """The examples in a JSON, JSON Lines, YAML, CSV, TSV or xlsx file; never none.

    Columns named in `placeholders`, the names in the prompt, become fields of the input. The expected one never does.
    """
    wanted = Wanted.of(columns, placeholders)
    source, suffix = str(path), path.suffix.lower()
    if suffix in (".csv", ".tsv", ".tab", ".txt"):
        lines = delimited(read_text(path, LARGEST_FILE), source, wanted.headings)
        return _examples(named_rows(lines, source, "line", wanted.headings), source, wanted, table=True)
    if suffix in (".xlsx", ".xlsm"):
        rows = named_rows(sheet_lines(path, wanted.headings), source, "row", wanted.headings)
        return _examples(rows, source, wanted, table=True)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _examples(_json_rows(path), source, wanted)
    if suffix in (".yaml", ".yml"):
        return _examples(
            _rows_in(parse_yaml(read_text(path, LARGEST_FILE), source, as_typed=True), path), source, wanted
        )
    raise UsageError(
        f"{path}: apo reads examples from .json, .jsonl, .yaml, .csv, .tsv and .xlsx. Save it as one of them."
    )


def examples_from(
    rows: Sequence[Mapping[str, Any] | str],
    source: str,
    columns: "Columns | None" = None,
    *,
    placeholders: Collection[str] = (),
) -> list[Example]:
    """As `read_examples`, for rows that are already in memory. `source` names them in messages."""
    if isinstance(rows, str | Mapping):
        raise UsageError(f"{source}: expected a list of rows.")
    return _examples(_numbered(rows), source, Wanted.of(columns, placeholders))


def _json_rows(path: Path) -> Iterable[Placed]:
    values = list(json_values(read_text(path, LARGEST_FILE), str(path)))
    if len(values) == 1 and (path.suffix.lower() == ".json" or isinstance(values[0][1], list)):
        return _rows_in(values[0][1], path)
    return ((f"line {line}", row) for line, row in values)


def _rows_in(document: Any, path: Path) -> Iterable[Placed]:
    if isinstance(document, dict):
        lists = {plain_name(name): value for name, value in document.items() if isinstance(value, list)}
        usual = [lists[name] for name in _WRAPPERS if name in lists]
        if len(usual or lists) == 1 and (usual or "input" not in document):
            (document,) = usual or lists.values()
    if document is not None and not isinstance(document, list):
        raise UsageError(f'{path}: expected one list of rows, such as [{{"input": "...", "expected": "..."}}].')
    return _numbered(document or [])


def _numbered(rows: Iterable[Any]) -> Iterable[Placed]:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _examples(placed: Iterable[Placed], source: str, wanted: Wanted, table: bool = False) -> list[Example]:
    rows, shapes = _gather(placed, source)
    plain = {name: plain_name(name) for shape in shapes for name in shape}
    layout = find_layout({column: str(name) for name, column in plain.items()}, wanted, source)
    layout.check({f"{source}, {place}": [plain[name] for name in shape] for shape, place in shapes.items()}, source)
    used = {*layout.inputs, *layout.answers, layout.id}.difference(SPECIAL)
    checked: set[Any] = set()
    examples = []
    rows.reverse()
    while rows:  # Letting go of each row as it is converted halves the memory.
        place, row = rows.pop()
        place = f"{source}, {place}"
        cells = {plain[name]: None if _is_blank(value) else value for name, value in row.items()}
        extra = {name: value for name, value in row.items() if plain[name] not in used and plain[name] not in SPECIAL}
        special = {name: _special(name, cells[name], table) for name in SPECIAL if cells.get(name) is not None}
        if isinstance(layout.expected, str):
            special.pop(layout.expected, None)
        id = cells.get(layout.id) if layout.id else None
        _check_row({"input": "", "id": id, **special}, place, checked)
        example = Example(
            "" if id is None else as_text(id).strip(),
            layout.input(cells),
            _expected(cells, layout, table),
            extra | special,
        )
        if _size(row) > LARGEST_ROW:
            raise UsageError(f"{place}: the row is larger than the limit of {LARGEST_ROW // MB} MB.")
        examples.append(example)
    return _spell_alike(_identify(examples, source))


def _gather(placed: Iterable[Placed], source: str) -> tuple[list[Placed], dict[tuple[str, ...], str]]:
    """The rows that hold something, and each distinct set of keys with the place where it first appears."""
    rows: list[Placed] = []
    shapes: dict[tuple[str, ...], str] = {}
    for place, row in placed:
        if isinstance(row, str | int | float):
            row = {"input": row}
        elif row is not None and not isinstance(row, Mapping):
            raise UsageError(f"{source}, {place}: a row must be an object with `input` and `expected`, or a string.")
        if row and not all(map(_is_blank, row.values())):
            rows.append((place, row))
            shapes.setdefault(tuple(row), place)
        if len(rows) > MOST_ROWS:
            raise UsageError(f"{source}: more than the limit of {MOST_ROWS:,} rows.")
    if not rows:
        raise UsageError(f"{source}: it holds no examples. Add rows with an `input` and an `expected` answer.")
    return rows, shapes


def _check_row(row: Mapping[str, Any], place: str, checked: set[Any]) -> None:
    """The schema is slow, so rows that it cannot tell apart are checked once."""
    assertions = row.get("assert")
    if isinstance(assertions, list) and all(isinstance(item, dict) for item in assertions):
        assertions = {repr({**item, "value": None}) for item in assertions}
    shape = (type(row["id"]), type(row.get("seed_id")), repr((row.get("split"), row.get("must_pass"), assertions)))
    if shape not in checked:
        check(row, "examples#/$defs/example", place)
        checked.add(shape)


def _special(name: str, value: Any, table: bool) -> Any:
    if name == "split":
        return _SPLITS.get(fold(value), fold(value))
    if name == "must_pass":
        return _TRUTH.get(fold(value), value)
    return _structure(value) if table and name == "assert" else value


def _expected(cells: Mapping[str, Any], layout: Layout, table: bool) -> Any:
    def read(column: str) -> Any:
        return _structure(cells.get(column)) if table else cells.get(column)

    if isinstance(layout.expected, Mapping):
        fields = {name: read(column) for column, name in layout.expected.items()}
        return fields if any(value is not None for value in fields.values()) else None
    return read(layout.expected) if layout.expected else None


def _structure(cell: str | None) -> Any:
    """The list or object that a table's cell holds as JSON; else the cell as it is."""
    if cell and cell.startswith(("[", "{")):
        with suppress(UsageError):
            return parse_json(cell, "")
    return cell


def _is_blank(value: Any) -> bool:
    """NaN is how pandas hands over an empty cell."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _size(row: Mapping[str, Any]) -> int:
    return sum(len(value if isinstance(value, str) else repr(value)) for value in row.values())


def _identify(examples: Sequence[Example], source: str) -> list[Example]:
    """A row with no id takes its number, with a `#` in front if that is another row's id."""
    numbers: dict[str, int] = {}
    for number, row in enumerate(examples, 1):
        if row.id and numbers.setdefault(row.id, number) != number:
            raise UsageError(
                f"{source}: examples {numbers[row.id]} and {number} share the id `{row.id[:60]}`. Give each its own."
            )

    def free(id: str) -> str:
        while id in numbers:
            id = f"#{id}"
        return id

    return [row if row.id else replace(row, id=free(str(number))) for number, row in enumerate(examples, 1)]


def _spell_alike(examples: list[Example]) -> list[Example]:
    """Give every row of a class that class's commonest spelling."""
    spellings = {fold(label): label for label in label_set(examples)}
    for index, row in enumerate(examples if spellings else ()):
        if isinstance(row.expected, str) and (label := spellings[fold(row.expected)]) != row.expected:
            examples[index] = replace(row, expected=label)
    return examples
