"""Convert the search space that a user writes to Optuna's distributions, and back."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import create_trial

from covbandit_gym import arguments

from ..core.parameters import labelled
from ..running.specs import AgentSpec

FORMS = '(low, high), (low, high, "log" or "linear"), a range or a list of choices'


class Space:
    """A space holds the ranges and choices of the parameters that a search varies.

    A pair is whole numbers if both ends are, and logarithmic if it spans a factor of ten.
    """

    def __init__(self, spec: AgentSpec, space: Any) -> None:
        if space is None:
            if (declared := getattr(spec.factory, "search_space", None)) is None:
                raise ValueError(
                    f"{spec.label} declares no search space. Give its class a line such as "
                    'search_space = {"width": (0.01, 1.0)}, or pass space='
                )
            fixed = spec.parameters.keys()
            space = {k: v for k, v in declared.items() if not {k, k.partition("__")[0]} & fixed}
        if not isinstance(space, Mapping):
            raise TypeError(arguments.refusal("space", "a dict from parameters to ranges", space))
        if both := spec.parameters.keys() & space.keys():
            raise ValueError(f"{spec.label} fixes {', '.join(both)}, which the space varies")
        spec.with_parameters(dict(space))  # refuses a name that the agent lacks
        # Optuna takes only plain choices, so it is given their indices.
        self.choices = {name: form for name, form in space.items() if isinstance(form, list)}
        self.distributions = {name: _distribution(name, form) for name, form in space.items()}

    def values(self, drawn: dict[str, Any]) -> dict[str, Any]:
        return {
            name: self.choices[name][value] if name in self.choices else self._short(name, value)
            for name, value in drawn.items()
        }

    def key(self, values: dict[str, Any]) -> str:
        """Return text that tells settings apart, even choices that print alike."""
        indices = [
            i for k, own in self.choices.items() for i, v in enumerate(own) if v is values.get(k)
        ]
        return f"{labelled(values)} {indices}"

    def to_optuna(self, values: dict[str, Any]) -> dict[str, Any] | None:
        """Return settings as Optuna would draw them, or None if they are outside the space."""
        drawn = {name: values.get(name) for name in self.distributions}
        try:
            drawn |= {name: choices.index(drawn[name]) for name, choices in self.choices.items()}
            create_trial(params=drawn, distributions=self.distributions, value=0)  # it checks them
        except (ValueError, TypeError):
            return None
        return drawn

    def _short(self, name: str, value: Any) -> Any:
        """Round to three digits, or more in a narrow range, so a paper can print the setting."""
        distribution = self.distributions[name]
        if (
            not isinstance(distribution, FloatDistribution)
            or distribution.step
            or distribution.single()
        ):
            return value
        narrowness = math.log10(
            max(abs(distribution.low), abs(distribution.high))
            / (distribution.high - distribution.low)
        )
        return min(
            max(float(f"{value:.{3 + round(narrowness)}g}"), distribution.low), distribution.high
        )


def _distribution(name: str, form: Any) -> BaseDistribution:
    if isinstance(form, BaseDistribution):
        return form
    if isinstance(form, list) and form:
        return CategoricalDistribution(range(len(form)))
    if isinstance(form, range) and form:
        return IntDistribution(min(form[0], form[-1]), max(form[0], form[-1]), step=abs(form.step))
    if isinstance(form, tuple) and len(form) > 1 and form[2:] in ((), ("log",), ("linear",)):
        low, high = ends = form[:2]
        is_range = all(
            isinstance(e, Real) and type(e) is not bool and math.isfinite(e) for e in ends
        )
        if is_range and low <= high and (low > 0 or form[2:] != ("log",)):
            is_log = form[2:] == ("log",) or (not form[2:] and 0 < 10 * low <= high)
            if all(isinstance(end, Integral) for end in ends):
                return IntDistribution(low, high, log=is_log)
            return FloatDistribution(low, high, log=is_log)
    raise ValueError(arguments.refusal(f"the space of {name}", FORMS, form))
