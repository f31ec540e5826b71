import io
import json
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from apo.cli.main import main

settings.register_profile("apo", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("apo")


@pytest.fixture(autouse=True)
def cold_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("APO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder to work in."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@dataclass(frozen=True)
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(project, capsys, monkeypatch):
    """Runs the command line in this process, in `project`."""

    def run(*argv, stdin=""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        code = main([str(argument) for argument in argv])
        return Ended(code, *capsys.readouterr())

    return run
