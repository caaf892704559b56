"""Model files whose checksums are right and whose contents are wrong."""

import copy

import numpy as np

VALUES = [None, -1, 0, 2, 10**12, 10**30, 0.5, float("nan"), True, "", "(", [], [0], {}]
LARGEST = {"float32": 3e38, "float64": 1e308, "int32": 2**31 - 1, "int64": 2**63 - 1}
ARRAY_CHANGES = {
    "shorter": lambda array: array[:-1],
    "longer": lambda array: np.concatenate([array, array]),
    "narrower": lambda array: array[..., :-1],
    "empty": lambda array: array[:0],
    "deeper": lambda array: array[..., None],
    "flat": lambda array: array.ravel(),
    "scalar": lambda array: np.zeros((), array.dtype),
    "reversed": lambda array: array[::-1],
    "zero": np.zeros_like,
    "negative": lambda array: np.full_like(array, -2),
    "largest": lambda array: np.full_like(array, LARGEST.get(array.dtype.name, 1)),
    "nan": lambda array: np.full_like(array, np.nan, array.dtype if array.dtype.kind == "f" else float),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder()),
    **{kind: lambda array, kind=kind: np.ones(array.shape, kind) for kind in ("int8", "float16", "complex64", "U1")},
}


def places(tree, path=()):
    """Each node of a JSON tree with its path, but of a long list of plain values only the first two."""
    items = tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ()
    for key, node in items:
        if isinstance(key, str) or key < 2 or isinstance(node, dict | list) or len(tree) < 6:
            yield (*path, key), node
            yield from places(node, (*path, key))


def with_field(stored, path, value):
    """``...`` removes the field."""
    parent = fields = copy.deepcopy(stored.fields)
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return stored._replace(fields=fields)


def with_array(stored, name, change):
    changed = np.array(ARRAY_CHANGES[change](stored.arrays[name]), order="C")
    return stored._replace(arrays={**stored.arrays, name: changed})


def damage(stored, random):
    """One change, drawn with a `random.Random`, and its description."""
    if random.random() < 0.3:
        name, change = random.choice(list(stored.arrays)), random.choice(list(ARRAY_CHANGES))
        return with_array(stored, name, change), f"{name}: {change}"
    nodes = list(places(stored.fields))
    path, node = random.choice(nodes)
    alike = [other for where, other in nodes if type(other) is type(node) and (where[-1] == path[-1] or not node)]
    grown = node | {"extra": 1} if isinstance(node, dict) else node * 2 if isinstance(node, list) else ...
    value = random.choice([..., grown, random.choice(alike), random.choice(nodes)[1], *random.sample(VALUES, 4)])
    return with_field(stored, path, value), f"{path}: {value!r:.80}"
