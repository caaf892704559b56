"""Estimators' parameters: the values that are allowed, and the form in which they are stored."""

import math
import numbers
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import is_list_like


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]

    def or_none(self) -> "Rule":
        return Rule(f"None or {self.wanted}", lambda value: value is None or self.accepts(value))


def check_parameters(values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for name, value in values.items():
        if not rules[name].accepts(value):
            raise ValueError(f"{name} must be {rules[name].wanted}, not {value!r}.")


def stored_parameters(model: Any) -> dict[str, Any]:
    """As a model file can hold them. A checkpoint belongs to one run, on one machine."""
    return {name: _as_stored(name, value) for name, value in model.get_params(deep=False).items()}


def _as_stored(name: str, value: Any) -> Any:
    if name in ("features", "alpha") and is_list_like(value):
        return list(value)
    if name == "dtype":
        return np.dtype(value).name
    return None if isinstance(value, np.random.RandomState) or name == "checkpoint" else value


def whole(low: int, high: float = math.inf) -> Rule:
    wanted = f"a whole number from {low} " + ("up" if high == math.inf else f"to {high:,}")
    return Rule(wanted, lambda value: _is(numbers.Integral, value) and low <= value <= high)


def one_of(*choices: str) -> Rule:
    return Rule(" or ".join(map(repr, choices)), lambda value: isinstance(value, str) and value in choices)


def several(rule: Rule) -> Rule:
    return Rule(
        f"a list, each {rule.wanted}", lambda value: isinstance(value, list | tuple) and all(map(rule.accepts, value))
    )


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_token_pattern(value: Any) -> bool:
    try:
        return isinstance(value, str) and re.compile(value).groups <= 1
    except (re.error, OverflowError, RecursionError):
        return False


BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
PATH = Rule("a path", lambda value: isinstance(value, str | os.PathLike))
POSITIVE = Rule("a number above 0", lambda value: _is(numbers.Real, value) and 0 < value < math.inf)
NON_NEGATIVE = Rule("a number from 0 up", lambda value: _is(numbers.Real, value) and 0 <= value < math.inf)
FRACTION = Rule("a number from 0 to 1", lambda value: _is(numbers.Real, value) and 0 <= value <= 1)
TOKEN_PATTERN = Rule("a regular expression with at most one group", _is_token_pattern).or_none()
N_JOBS = Rule("-1 or from 1 to 4,096", lambda value: whole(-1, 4096).accepts(value) and value != 0).or_none()
RANDOM_STATE = Rule(
    "a RandomState or a whole number from 0 to 2**32 - 1",
    lambda value: isinstance(value, np.random.RandomState) or whole(0, 2**32 - 1).accepts(value),
).or_none()
