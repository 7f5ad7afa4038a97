"""The envs use no private part of numba, so that no release of it breaks them."""

import re
from pathlib import Path

import covbandit_gym

PRIVATE = r"llvmlite|numba\.(core|np|cpython|_[a-z])|\b_nrt\b|pipeline_class|\._cache\b|no_cfunc"


def test_no_module_names_a_private_part():
    files = Path(covbandit_gym.__file__).parent.rglob("*.py")
    assert not [file.name for file in files if re.search(PRIVATE, file.read_text("utf-8"))]
