"""Cached machine code is never older than anything that went into it."""

import pytest
from helpers import python

from covbandit_gym import arguments
from covbandit_gym.jit.caching import digest_of

FILES = {
    "limits.py": "FAR = 1\nNEAR = 10",
    "inner.py": "from covbandit_gym.jit import kernel\nfrom .limits import FAR\n"
    "@kernel\ndef inner(): return FAR * 100",
    "outer.py": "from covbandit_gym.jit import compiled\nfrom . import limits\n"
    "from .inner import inner\n@compiled\ndef outer(): return inner() + limits.NEAR",
}


@pytest.mark.slow
def test_an_edit_to_a_constant_or_kernel_in_another_file_is_compiled(tmp_path):
    def result():
        code = "from pack.outer import outer as f; print(f(), len(f.stats.cache_hits))"
        return python(f"import sys; sys.dont_write_bytecode = True; {code}", cwd=tmp_path).split()

    (tmp_path / "pack").mkdir()
    for name, text in FILES.items():
        (tmp_path / "pack" / name).write_text(text)
    assert [result(), result()] == [["110", "0"], ["110", "1"]]
    for name, old, new, expected in [
        ("limits.py", "FAR = 1", "FAR = 2", "210"),
        ("limits.py", "NEAR = 10", "NEAR = 30", "230"),
        ("inner.py", "* 100", "* 200", "430"),
    ]:
        file = tmp_path / "pack" / name
        file.write_text(file.read_text().replace(old, new))
        assert result() == [expected, "0"]


@pytest.mark.slow
def test_code_filed_under_other_types_is_compiled_again(tmp_path):
    source = "from covbandit_gym.jit import compiled\n@compiled\ndef twice(x): return 2 * x"
    (tmp_path / "own.py").write_text(source)
    code = "from own import twice as f; print(f(1), f(1.25), len(f.stats.cache_hits))"
    assert python(code, cwd=tmp_path).split() == ["2", "2.5", "0"]
    first, second = tmp_path.glob("__pycache__/*.nbc")
    first.write_bytes(second.read_bytes())  # as a race between two processes leaves them
    assert [python(code, cwd=tmp_path).split() for _ in "ab"] == [["2", "2.5", n] for n in "12"]


def test_the_digest_follows_a_module_of_ours_into_another_package(monkeypatch):
    def limit():
        return arguments.MAX_ARMS

    before = digest_of(limit, globals())
    monkeypatch.setattr(arguments, "MAX_ARMS", 7)
    assert digest_of(limit, globals()) != before
