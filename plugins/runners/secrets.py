"""Keeping secrets out of what a program says, since that is stored and shown to other models."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from apo import Finished

_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|API_?KEY|HEADERS|_(KEY|PASS|PAT|AUTH|CREDENTIALS?|COOKIE))$", re.I)
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")
_ORDINARY = re.compile(r".{,7}|[A-Za-z]{,11}|https?://[\w.:-]+/?")  # what a right answer may well hold
_KEY = re.compile(r"\b(?:sk-(?:ant|proj|or)-|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AIza)[\w-]{20,}")


@dataclass(frozen=True)
class Secrets:
    names: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By value, the variable that holds it."""
    public: str = field(default="", repr=False)
    """The text of the cases and judges. What stands there is left alone, so that a planted key can be looked for."""

    def including(self, env: Mapping[str, str], whatever_name: Collection[str] = ()) -> "Secrets":
        """With the values of variables that are named like a secret, and the passwords in URLs."""
        found = {password: name for name, value in env.items() for password in _URL_PASSWORD.findall(value)}
        found |= {value: name for name, value in env.items() if name in whatever_name and not value.isdigit()}
        found |= {value: name for name, value in env.items() if is_secret(name)}
        names = dict(self.names)
        for value, name in found.items():
            if not (_ORDINARY.fullmatch(value) or os.path.exists(value) or value in self.public):  # noqa: PTH110 (Path's raises on a long name)
                names |= {value: name, json.dumps(value)[1:-1]: name}
        return replace(self, names=names)

    def hide(self, text: str) -> str:
        for value in sorted(self.names, key=len, reverse=True):
            text = text.replace(value, f"[{self.names[value]}]")
        return _KEY.sub(lambda key: key[0] if key[0] in self.public else "[KEY]", text)

    def hide_in(self, finished: Finished) -> Finished:
        return replace(finished, stdout=self.hide(finished.stdout), stderr=self.hide(finished.stderr))


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))
