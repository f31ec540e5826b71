import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest
import tickets
from loopback import Server

PRICED = "model.price.input=1", "model.price.output=4"


@pytest.fixture
def server(project):
    tickets.write(project)
    with Server(tickets.answer) as running:
        yield running


def at_a_terminal(*argv, typed="", **environment):
    """All that a pseudo-terminal is sent."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment = {**inherited, "TERM": "xterm", "COLUMNS": "200", **environment}
    with subprocess.Popen(
        [sys.executable, "-m", "apo", *argv], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ):
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_the_plan_and_its_dollar_cap_come_before_the_first_call(project, cli, capsys):
    tickets.write(project)
    before_the_call = []

    def answer(body):
        before_the_call.append(capsys.readouterr().err)
        return tickets.answer(body)

    with Server(answer) as server:
        cli(*tickets.on(server), *PRICED, "concurrency=1", "budget.rounds=1")
    for fact in ("system.md", "36 to learn from, 24 sealed", "test (task, optimizer)", "at most $5.00"):
        assert fact in before_the_call[0]


def test_off_a_terminal_the_lines_are_plain(server, cli):
    ended = cli(*tickets.on(server), *PRICED, "technique=textgrad")
    assert "\x1b" not in ended.out + ended.err
    assert re.search(r"^round 1 \| best [\d.]+ \| 36 calls \| \$0\.0011 \| 1,964 calls, \$5\.00 left$", ended.err, re.M)
    assert re.search(r"^FAILURE_PATTERN=A ticket", ended.err, re.M)
    assert "\nPASS_RATE=100\n" in ended.err
    assert f"\n+{tickets.rule('locker')}\n" in ended.out
    assert re.search(r"^improved: .* on 24 sealed rows .* measured on test\.$", ended.out, re.M)
    assert "Wrote system.md" in ended.out
    assert "`apo undo`" in ended.out


def test_a_file_left_alone_is_explained_and_the_next_command_works(server, cli, project):
    settings = *tickets.on(server), "technique=textgrad", "write=never", "output_dir=elsewhere"
    assert "first use of these sealed rows" in cli(*settings).out
    ended = cli(*settings)
    assert "used 2 times" in ended.out
    assert "write=never" in ended.out
    assert cli(*re.search(r"`apo (apply.*?)`", ended.out)[1].split()).code == 0
    assert tickets.rule("locker") in (project / "system.md").read_text()


def test_a_replay_is_quiet(server, cli):
    cli(*tickets.on(server), "technique=textgrad", "write=never")
    again = cli("resume")
    assert (again.code, re.search("round 1|PASS_RATE|warning", again.err)) == (0, None)


def test_json_is_alone_on_standard_output(server, cli):
    ended = cli(*tickets.on(server), "technique=textgrad", "--json")
    assert ended.json["verdict"] == "improved"
    assert "PASS_RATE=" in ended.err


def test_a_dry_run_shows_the_costs_the_smallest_gain_and_a_request(server, cli):
    ended = cli(*tickets.on(server), *PRICED, "--dry-run")
    assert re.search(r"^likely +about \$.*\nlargest +\$.*\ngain .* about \d+ points$", ended.out, re.M)
    assert f"[system]\n{tickets.PROMPT}" in ended.out
    assert not server.requests


def test_eval_shows_the_interval_the_classes_and_a_failed_gate(server, cli):
    ended = cli("eval", *tickets.on(server), "threshold.target=90")
    assert ended.code == 1
    assert "scores 50.0 on 60 rows (95% interval 37.8 to 62.2), measured on test" in ended.out
    assert re.search(r"^delivery +20 +100\.0 +50\.0 +66\.7$", ended.out, re.M)
    assert "failed: the score 50.0" in ended.out


def test_eval_shows_a_metrics_own_figure(project, cli):
    (project / "system.md").write_text("Guess.")
    (project / "examples.json").write_text(json.dumps([{"input": f"n{n}", "expected": n} for n in (1, 2, 9)]))
    with Server(lambda body: "2") as server:
        assert re.search(r"mae 2\.667", cli("eval", *tickets.on(server), "metric=mae").out, re.I)


def test_a_terminal_gets_colour_and_live_progress_but_never_a_models_escapes(project):
    tickets.write(project, 12)
    odd = "[blink]:smile:\x1b]0;title\x07\x9b2J"

    def answer(body):
        return tickets.answer(body).replace("to delivery.", f"to delivery. {odd}")

    with Server(answer) as server:
        shown = at_a_terminal(*tickets.on(server), "technique=textgrad", typed="y\n")
    assert f"\x1b[32m+{tickets.rule('voucher')}" in shown
    assert re.search(r"best [\d.]+ \| \d+ calls \| [\d,]+ calls left", shown)
    assert r"[blink]:smile:\x1b]0;title\x07\x9b2J" in shown
    assert not re.search("\x1b]|\x07|\x9b", shown)
    assert "[y/N]" in shown
    assert odd in (project / "system.md").read_text(encoding="utf-8")


def test_no_color_leaves_no_style(server):
    shown = at_a_terminal("eval", *tickets.on(server), NO_COLOR="1")
    assert "scores 50.0" in shown
    assert not re.search(r"\x1b\[[\d;]*m", shown)
