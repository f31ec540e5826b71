"""JSON, YAML and CSV files: read within limits, checked against their schemas, and written safely."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

import apo
from apo.errors import UsageError, did_you_mean
from apo.files import MB, as_text, read_text, write_file

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

LARGEST_FILE = 64 * MB
MOST_VALUES = 2_000_000
DEEPEST = 64

_TOO_DEEP = f"nested deeper than the limit of {DEEPEST} levels."
_TOO_MANY = f"holds more than the limit of {MOST_VALUES:,} values"
_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(\s*+:)?|[][{},]')
_NOT_SPACE = re.compile(r"\S")
_JSON_SCALAR = re.compile(r"true|false|-?\d{1,18}(\.\d{1,18})?")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_TAG = "tag:yaml.org,2002:"
_YamlParser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_document(path: Path, limit: int = LARGEST_FILE) -> Any:
    """The data in a `.json` file, or else in a YAML file."""
    parse = parse_json if path.suffix.lower() == ".json" else parse_yaml
    return parse(read_text(path, limit), str(path))


def parse_json(text: str, source: str) -> Any:
    """The one JSON value in `text`. A duplicate key is an error."""
    values = json_values(text, source)
    if (first := next(values, None)) is None:
        raise UsageError(f"{source}: it is empty, where JSON was expected.")
    if second := next(values, None):
        raise UsageError(f"{source}, line {second[0]}: more text follows the end of the JSON value.")
    return first[1]


def json_values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Each value of JSON or JSON Lines text, after the line on which it starts."""
    if sum(map(text.count, ",[{")) > MOST_VALUES:
        _find_json_fault(text, source)
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _JSON.raw_decode(text, start)
            if end - start > 2 * DEEPEST and _too_deep(value):
                raise ValueError(_TOO_DEEP)
        except json.JSONDecodeError as error:
            raise UsageError(
                f"{source}, line {error.lineno}, column {error.colno}: not valid JSON "
                f"({error.msg.removesuffix(' at')}). "
                "JSON takes straight double quotes, no comments and no comma after the last item."
            ) from None
        except (ValueError, RecursionError) as error:
            _find_json_fault(text, source)
            raise UsageError(f"{source}, line {line}: {error}") from None
        yield line, value


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice.")
    return data


_JSON = json.JSONDecoder(object_pairs_hook=_distinct)


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        nests = [node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list)]
        if not nests:
            return False
        level = [child for nest in nests for child in nest if not isinstance(child, str)]
    return True


def _find_json_fault(text: str, source: str) -> None:
    """Raise for a duplicate key or a passed limit, with the line, which the json module does not give."""
    nests: list[set[str]] = []
    values = 0
    for token in _JSON_TOKEN.finditer(text):
        fault = None
        if token[2] and nests:
            fault = f"the key {token[1][:80]} appears twice. Keep one." if token[1] in nests[-1] else None
            nests[-1].add(token[1])
        elif token[0] in "]}":
            del nests[-1:]
        elif not token[1]:
            values += 1
            if token[0] != ",":
                nests.append(set())
            fault = _TOO_DEEP if len(nests) > DEEPEST else f"{_TOO_MANY}." if values > MOST_VALUES else None
        if fault:
            line = text.count("\n", 0, token.start()) + 1
            raise UsageError(f"{source}, line {line}: {fault}")


