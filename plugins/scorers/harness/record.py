"""A case's folder in a run, and the `outputs` record that judges get of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from apo import UsageError, as_text, read_text, write_json

from . import transcript
from .capture import MODIFIED, Capture, content_of, save_files
from .cases import Case
from .config import Config

Record = dict[str, Any]


def save_case(run: Path, case: Case, capture: Capture, config: Config) -> None:
    """A batch has one transcript, which goes in the run's own folder."""
    folder = run / "cases" / case.id
    save_files({**capture.files, "input.yaml": yaml.safe_dump(case.input, allow_unicode=True)}, folder)
    logs = run if config.batch else folder
    if not (logs / "stdout.log").exists():
        save_files({"stdout.log": capture.stdout, "stderr.log": capture.stderr}, logs)
        write_json(logs / "events.json", capture.events)
    write_json(folder / "run_result.json", capture.metrics)


def load_files(folder: Path, config: Config) -> dict[str, Any]:
    """The outputs in a case's folder. A binary file is given by its path."""
    files: dict[str, Any] = {}
    for top in [*(folder / output.path for output in config.outputs if output.path), folder / MODIFIED]:
        for path in [top, *sorted(top.rglob("*"))]:
            if path.is_file() and not path.is_symlink():
                content = content_of(path)
                binary = {"_binary": True, "path": str(path), "name": path.name}
                files[path.relative_to(folder).as_posix()] = content if isinstance(content, str) else binary
    return files


def load_record(run: Path, case: Case, capture: Capture, config: Config) -> Record:
    folder = run / "cases" / case.id
    files, watched = load_files(folder, config), [output.tool for output in config.outputs if output.tool]
    calls = transcript.tool_calls(capture.events, subagents=False)
    record = {
        **capture.metrics,
        "files": files,
        "modified_files": {
            name.partition("/")[2]: text for name, text in files.items() if name.startswith(f"{MODIFIED}/")
        },
        "case_dir": str(folder),
        "inputs": "\n\n".join(f"**{key}**: {as_text(value)}" for key, value in case.fields.items())
        or as_text(case.input),
        "annotations": case.annotations,
        "conversation": capture.conversation,
        "events": capture.events,
        "tool_calls": [call for call in calls if any(tool in call["name"] for tool in watched)],
        "stdout": capture.stdout,
        "stderr": capture.stderr,
        "hook_outputs": capture.hook_outputs,
        **_annotated_files(case),
    }
    for top in (Path(output.path) for output in config.outputs if output.path):
        direct = [name for name in files if top in (Path(name), Path(name).parent) and name != "output/metrics.json"]
        if direct and isinstance(files[direct[0]], str):
            record |= {f"{top.name}_content": files[direct[0]], f"{top.name}_file": str(folder / direct[0])}
    return record


def _annotated_files(case: Case) -> Mapping[str, str]:
    """The text of each file of the dataset that an annotation names."""
    found = {}
    for key, value in case.annotations.items():
        try:
            path = (case.folder / value).resolve()
            if path.is_relative_to(case.folder.parent) and path.is_file():
                found[f"annotation_{key}_content"] = read_text(path)
        except (TypeError, ValueError, OSError, UsageError):
            continue  # an annotation that is no path
    return found
