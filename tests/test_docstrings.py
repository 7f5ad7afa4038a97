"""Public functions, and the main classes and methods, have an example that runs."""

import doctest
import inspect
from importlib import import_module
from pkgutil import resolve_name

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, public_names

import agents

MAIN = {
    "agents.Agent": "act update estimate importances predict probabilities learn save",
    "agents.Policy": "fit decide update probabilities estimate rank best save",
    "agents.Results": "final_regret rounds_of table differences plot export report",
    "agents.SB3Agent": "as_model_sees",
    "agents.kernels.CompiledAgent": "",
    "agents.kernels.Kernels": "",
    "covbandit_gym.BanditEnv": "reset step",
    "covbandit_gym.LastPull": "",
    "covbandit_gym.Noise": "",
    "covbandit_gym.Problem": "means",
    "covbandit_gym.VectorLastPull": "",
    "covbandit_gym.sb3.BanditVecEnv": "",
    "covbandit_gym.sb3.VecLastPull": "",
    "covbandit_gym.tables.Encoder": "fit transform save",
}
METHODS = [f"{cls}.{method}" for cls, methods in MAIN.items() for method in methods.split()]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("agents", "covbandit_gym")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.slow
def test_what_is_public_has_an_example():
    def has_example(name):
        return ">>> " in (resolve_name(name).__doc__ or "")

    functions = [name for name in public_names() if inspect.isfunction(resolve_name(name))]
    assert "agents.compare" in functions
    assert [name for name in [*functions, *MAIN, *METHODS] if not has_example(name)] == []


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES)
def test_the_examples_print_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"agents": agents, "gym": gym, "np": np, "pd": pd}  # as docs/reference/index.md says
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, tried = doctest.testmod(import_module(module), globs=given, optionflags=flags)
    assert tried
    assert not failed
