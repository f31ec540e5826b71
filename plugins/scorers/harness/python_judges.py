"""Runs a case's `if:` conditions and Python judges. It is a program of its own, so that they can print, hang or exit.

It reads {root, record, judges} as JSON, and writes a line of JSON for each judge. It does not import apo.
"""

import importlib
import json
import os
import sys
import textwrap
from typing import Any


def check_source(body: str) -> str:
    return "def check(outputs, arguments):\n" + textwrap.indent(body, "    ")


def _judge(spec: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    if spec["condition"] and not eval(spec["condition"], {"annotations": record["annotations"], "outputs": record}):
        return {"skipped": True}
    if spec["check"]:
        names: dict[str, Any] = {}
        exec(check_source(spec["check"]), names)
        result = names["check"](record, spec["arguments"])
    elif spec["module"]:
        result = getattr(importlib.import_module(spec["module"]), spec["function"])(outputs=record, **spec["arguments"])
    else:
        return {}
    if isinstance(result, tuple) and len(result) == 2:
        value, rationale = result
    else:
        value, rationale = getattr(result, "value", result), getattr(result, "rationale", "")
    return {"value": value.item() if hasattr(value, "item") else value, "rationale": str(rationale or "")}


def _main() -> None:
    job = json.load(sys.stdin)
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.path.insert(0, job["root"])
    for spec in job["judges"]:
        try:
            line = json.dumps(_judge(spec, job["record"]), default=str)
        except (Exception, SystemExit) as error:
            line = json.dumps({"error": f"{type(error).__name__}: {error}"})
        print(line, file=results, flush=True)


if __name__ == "__main__":
    _main()
