"""An agent's parameters, by scikit-learn's convention: `get_params`, `set_params` and `clone`."""

import copy
import inspect
import re
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from covbandit_gym import arguments

P = TypeVar("P", bound="Parameterised")
POSITIONAL = "*args"


class Parameterised:
    """A parameterised class is built as `cls(env, **parameters)`, and remembers those.

    The arguments are kept as they come in. scikit-learn reads them back from attributes, which
    would load another agent, silently, if a constructor changed one or did not store it.
    """

    env: Any
    task: Any
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls: type[P], *args: Any, **kwargs: Any) -> P:
        instance = super().__new__(cls)
        instance._arguments = args[1:], {name: v for name, v in kwargs.items() if name != "env"}
        return instance

    def given_params(self) -> dict[str, Any]:
        """Return what the constructor was given beside the env, by name."""
        return by_name(type(self), *self._arguments)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return every parameter. With `deep`, those of an estimator too, as `model__alpha`."""
        params = defaults_of(type(self)) | self.given_params()
        for name, value in list(params.items()):
            if deep and _is_estimator(value):
                params |= {f"{name}__{inner}": v for inner, v in value.get_params().items()}
        return params

    def set_params(self: P, **changes: Any) -> P:
        """Start afresh with these parameters changed. What the agent had learnt is gone."""
        fresh = self._rebuilt(changes)  # a refusal leaves this agent as it was
        args, kwargs = self._arguments = fresh._arguments
        type(self).__init__(self, self.env or self.task, *args, **kwargs)  # type: ignore[call-arg]
        return self

    def __sklearn_clone__(self: P) -> P:
        return self._rebuilt({})

    def _rebuilt(self: P, changes: dict[str, Any]) -> P:
        given = {name: _unfitted(value) for name, value in self.given_params().items()}
        fresh: P = constructed(
            type(self), self.env or self.task, own_copy(type(self), given | changes)
        )
        return fresh


def defaults_of(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return the parameters that follow the env, with their defaults."""
    return dict(list(arguments.keywords(_constructor(factory)).items())[1:])


def takes_any_keyword(factory: Callable[..., Any]) -> bool:
    parameters = inspect.signature(_constructor(factory)).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def by_name(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Name the arguments that followed the env. Those for a constructor's `*args` have none."""
    names = inspect.getfullargspec(cls.__init__).args[2:] if args else []  # type: ignore[misc]
    if len(args) > len(names):
        return {POSITIONAL: args} | kwargs
    return dict(zip(names, args, strict=False)) | kwargs


def constructed(cls: Any, env: Any, parameters: dict[str, Any]) -> Any:
    """Build the class from arguments that `by_name` named."""
    named = dict(parameters)
    return cls(env, *named.pop(POSITIONAL, ()), **named)


def own_copy(factory: Callable[..., Any], parameters: dict[str, Any]) -> dict[str, Any]:
    """Copy the arguments for one agent, and set each `model__alpha` on its `model`."""
    copied = copy.deepcopy(parameters)
    for key in [key for key in copied if "__" in key]:
        name, inner = key.split("__", 1)
        if name not in copied:
            copied[name] = copy.deepcopy(defaults_of(factory).get(name))
        if not _is_estimator(copied[name]):
            raise TypeError(f"cannot set {key}: {name} is not a parameter that holds an estimator")
        copied[name].set_params(**{inner: copied.pop(key)})
    return copied


def shown(value: Any) -> str:
    """Return a parameter's value as text that is the same in every process."""
    if isinstance(value, str | Path):
        return str(value)
    if hasattr(value, "columns"):
        return f"a table of {len(value)} rows and {len(value.columns)} columns"
    return getattr(value, "__name__", None) or without_addresses(_REPR.repr(value))


def labelled(settings: dict[str, Any]) -> str:
    """Return settings as in `bins=8,width=0.5`, for an agent's label or a folder's name."""
    return ",".join(f"{name}={named(value)}" for name, value in settings.items())


def named(value: Any) -> str:
    return without_addresses(str(getattr(value, "__name__", value)))


def without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _constructor(factory: Any) -> Callable[..., Any]:
    return factory.__init__.__get__(factory) if isinstance(factory, type) else factory  # type: ignore[misc]


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _unfitted(value: Any) -> Any:
    from sklearn.base import clone

    return clone(value, safe=False)


_REPR = reprlib.Repr()
_REPR.maxlist = _REPR.maxtuple = _REPR.maxdict = 100
_REPR.maxother = 400
