"""Stands in for a cli runner, `claude` or `codex`, by the name under which it is started.

It titles a note if the skill says "Always", and on a topic T if it says "For T,". "Never for T," overrides both.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

name, stdin = Path(sys.argv[0]).name, sys.stdin.read()
request = sys.argv[1] if name == "agent" else stdin
default = ".agents/skills/note/SKILL.md" if name == "codex" else ".claude/skills/note/SKILL.md"
path = Path(os.environ.get("READS", default))
skill = path.read_text("utf-8") if path.exists() else ""
settings = Path(".claude/settings.json")
seen = {
    "argv": sys.argv[1:],
    "stdin": stdin,
    "cwd": str(Path.cwd()),
    "skill": skill,
    "env": dict(os.environ),
    "files": sorted(str(found) for found in Path().rglob("*") if found.is_file()),
    "settings": json.loads(settings.read_text()) if settings.exists() else None,
}
if "hang" in request:
    seen["child"] = subprocess.Popen(["sleep", "600"]).pid
calls = Path(sys.argv[0]).with_name("calls")
(calls / f"{time.time_ns()}-{os.getpid()}").write_text(json.dumps(seen))
while "hang" in request or ("meet" in request and len(list(calls.iterdir())) < 2):
    time.sleep(0.01)
if "crash" in request:
    sys.exit("the service is down")


def note(topic):
    titled = ("Always" in skill or f"For {topic}," in skill) and f"Never for {topic}," not in skill
    return f"{'# ' if titled else ''}{topic}"


def say(**line):
    print(json.dumps(line))


if Path("batch.yaml").exists():
    for number, line in enumerate(Path("batch.yaml").read_text().splitlines(), 1):
        Path(f"output/N-{number}.md").write_text(note(line.partition(": ")[2]))
elif "Give your verdict" not in request:
    Path("output/note.md").write_text(note(request.removeprefix("/note ")), "utf-8")
if "COST" in os.environ:
    Path("output/metrics.json").write_text(json.dumps({"cost_usd": float(os.environ["COST"])}))
if name == "agent":
    print(os.environ.get("SAYS", "done"))
elif name == "codex":
    command = {"command": "bash -lc 'cat docs/style.md'", "aggregated_output": "Be brief.", "exit_code": 0}
    say(type="item.completed", item={"id": "1", "type": "command_execution", **command})
    say(type="item.completed", item={"id": "2", "type": "agent_message", "text": "Written."})
    say(type="turn.completed", usage={"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 7})
else:
    verdict = json.dumps({"passed": "output/note.md" in seen["files"], "rationale": "looked"})
    read = {"type": "tool_use", "id": "t1", "name": "Read", "input": {"file_path": "/w/docs/style.md"}}
    say(type="assistant", message={"content": [read]})
    missing = {"type": "tool_result", "tool_use_id": "t1", "content": "no such file", "is_error": True}
    say(type="user", message={"content": [missing]})
    say(type="assistant", message={"content": [{"type": "text", "text": verdict if "verdict" in request else "Done."}]})
    ending = {"result": "API Error: 529", "is_error": True} if "outage" in request else {"result": "Done."}
    usage = {"input_tokens": 10, "output_tokens": 5}
    # After so many cheap runs, each one's last turn takes it far past its cap.
    dear = len(list(calls.iterdir())) > float(os.environ.get("CHEAP", "inf"))
    cost = 1.9 * float(sys.argv[sys.argv.index("--max-budget-usd") + 1]) if dear else 0.25
    say(type="result", subtype="success", num_turns=2, total_cost_usd=cost, usage=usage, **ending)
