"""The meta file of GATE's dense JSON."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..features.bags import Bags
from ..features.categories import Categories, Slopes
from ..features.counts import Counts
from ..features.data_info import distinguish
from ..features.fitted import Fitted
from ..features.moments import Moments
from ..features.numbers import Numbers
from ..features.sources import PAIR_SEPARATOR, Absence, Grams, Items, Pairs
from ..features.terms import Term
from ..features.windows import Neighbour

_NO_STATISTICS = {"isString": True, "stringCounts": {}, "min": 0, "max": 0, "mean": 0, "variance": 0, "n": 0}
_UNUSED_KEYS = {"featureName4Value": "", "emb_file": "", "emb_id": "", "emb_dims": 0, "emb_train": "", "emb_minfreq": 1}


class _Feature(NamedTuple):
    name: str
    column: str
    datatype: str
    statistics: dict[str, Any]
    source: Any = None


def describe_set(fitted: Fitted, data_file: str, n_lines: int, lengths: Moments | None) -> dict[str, Any]:
    """``lengths`` are those of the sequences, or None for instances. The statistics are the encoder's."""
    features = _named_apart([feature for term, summary, _ in fitted.by_term() for feature in _features(term, summary)])
    attributes, entries = _group(features, {neighbour.name: neighbour for neighbour in fitted.recipe.neighbours})
    target = fitted.recipe.target and next(_features(fitted.recipe.target, fitted.statistics.target))
    meta = {
        "featureNames": [feature.name for feature in features],
        "linesWritten": n_lines,
        "dataFile": data_file,
        "isSequence": lengths is not None,
        "savedOn": time.strftime("%Y.%m.%d,%H:%M:%S"),
        "features": entries,
        "featureInfo": {"globalScalingMethod": "NONE", "attributes": attributes},
        "featureStats": {feature.name: feature.statistics for feature in features},
        "targetStats": target.statistics if target else _NO_STATISTICS,
    }
    if lengths is not None:
        meta |= {f"sequLengths.{key}": _of_numbers(lengths, 0)[key] for key in ("mean", "min", "max", "variance")}
    return meta


def _features(term: Term, summary: Any) -> Iterator[_Feature]:
    match term:
        case Numbers(source=source):
            for j, name in enumerate(source.names):
                yield _Feature(name, name, "bool" if term.role == "boolean" else "numeric", _of_numbers(summary, j))
        case Categories(source=source) if not isinstance(source, Absence):
            statistics = _of_strings(summary.counts, summary.count, isinstance(source, Pairs))
            yield _Feature(source.name, getattr(source, "column", source.name), "nominal", statistics, source)
        case Slopes():
            yield from _features(term.source, summary.levels)
            yield _Feature(term.number, term.number, "numeric", _of_numbers(summary.moments, 0))
        case Bags(source=source):
            statistics = _of_strings(summary.frequencies, int(summary.lengths.count[0]))
            yield _Feature(source.name, source.column, "nominal", statistics, source)


def _named_apart(features: list[_Feature]) -> list[_Feature]:
    names = distinguish([feature.name for feature in features])
    return [feature._replace(name=name) for feature, name in zip(features, names, strict=True)]


def _group(features: list[_Feature], neighbours: dict[str, Neighbour]) -> tuple[list[Any], list[Any]]:
    """The attributes, and an entry for each feature. A window's features make one attribute."""

    def origin(feature: _Feature) -> Any:
        neighbour = neighbours.get(feature.column)
        return (neighbour.column, feature.name.removeprefix(feature.column)) if neighbour else feature.name

    attributes, entries = [], []
    for _, members in itertools.groupby(features, origin):
        group = list(members)
        attribute = _attribute(group[0], [neighbours[each.column] for each in group if each.column in neighbours])
        shared = {"attrid": len(attributes), "kind": attribute["code"], "datatype": attribute["datatype"]}
        entries += [{"name": feature.name, **shared} for feature in group]
        attributes.append(attribute | {"featureId": len(attributes)})
    return attributes, entries


def _attribute(feature: _Feature, window: list[Neighbour]) -> dict[str, Any]:
    code, name, column, own = "A", feature.name, feature.column, {}
    if window:
        code, column, own = "L", window[0].column, {"from": window[0].offset, "to": window[-1].offset}
        name = column + name.removeprefix(feature.column)
    elif isinstance(feature.source, Grams):
        code, own = "N", {"number": feature.source.longest, "maxlen": 0, "shorten": ""}
    return {
        "annType": "Instance",
        "feature": column,
        "name": name,
        "featureCode": code,
        "code": code,
        "datatype": feature.datatype,
        "missingValueValue": {"nominal": "", "numeric": 0.0, "bool": False}[feature.datatype],
        "listsep": "," if isinstance(feature.source, Items) else "",
        **_UNUSED_KEYS,
        **own,
    }


def _of_numbers(moments: Moments, j: int) -> dict[str, Any]:
    found = {"min": moments.low, "max": moments.high, "mean": moments.mean, "variance": moments.variance}
    found = {key: float(values[j]) for key, values in found.items() if moments.count[j]}
    return _NO_STATISTICS | found | {"isString": False, "n": int(moments.count[j])}


def _of_strings(counts: Counts, n_rows: int, are_pairs: bool = False) -> dict[str, Any]:
    counts = counts.most_frequent(0)
    strings = (
        str(value).replace(PAIR_SEPARATOR, ":") if are_pairs else str(value) for value in counts.values.to_pylist()
    )
    return _NO_STATISTICS | {
        "stringCounts": dict(zip(strings, map(round, counts.counts.tolist()), strict=True)),
        "n": n_rows,
    }
