"""Cached machine code is never stale, misfiled or damaged, and the cache never stops a run."""

import os
import sys

import pytest
from helpers import python

FILES = {
    "limits.py": "from collections import namedtuple\nFAR = 1\nNEAR = 10\n"
    "Pair = namedtuple('Pair', 'a b')",
    "helper.py": "from numba.extending import register_jitable\n"
    "@register_jitable\ndef helper(): return 1000",
    "inner.py": "from covbandit_gym.jit import kernel\nfrom .limits import FAR\n"
    "from .helper import helper\n@kernel\ndef inner(): return FAR * 100 + helper()",
    "outer.py": "from covbandit_gym.jit import compiled\nfrom . import limits\n"
    "from .inner import inner\n@compiled\ndef outer(pair): return inner() + limits.NEAR + pair.a",
}
TWICE = "from own import twice as f; print(f(1), f(1.25), len(f.stats.cache_hits))"


@pytest.fixture
def run(tmp_path):
    """Run code in a new process, beside a module `own` and with the cache in `tmp_path`."""

    def run(code, **variables):
        variables |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return python(code, cwd=tmp_path, env=os.environ | variables).split()

    source = "from covbandit_gym.jit import compiled\n@compiled\ndef twice(x): return 2 * x"
    (tmp_path / "own.py").write_text(source)
    return run


@pytest.mark.slow
def test_an_edit_to_anything_that_the_code_uses_is_compiled(run, tmp_path):
    code = (
        "from pack.outer import outer as f, limits\n"
        "print(f(limits.Pair(1, 2)), len(f.stats.cache_hits))"
    )
    (tmp_path / "pack").mkdir()
    for name, text in FILES.items():
        (tmp_path / "pack" / name).write_text(text)
    assert [run(code), run(code)] == [["1111", "0"], ["1111", "1"]]
    for name, old, new, expected in [
        ("limits.py", "FAR = 1", "FAR = 2", "1211"),
        ("limits.py", "NEAR = 10", "NEAR = 30", "1231"),
        ("limits.py", "a b", "b a", "1232"),
        ("helper.py", "1000", "5000", "5232"),
    ]:
        file = tmp_path / "pack" / name
        file.write_text(file.read_text().replace(old, new))
        assert run(code) == [expected, "0"]


@pytest.mark.slow
def test_damaged_or_swapped_files_are_compiled_again(run, tmp_path):
    def zeroed(content):  # still a valid pickle, whose machine code would crash
        start = content.find(b"\x7fELF") + 64
        return content[:start] + bytes(200) + content[start + 200 :]

    assert run(TWICE) == ["2", "2.5", "0"]
    indexes, codes = (sorted(tmp_path.glob(f"cache/*/*.{suffix}")) for suffix in ("nbi", "nbc"))
    for damages in (
        {indexes[0]: lambda content: b"", indexes[1]: lambda content: content[:50]},
        {codes[0]: lambda content: content[:500], codes[1]: zeroed},
        {codes[0]: lambda content: codes[1].read_bytes(), indexes[1]: lambda content: b"garbage"},
    ):
        for file, damage in damages.items():
            file.write_bytes(damage(file.read_bytes()))
        assert run(TWICE) == ["2", "2.5", "0"]
    assert run(TWICE) == ["2", "2.5", "2"]


@pytest.mark.slow
def test_other_types_and_processors_share_no_file(run, tmp_path):
    """So no race between processes can file one's code under another's key."""
    settings = [{}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_CPU_FEATURES": ""}]
    for count, variables in enumerate(settings, 1):
        assert run(TWICE, **variables) == ["2", "2.5", "0"]
        assert len(list(tmp_path.glob("cache/*/*.nbi"))) == 2 * count
    other_machine = (
        "import pathlib, platform; read = pathlib.Path.read_text; platform.node = lambda: 'other'\n"
        "pathlib.Path.read_text = lambda *a, **k: read(*a, **k).replace(' sse2 ', ' ')\n"
    )
    if os.name == "nt" or os.uname().machine == "x86_64":
        assert run(other_machine + TWICE) == ["2", "2.5", "0"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of files")
@pytest.mark.parametrize("quota", [0, 2000])  # bytes a file: too few for the index, or the code
def test_a_cache_that_cannot_be_written_is_done_without(run, quota):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({quota}, {quota}))\n"
    assert [run(limit + TWICE), run(TWICE)] == [["2", "2.5", "0"]] * 2