def parse_yaml(text: str, source: str, as_typed: bool = False) -> Any:
    """One YAML document as JSON data: keys and dates are text, and a duplicate key is an error.

    With `as_typed`, a bare word is a number or a truth value only if JSON writes it the same way, so that
    `007`, `1.10` and `no` stay text.
    """
    try:
        return _YamlBuilder(text, as_typed).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "" if isinstance(error, _Refused) else ". Indent with plain spaces, and quote text that holds `: `."
        raise UsageError(f"{source}, line {line}: {error.problem}{advice}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise UsageError(f"{source}: not valid YAML ({' '.join(str(error).split())}).") from None


class _Refused(yaml.MarkedYAMLError):
    def __init__(self, event: Any, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=event.start_mark)


@dataclass(frozen=True)
class _Anchor:
    value: Any
    values: int
    characters: int


class _YamlBuilder:
    """Builds data from the parser's events, so that limits hold before the memory is spent."""

    def __init__(self, text: str, as_typed: bool) -> None:
        self.parser: Any = _YamlParser(text)
        self.as_typed = as_typed
        self.anchors: dict[str, _Anchor] = {}
        self.values = self.characters = 0

    def document(self) -> Any:
        found = []
        while not isinstance(event := self.parser.get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self.node(event, 1)) is not None:
                found.append(value)
                if len(found) > 1:
                    raise _Refused(event, "a second document starts here. Keep one, without `---` between its parts.")
                if self.anchors and _too_deep(value):
                    raise _Refused(event, _TOO_DEEP)
        return found[0] if found else None

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if not (anchor := self.anchors.get(event.anchor or "")):
                raise _Refused(event, f"`*{event.anchor}` names no finished anchor. If it is text, quote it.")
            self.count(event, anchor.values, anchor.characters)
            return anchor.value
        values, characters = self.values, self.characters
        self.count(event, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event)
        elif depth > DEEPEST:
            raise _Refused(event, _TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(item, depth + 1) for item in self.children()]
        else:
            value = self.mapping(depth)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(value, self.values - values, self.characters - characters)
        return value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := self.parser.get_event(), yaml.CollectionEndEvent):
            yield event

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self.children():
            if not isinstance(key, yaml.ScalarEvent):
                raise _Refused(key, "a key must be plain text. Quote text that starts with `{` or `[`.")
            if key.value in own:
                raise _Refused(key, f"the key `{key.value[:80]}` appears twice. Keep one.")
            self.count(key, 0, len(key.value))
            value = self.node(self.parser.get_event(), depth + 1)
            if key.value != "<<" or not key.implicit[0]:
                own[key.value] = value
                continue
            for base in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _Refused(key, "`<<` merges mappings only.")
                merged |= base
        return merged | own

    def scalar(self, event: Any) -> Any:
        text, tag = event.value, event.tag
        if tag is None and self.as_typed and event.implicit[0] and text not in ("", "~", "null"):
            if _JSON_SCALAR.fullmatch(text) and not re.match(r"-?0\d", text) and as_text(json.loads(text)) == text:
                return json.loads(text)
            return text
        tag = tag or self.parser.resolve(yaml.ScalarNode, text, event.implicit)
        if tag.removeprefix(_TAG) in ("null", "bool", "int", "float") and len(text) < 100:
            try:
                return self.parser.yaml_constructors[tag](self.parser, yaml.ScalarNode(tag, text))
            except (ValueError, LookupError):
                return text
        if event.tag not in (None, f"{_TAG}str", f"{_TAG}timestamp"):
            raise _Refused(event, f"the tag `{event.tag}` is not supported. If it is text, quote it.")
        return text

    def count(self, event: Any, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MOST_VALUES or self.characters > LARGEST_FILE:
            raise _Refused(event, f"{_TOO_MANY} or {LARGEST_FILE // MB} MB, with its aliases written out.")


def check(data: Any, schema_name: str, source: str) -> None:
    """Raise a UsageError if `data` breaks schemas/NAME.schema.json. `NAME#/$defs/part` names a part of a schema."""
    from jsonschema.exceptions import best_match

    if error := best_match(_validator(schema_name).iter_errors(data)):
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
        place = "".join(steps).removeprefix(".")
        raise UsageError(f"{source}{f', at `{place}`' if place else ''}: {_explain(error)}")


def schema_path(name: str) -> Path:
    """Where the schema NAME is, in a wheel or in a checkout."""
    folders = (Path(root, "schemas") for root in apo.__path__)
    return next(folder for folder in folders if folder.is_dir()) / f"{name}.schema.json"


@cache
def _validator(schema_name: str) -> "Validator":
    from jsonschema import Draft202012Validator

    name, _, part = schema_name.partition("#")
    schema = json.loads(schema_path(name).read_bytes())
    return Draft202012Validator({"$defs": schema["$defs"], "$ref": f"#{part}"} if part else schema)


def _explain(error: "ValidationError") -> str:
    found: Any = error.instance
    rule: Any = error.validator_value
    schema: Any = error.schema
    shown = repr(found) if len(repr(found)) <= 80 else f"{repr(found)[:79]}…"
    if error.validator in ("additionalProperties", "required"):
        known = schema.get("properties", {})
        patterns = schema.get("patternProperties", {})
        unknown = [str(key) for key in found if key not in known and not any(re.search(p, str(key)) for p in patterns)]
        if error.validator == "additionalProperties":
            return f"unknown key `{unknown[0]}`; {did_you_mean(unknown[0], known)}"
        missing = next(key for key in rule if key not in found)
        typos = get_close_matches(missing, unknown, n=1, cutoff=0.7)
        return f"unknown key `{typos[0]}`; did you mean `{missing}`?" if typos else f"`{missing}` is missing."
    if error.validator == "enum":
        return f"{shown} is not allowed; {did_you_mean(str(found), map(as_text, rule))}"
    return f"{error.message.replace(repr(found), shown)}."


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Save CSV that Excel opens as UTF-8. A cell that could run as a formula gets a `'` in front; None is blank."""
    table = io.StringIO()
    # Every cell is quoted, or a spreadsheet that splits at semicolons could find a formula inside one.
    writer = csv.writer(table, quoting=csv.QUOTE_ALL)
    writer.writerows(map(_inert, row) for row in (header, *rows))
    write_file(path, "\ufeff" + table.getvalue())


def _inert(value: Any) -> str:
    text = "" if value is None else as_text(value)
    could_run = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{text}" if could_run and not _NUMBER.fullmatch(text) else text
