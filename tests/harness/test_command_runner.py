import json
import sys
from pathlib import Path

import pytest

import apo
from apo.testing import ScriptedModel, edits_reply

PROGRAM = """
import os, sys
assert not os.path.exists("examples.json")
open("litter", "x")
text = sys.stdin.read()
print(text.upper() if "Shout" in open(sys.argv[1]).read() else text + "?")
"""
WORDS = ["it's", "$(id)", "a; b"]


@pytest.fixture(autouse=True)
def program(project):
    Path("app.py").write_text(PROGRAM)
    Path("system.md").write_text("Repeat the input.\n")
    Path("examples.json").write_text(json.dumps([{"input": word, "expected": word.upper()} for word in WORDS]))


def settings(prompt):
    return {"runner": {"type": "command", "command": [sys.executable, "-IS", "app.py", prompt]}, "judge": "exact"}


def optimize(prompt):
    optimizer = ScriptedModel(script=lambda chat: edits_reply(("Repeat", "Shout")))
    return apo.optimize(technique="eval_optimize", optimizer=optimizer, **settings(prompt))


@pytest.mark.parametrize("prompt", ["system.md", "{prompt_file}"])
def test_the_program_reads_the_candidate_in_a_copy(prompt):
    result = optimize(prompt)
    assert (result.before, result.after) == (0, 100)
    assert Path("system.md").read_text() == "Repeat the input.\n"
    assert not Path("litter").exists()


def test_a_program_that_reads_another_file_is_noticed(project):
    result = optimize(str(project / "system.md"))
    assert (result.verdict, result.calls["optimizer"]) == ("unchanged", 0)
    assert "did not read the candidate for system.md" in result.why


def test_a_change_to_the_program_is_not_answered_from_the_cache():
    sent = [apo.evaluate(**settings("system.md")).calls["task"] for _ in range(2)]
    Path("app.py").write_text(PROGRAM + "pass\n")
    assert [*sent, apo.evaluate(**settings("system.md")).calls["task"]] == [3, 0, 3]


def test_a_program_that_fails_gives_no_score():
    with pytest.raises(apo.ModelError, match="FileNotFoundError"):
        apo.evaluate(**settings("missing.md"))


def test_a_key_that_the_program_prints_is_not_shown(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "made-up-secret")
    Path("app.py").write_text("import os, sys; sys.exit('refused: ' + os.environ['SERVICE_API_KEY'])")
    with pytest.raises(apo.ModelError, match=r"refused: \[SERVICE_API_KEY]"):
        apo.evaluate(**settings("system.md"))


def test_no_shell_gets_a_rows_text(cli):
    ended = cli("eval", "runner=command", "runner.command=env bash -lc 'app {input}'")
    assert ended.code == 2
    assert "a shell would run" in ended.err
