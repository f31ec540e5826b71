"""A stand-in for a coding agent: a small local model follows the skill, and its answer is saved as a file.

Usage: agent.py SKILL MODEL ARGUMENTS
"""

import sys
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

skill, model_name, arguments = sys.argv[1:]
instructions = Path(".claude/skills", skill, "SKILL.md").read_text("utf-8").split("---", 2)[2].strip()

tokenizer, model = AutoTokenizer.from_pretrained(model_name), AutoModelForSeq2SeqLM.from_pretrained(model_name)
tokens = model.generate(**tokenizer(f"{instructions}\n\nTip: {arguments}", return_tensors="pt"), max_new_tokens=12)
Path("output/desk.txt").write_text(tokenizer.decode(tokens[0], skip_special_tokens=True), "utf-8")
