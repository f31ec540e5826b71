"""The ceilings hold for what is really billed: lost requests, programs and time too."""

import itertools
import random
import sys
import threading
import time
from collections import Counter

import pytest
import tickets
from loopback import DROP, HANG, Server, completion, error

import apo
from apo.testing import ScriptedModel

PRICE = 0.01


def unreliable(fault):
    """A fifth of the attempts meet the fault, whatever order they come in."""
    attempts, lock = Counter(), threading.Lock()

    def answer(body):
        request = str(body["messages"])
        with lock:
            attempts[request] += 1
            dice = random.Random(f"{request} {attempts[request]}")
        return fault if dice.random() < 0.2 else tickets.answer(body)

    return answer


def optimize(server, **settings):
    model = {"url": server.url, "name": "test", "price": {"call": PRICE}}
    return apo.optimize(technique="beam", model=model, write="never", **settings)


@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize("fault", [DROP, error(504, "upstream timed out")])
def test_requests_that_may_have_been_billed_stay_under_the_ceiling(project, caplog, fault, concurrency):
    tickets.write(project)
    with Server(unreliable(fault)) as server:
        result = optimize(server, budget={"dollars": 0.5}, concurrency=concurrency)
        sent = len(server.requests)
        assert sum(result.dollars.values()) < sent * PRICE <= 0.5
        assert "may have been billed" in caplog.text
        again = apo.resume(result.run_dir)
        assert (again.best, again.p, len(server.requests)) == (result.best, result.p, sent)
        assert apo.resume(result.run_dir, budget={"dollars": 3}).verdict == "improved"
        assert len(server.requests) * PRICE <= 3


@pytest.mark.parametrize(("fault", "dollars"), [(error(500, "busy"), 0.5), (error(429, "slow down"), 0.5), (DROP, 5)])
def test_faults_that_cannot_pass_the_ceiling_change_no_decision(project, fault, dollars):
    tickets.write(project)
    with Server(tickets.answer) as good, Server(unreliable(fault)) as bad:
        clean, result = (optimize(server, budget={"dollars": dollars}) for server in (good, bad))
    assert result.retries
    assert (result.best, result.p, result.dollars) == (clean.best, clean.p, clean.dollars)


def test_a_call_in_flight_does_not_outlast_the_last_minute(cli, project):
    tickets.write(project)
    with Server(lambda body: HANG) as server:
        assert "budget.minutes ran out" in cli("eval", *tickets.on(server), "budget.minutes=0.01").err
        server.answer = tickets.answer
        result = cli("resume", "budget.minutes=5", "--json").json
    assert (result["score"], result["calls"]["task"]) == (50, len(server.requests))


def test_a_server_that_ignores_the_token_limit_is_noticed_within_the_batch(cli, project):
    tickets.write(project)
    with Server(lambda body: completion("billing", usage=(0, 1000))) as server:
        priced = "model.price.output=100", "model.params.max_tokens=10", "budget.dollars=0.55"
        assert "budget.dollars ran out" in cli("eval", *tickets.on(server), *priced, "concurrency=1").err
    assert len(server.requests) == 5


def test_a_command_is_told_the_token_limit_and_ended_there(project):
    endless = "import os\nwhile True: print(os.environ['APO_MAX_TOKENS'], flush=True)"
    model = {"type": "command", "command": [sys.executable, "-S", "-c", endless], "params": {"max_tokens": 50}}
    result = apo.evaluate(prompt="Count.", examples=tickets.rows(3), model=model, budget={"tokens": 500})
    assert sum(result.tokens.values()) <= 500
    assert [(row.output, row.value) for row in result.outcomes] == [(("50\n" * 50).strip(), 0)] * 3


def test_your_own_program_needs_a_price_to_be_capped(cli, project):
    tickets.write(project, 6)
    program = "runner=command", f"runner.command={sys.executable} -S -c print(1)"
    assert "runner.dollars" in cli("eval", *program, "budget.dollars=1").err
    assert "takes no limit on tokens" in cli("eval", *program, "budget.tokens=9000").err
    assert "budget.dollars ran out" in cli("eval", *program, "budget.dollars=1", "runner.dollars=0.3").err
    assert cli("resume", "budget.dollars=2", "--json").json["dollars"]["task"] == pytest.approx(1.8)


def test_a_plan_promises_no_ceiling_that_it_cannot_keep(cli, project):
    tickets.write(project)
    argv = (
        "--dry-run",
        "model.url=http://127.0.0.1:9/v1",
        "model.name=mine",
        "optimizer=manual",
        "optimizer.price.call=0.01",
    )
    assert "no ceiling for mine" in cli(*argv).out
    assert cli(*argv, "--json").json["largest"]["dollars"] is None
    assert cli(*argv, "model.price.call=0.001", "--json").json["largest"]["dollars"] == 5


def test_a_resumed_batch_remembers_what_it_has_paid(cli, project):
    tickets.write(project, 100)
    numbers = itertools.count()
    with Server(lambda body: tickets.answer(body) if next(numbers) < 80 else error(401, "no such key")) as server:
        assert cli("eval", *tickets.on(server), "model.price.call=0.01", "budget.dollars=1", "concurrency=1").code == 3
        server.answer = lambda body: DROP if next(numbers) % 2 else tickets.answer(body)
        stopped = cli("resume", "--json").json
    assert "budget.dollars ran out" in stopped["error"]
    assert stopped["calls"]["task"] == len(server.requests) - 1 <= 100  # the refused key cost nothing


def test_a_reply_in_the_last_second_does_not_spoil_the_replay(project):
    def slow(chat):
        time.sleep(0.6)
        return tickets.route(chat)

    tickets.write(project)
    models = {**tickets.models(), "model": ScriptedModel(script=slow)}
    first = apo.optimize(technique="beam", budget={"minutes": 0.005}, concurrency=64, **models)
    assert (first.stopped_by, apo.resume(first.run_dir, **models).stopped_by) == ("budget.minutes",) * 2


def test_a_search_inside_another_command_resumes_with_its_share(project):
    tickets.write(project)
    (project / "log.jsonl").touch()
    with Server(tickets.answer) as server:
        model = {"url": server.url, "name": "test", "price": {"call": PRICE}}
        mined = apo.mine(
            history="log.jsonl", adversarial=0, optimize=True, technique="beam", model=model, budget={"dollars": 0.9}
        )
        sent = len(server.requests)
        apo.resume(mined.optimized.run_dir)
    assert len(server.requests) == sent <= 90
