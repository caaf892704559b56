"""Plots. Each draws on the axes that it is given, or on new ones, and returns them. They need matplotlib."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from ..ops.embedding.neighbours import unit
from ..ops.embedding.vectors import Word, WordVectors
from ..ops.formats.html import spell_cell
from .evaluation import Scores
from .word2vec import Word2Vec

_MAX_NUMBERED_CLASSES = 12


def plot_history(model: Any, ax: Any = None) -> Any:
    """The loss by epoch of a network or a `Word2Vec`."""
    _require(model, "history_", "a fitted network or Word2Vec")
    ax, losses = _axes(ax), model.history_.filter(like="loss").dropna(axis=1, how="all")
    for name, label in {"loss": "training", "held_out_loss": "held out"}.items():
        if name in losses:
            ax.plot(losses[name], marker="o" if len(losses) <= 30 else None, label=label)
    if "held_out_loss" in losses:
        ax.axvline(model.best_epoch_, color="grey", linestyle=":", label="kept")
        ax.legend()
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="epoch", ylabel="loss")
    return ax


def plot_neighbours(
    vectors: WordVectors | Word2Vec, words: Word | Iterable[Word], topn: int = 6, ax: Any = None
) -> Any:
    """Some words and their nearest neighbours, on the plane that spreads them most."""
    if not isinstance(vectors, WordVectors):
        _require(vectors, "vectors_", "word vectors or a fitted Word2Vec")
        vectors = vectors.vectors_
    queries = [words] if isinstance(words, str | int) else list(words)
    owners = {word: i for i, query in enumerate(queries) for word in vectors.most_similar(query, topn).index}
    owners |= {query: i for i, query in enumerate(queries)}
    points, ax = PCA(2).fit_transform([unit(vectors[word]) for word in owners]), _axes(ax, (8, 6))
    ax.scatter(*points.T, c=[f"C{i}" for i in owners.values()], s=14)
    ax.margins(0.05)
    # Neighbours are close by design, so each label moves down until it is clear of those above it.
    room, placed = np.ptp(points, axis=0) * [0.019, 0.04], []  # That of a letter.
    for point, (word, i) in sorted(zip(points, owners.items(), strict=True), key=lambda pair: -pair[0][1]):
        spot = point + room * [1, 0]
        end = spot + room * [len(_label(word)), 0]
        while any(abs(spot[1] - y) < room[1] and spot[0] < right and left < end[0] for (left, y), (right, _) in placed):
            spot[1] -= room[1] / 4
        placed.append((spot, end))
        style = {"color": f"C{i}", "va": "center", "fontweight": "bold" if word in queries else "normal"}
        ax.annotate(
            _label(word),
            point,
            spot,
            arrowprops={"arrowstyle": "-", "color": f"C{i}", "alpha": 0.25, "relpos": (0, 0.5)},
            **style,
        )
    ax.update_datalim(np.concatenate(placed))
    ax.autoscale_view()
    ax.set(xticks=[], yticks=[])
    return ax


def plot_coefficients(model: Any, top: int = 20, ax: Any = None) -> Any:
    """A linear model's largest coefficients, with confidence intervals if it has them.

    A number's coefficient is for one standard deviation, so that it can be compared with the others.
    """
    _require(model, "coef_", "a fitted linear model")
    summary, info = model.summary(), model.encoder_.info_
    n_terms = info.n_columns + 1
    sizes = np.tile(np.append(np.nan, 1 / info.units()[1]), len(summary) // n_terms)  # NaN leaves the intercept out.
    errors = (summary["upper"] - summary["coef"]) * sizes if "upper" in summary else None
    return _bars(summary["coef"] * sizes, errors, top, "coefficient, for one standard deviation of a number", ax)


def plot_importances(importances: pd.DataFrame, top: int = 20, ax: Any = None) -> Any:
    """The result of `permutation_importance`."""
    return _bars(importances["importance"], importances["std"], top, "rise in loss when shuffled", ax)


def plot_roc(scores: Scores, ax: Any = None) -> Any:
    """From the result of `evaluate`, for two classes."""
    if not hasattr(scores, "roc_curve"):
        raise ValueError("A ROC curve needs the scores of a classifier with two classes.")
    rates = (scores.roc_curve[f"{side}_positive_rate"].to_numpy() for side in ("false", "true"))
    display = RocCurveDisplay(**dict(zip(("fpr", "tpr"), rates, strict=True)), roc_auc=scores["auc"])  # pyright: ignore
    return display.plot(_axes(ax), plot_chance_level=True).ax_


def plot_confusion_matrix(scores: Scores, ax: Any = None) -> Any:
    """From the result of `evaluate`."""
    if not hasattr(scores, "confusion_matrix"):
        raise ValueError("A confusion matrix needs the scores of a classifier.")
    square = scores.confusion_matrix.reindex(columns=scores.confusion_matrix.index, fill_value=0)
    display = ConfusionMatrixDisplay(square.to_numpy(), display_labels=list(map(_label, square.index)))
    is_few = len(square) <= _MAX_NUMBERED_CLASSES
    ax = _axes(ax, (5.5, 4.5) if is_few else (2 + len(square) / 5,) * 2)
    options: dict[str, Any] = {
        "include_values": is_few,
        "xticks_rotation": "horizontal" if len(square) <= 4 else "vertical",
    }
    return display.plot(ax=ax, cmap="Blues", values_format=".6g", **options).ax_


def _require(model: Any, attribute: str, wanted: str) -> None:
    if not hasattr(model, attribute):
        raise TypeError(f"This plot needs {wanted}, but the {type(model).__name__} has no {attribute}.")


def _bars(values: Any, errors: Any, top: int, meaning: str, ax: Any) -> Any:
    largest = np.argsort(-values.abs().to_numpy(), kind="stable")[: min(top, values.count())][::-1]
    shown, ax = values.iloc[largest], _axes(ax, (7, 1.2 + 0.25 * len(largest)))
    colours, bars = np.where(shown < 0, "C3", "C0"), None if errors is None else errors.iloc[largest]
    ax.barh(range(len(shown)), shown, xerr=bars, color=colours, tick_label=list(map(_label, shown.index)))
    ax.set(xlabel=meaning, ylim=(-0.7, len(shown) - 0.3))
    return ax


def _label(name: Any) -> str:
    """Between two dollar signs, matplotlib would read a formula."""
    return ": ".join(map(spell_cell, name if isinstance(name, tuple) else [name])).replace("$", r"\$")


def _axes(ax: Any, size: tuple[float, ...] = (6, 4)) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install 'chunkwise[plot]'.") from error
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
