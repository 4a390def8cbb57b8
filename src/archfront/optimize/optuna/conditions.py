"""When each parameter exists. An Optuna study does not say, so it is read from its trials."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from archfront.optimize.parameters import Parameter, Real
from archfront.optimize.space import Config, Space

MAX_PARENT_VALUES = 100


def conditional_space(parameters: Mapping[str, Parameter], configs: Sequence[Config]) -> Space:
    """A parameter that no single choice or integer accounts for is taken to exist always."""
    counts = {name: sum(name in config for config in configs) for name in parameters}
    placed: dict[str, Parameter] = {}
    for name in sorted(parameters, key=lambda name: (-counts[name], name)):  # a parent occurs more often than its child
        explanations = _explanations(name, placed, configs) if counts[name] < len(configs) else ()
        # One with many values may tell a few trials apart by luck.
        _, when = min(explanations, key=lambda each: each[0], default=(0, None))
        placed[name] = replace(parameters[name], when=when)
    return Space(placed)


def _explanations(
    name: str, parents: Mapping[str, Parameter], configs: Sequence[Config]
) -> Iterator[tuple[int, dict[str, list[int]]]]:
    """Each `when` that agrees with all trials, after the number of its parent's values that they hold."""
    for parent, parameter in parents.items():
        low, high = map(int, parameter.bounds)
        if isinstance(parameter, Real) or high - low >= MAX_PARENT_VALUES:
            continue
        present = {config.get(parent) for config in configs if name in config}
        absent = {config.get(parent) for config in configs if name not in config}
        if present and None not in present and not present & absent:
            # Under a value that is yet untried it may exist too.
            yield len(present | absent), {parent: [value for value in range(low, high + 1) if value not in absent]}
