"""Find the versions of the libraries that a run used."""

import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata

# Those on which a built-in agent's numbers can depend.
CORE = (
    "covbandit-gym",
    "gymnasium",
    "numpy",
    "numba",
    "scikit-learn",
    "scipy",
    "stable-baselines3",
    "torch",
    "vowpalwabbit",
)


def core_versions() -> dict[str, str]:
    return _versions(CORE)


def loaded_versions() -> dict[str, str]:
    """Return the version of every installed library that this process has imported."""
    return _loaded_versions(len(sys.modules))


@lru_cache(maxsize=1)
def _loaded_versions(imported: int) -> dict[str, str]:
    loaded = (owners for module, owners in _owners().items() if module in sys.modules)
    return _versions(tuple(sorted({"covbandit-gym"}.union(*loaded))))


def merged(many: Iterable[dict[str, str]]) -> dict[str, str]:
    """Merge dicts of versions. Where they differ, every version of a library is listed."""
    found: dict[str, set[str]] = {}
    for versions in many:
        for library, version in versions.items():
            found.setdefault(library, set()).update(version.split(", "))
    return {library: ", ".join(sorted(own)) for library, own in found.items()}


_owners = cache(metadata.packages_distributions)


@cache
def _versions(libraries: tuple[str, ...]) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in libraries:
        with suppress(metadata.PackageNotFoundError):
            versions[library.lower().replace("_", "-")] = metadata.version(library)
    return versions
