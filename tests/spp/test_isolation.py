"""Each test reads every request that was sent."""

import json
import re

import pytest
import tickets

import apo
from apo.testing import edits_reply, sent


def ids(lab, part):
    return set(json.loads(lab.read("splits.json"))["row_ids"][part])


def test_each_stage_gets_only_its_own_rows_even_from_a_diagnosis_that_leaks(lab):
    honest = lab.diagnose

    def leaky(chat):
        copied = "\n".join(re.findall(r"^input: .*", sent(chat, "rows"), re.M))
        return honest(chat).replace("</analysis>", f"{copied}\nDev accuracy is 61, or 0.6125; 37.5% fail.\n</analysis>")

    lab.diagnose = leaky
    lab.edit = lambda chat: edits_reply(("", sent(chat, "analysis").splitlines()[0]))
    assert lab.optimize().after == 100

    assert set() < lab.rows_in("draft") <= ids(lab, "train")
    assert set() < lab.rows_in("diagnose") <= ids(lab, "train")
    assert lab.rows_in("labels") == ids(lab, "train") | ids(lab, "dev")
    assert not lab.rows_in("edit", "audit")
    assert len(lab.sent_to("edit", "audit")) == 6
    for text in [*lab.sent_to("edit", "audit"), lab.read("run_01/discrepancy_analysis.md")]:
        assert re.search(r"\[row r\d+\]", text)
        assert not re.search(r"needs attention|\b61\b|6125|37\.5|\d%|\d\.\d", text)


@pytest.mark.parametrize(
    ("row", "leak", "secret"),
    [
        ("Refund please", 'It says "REFUND, please!"', "REFUND"),
        ("I am Ada Quill and I want out", "See what Ada Quill wrote.", "Quill"),
        ("Write to ada@example.org about it", "The sender is ada@example.org.", "ada@"),
        ("Order 5521907 is late again today", "As with 5521907.", "5521907"),
        ("Well, the green door was\nlocked all day", "Like the green door was locked.", "green"),
        ("荷物がまだ届いていません", "例えば荷物がまだ届いて、など", "荷物"),
        ("unused", "Right on 17 of the 40 rows.", "17"),
        ("unused", "Macro F1 fell to 58 here, 41/80 overall.", "58|41"),
    ],
)
def test_row_text_and_scores_are_taken_from_a_diagnosis(lab, row, leak, secret):
    lab.write(30, lambda own: own | {"split": "train"} | ({"text": row} if own["row_id"] == "r3" else {}))
    lab.task = lambda chat: "billing"
    lab.say(f"Questions with 2 parts go to account. {leak}")
    lab.edit = lambda chat: edits_reply(("", "Be brief."))
    lab.optimize(budget={"rounds": 1})
    [edit], [audit] = lab.sent_to("edit"), lab.sent_to("audit")
    assert "Questions with 2 parts go to account." in edit
    assert not re.search(secret, edit + audit)


def test_a_span_to_extract_is_row_text(lab):
    def spans(text, label):
        return [{"text": re.search(r"k\d+x", text)[0], "label": label}]

    rows = [{"input": row["text"], "expected": spans(row["text"], row["label"])} for row in lab.rows]
    lab.task = lambda chat: json.dumps(spans(chat[-1].content, tickets.route(chat)))
    honest = lab.diagnose
    lab.diagnose = lambda chat: honest(chat).replace("</", f"It missed {spans(sent(chat, 'rows'), '')[0]['text']}.</")
    lab.edit = lambda chat: edits_reply(("", sent(chat, "analysis").splitlines()[0]))
    assert lab.optimize(examples=rows, metric="span_f1").after == 100
    assert "It missed [row" in lab.sent_to("edit")[0]
    assert not lab.rows_in("edit", "audit")


def test_rows_quoted_by_the_user_or_by_a_guard_do_not_reach_the_editor(lab):
    lab.write(30, lambda row: row | {"split": "test" if int(row["row_id"][1:]) >= 24 else "train"})
    learned, sealed = lab.rows[3]["text"], lab.rows[27]["text"]
    (lab.folder / "classes.md").write_text(f"billing, delivery and account, as in: {sealed}. Or: {learned}")
    lab.edit = lambda chat: edits_reply(("", "Be brief." if sent(chat, "rejected") else f"{learned} is billing."))
    lab.optimize({"classes_file": "classes.md"}, guidance=learned, eval_criteria=learned, budget={"rounds": 1})
    assert "copied from an example" in lab.sent_to("edit")[1]
    assert not lab.rows_in("edit", "audit")
    assert "r27" not in lab.rows_in("labels", "diagnose")


def test_other_test_rows_change_no_request_to_the_optimizer(lab):
    def requests(suffix):
        def row_of(row):
            held_out = int(row["row_id"][1:]) >= 48
            return row | ({"split": "test", "text": row["text"] + suffix} if held_out else {"split": "train"})

        lab.write(60, row_of)
        lab.requests.clear()
        lab.optimize()
        return sorted(lab.sent_to("draft", "labels", "diagnose", "edit", "audit"))

    assert requests("") == requests(" urgently") != []


def test_any_technique_can_turn_the_auditor_on(lab):
    def optimizer(chat):
        if "You audit one edit" in chat[0].content:
            return lab.answer(chat)
        fitted = f"{tickets.rule('voucher')} It is a special case."
        return tickets.advise(chat).partition("<edits>")[0] + edits_reply(("", fitted), ("", tickets.rule("locker")))

    result = apo.optimize(technique="textgrad", guards={"auditor": True}, **tickets.models(optimizer))
    assert tickets.rule("locker") in result.best
    assert "special case" not in result.best
    assert lab.sent_to("audit") and not lab.rows_in("audit")
