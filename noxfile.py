"""Tasks. All of them run in one reused virtual environment, so torch is installed once."""

import hashlib
import os
import sys
from pathlib import Path

import nox

ENVIRONMENT = Path(".nox", "shared")
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

nox.options.sessions = ["lint", "tests"]
# With no environment of nox's own, commands inherit every variable, HF_* included.
nox.options.default_venv_backend = "none"


def run_module(session: nox.Session, *arguments: str) -> None:
    """Run `python -m ...` in the shared environment, which follows `pyproject.toml`."""
    stamp = ENVIRONMENT / "installed"
    wanted = hashlib.sha256(Path("pyproject.toml").read_bytes() + bytes(Path.cwd())).hexdigest()
    if not (PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted):
        session.run(sys.executable, "-m", "venv", ENVIRONMENT)
        session.run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[dev]")
        stamp.write_text(wanted)
    session.run(PYTHON, "-m", *arguments)


@nox.session
def evaluate(session: nox.Session) -> None:
    """Evaluate models: nox -s evaluate -- --model vptr_nar"""
    run_module(session, "benchmark", "evaluate", *session.posargs)


@nox.session
def leaderboard(session: nox.Session) -> None:
    """Generate results/LEADERBOARD.md from the recorded results."""
    run_module(session, "benchmark", "leaderboard", *session.posargs)


@nox.session
def train(session: nox.Session) -> None:
    """Train a baseline from a recipe: nox -s train -- vptr_nar-mmnist"""
    run_module(session, "baselines.training", *session.posargs)


@nox.session
def speed(session: nox.Session) -> None:
    """Time vidbench beside its peers."""
    run_module(session, "tests.speed", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests."""
    run_module(session, "pytest", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on everything and mypy on the source."""
    run_module(session, "ruff", "check")
    run_module(session, "ruff", "format", "--check")
    run_module(session, "mypy")
