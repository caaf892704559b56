"""Neural networks from a raw frame, beside PyTorch on the CPU."""

import functools
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import flights
import numpy as np
import pandas as pd
import torch
from measure import HEADER, SEEDS, Table, race, ratio_row
from sklearn.metrics import roc_auc_score
from torch import nn

import chunkwise as cw

BATCH, RATE = 128, 3e-3


def digits(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_parquet(data / "mnist.parquet")
    train, test = (table[table["split"] == split].drop(columns="split") for split in ("train", "test"))
    return train, test


def train_torch(network: nn.Module, inputs: list[torch.Tensor], y: torch.Tensor, epochs: int) -> None:
    """chunkwise's schedule, with fused Adam and no data loader."""
    optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, epochs * -(-len(y) // BATCH))
    for _ in range(epochs):
        for batch in torch.randperm(len(y)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(*(each[batch] for each in inputs)), y[batch]).backward()
            optimiser.step()
            schedule.step()


def upper_layers(n_classes: int) -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.Linear(200, 200), nn.ReLU(), nn.Linear(200, n_classes))


def torch_digits(train: pd.DataFrame, epochs: int) -> Callable[[pd.DataFrame], float]:
    def pixels(table: pd.DataFrame) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(table.drop(columns="label").to_numpy())) / 255

    network = nn.Sequential(nn.Linear(784, 200), upper_layers(10))
    train_torch(network, [pixels(train)], torch.tensor(train["label"].to_numpy(np.int64)), epochs)
    return lambda test: float(np.mean(network(pixels(test)).argmax(1).numpy() == test["label"]))


class FlightsNetwork(nn.Module):
    def __init__(self, n_levels: int) -> None:
        super().__init__()
        self.levels, self.numbers = nn.EmbeddingBag(n_levels + 1, 200, mode="sum"), nn.Linear(len(flights.NUMERIC), 200)
        self.upper = upper_layers(2)
        nn.init.normal_(self.levels.weight, std=0.02)  # Its default of 1 costs 0.02 of AUC.

    def forward(self, levels: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        return self.upper(self.levels(levels) + self.numbers(numbers))


def torch_flights(train: pd.DataFrame) -> Callable[[pd.DataFrame], float]:
    alphabets = [pd.Index(train[name].unique()) for name in flights.CATEGORICAL]
    firsts, numbers = np.cumsum([1, *map(len, alphabets)]), train[flights.NUMERIC]

    def encode(table: pd.DataFrame) -> list[torch.Tensor]:
        ids = np.stack(
            [alphabet.get_indexer(table[name]) for name, alphabet in zip(flights.CATEGORICAL, alphabets, strict=True)],
            axis=1,
        )
        scaled = ((table[flights.NUMERIC] - numbers.mean()) / numbers.std()).to_numpy(np.float32)
        return [torch.tensor(np.where(ids < 0, 0, ids + firsts[:-1])), torch.tensor(np.ascontiguousarray(scaled))]

    train_torch(network := FlightsNetwork(firsts[-1]), encode(train), torch.tensor(train["late"].to_numpy()), 1)
    return lambda test: roc_auc_score(test["late"], network(*encode(test)).softmax(1)[:, 1].detach())


def speed(data: Path, scratch: Path) -> Iterator[Table]:
    """Layers (200, 200)"""
    rows = []
    for name, (train, test), target, metric, epochs, peer in [
        ("MNIST, 3 epochs, accuracy", digits(data), "label", "accuracy", 3, functools.partial(torch_digits, epochs=3)),
        ("flights with tailnum, 1 epoch, AUC", flights.split(data), "late", "auc", 1, torch_flights),
    ]:
        fit = functools.partial(
            cw.MLPClassifier(epochs=epochs, batch_size=BATCH, learning_rate=RATE).fit, train, target
        )
        (theirs, score), (ours, model) = race(functools.partial(peer, train), fit, repeats=5)
        rows.append(
            ratio_row(
                name, "PyTorch", theirs, ours, f"{score(test):.4f}", f"{cw.evaluate(model, test, target)[metric]:.4f}"
            )
        )
    yield Table([*HEADER, "peer's score", "ours"], rows)


def replicas(data: Path, scratch: Path) -> Iterator[Table]:
    """Scores by the number of replicas"""
    (train, test), (flown, unflown) = digits(data), flights.split(data)
    by_label = dd.from_pandas(train.sort_values("label", ignore_index=True), npartitions=10)

    def mean_score(train: Any, test: Any, target: str, metric: str, **options: Any) -> str:
        models = (cw.MLPClassifier(random_state=seed, **options).fit(train, target) for seed in SEEDS)
        return f"{statistics.mean(cw.evaluate(model, test, target)[metric] for model in models):.4f}"

    counts = 1, 2, 8, 32
    tasks = {
        "MNIST, 3 epochs": (train, test, "label", "accuracy", 3),
        "MNIST sorted by label, 3 epochs": (by_label, test, "label", "accuracy", 3),
        "MNIST, 10 epochs": (train, test, "label", "accuracy", 10),
        "flights, 1 epoch": (flown, unflown, "late", "auc", 1),
    }
    rows = (
        [name, *(mean_score(*task, epochs=epochs, replicas=n) for n in counts)]
        for name, (*task, epochs) in tasks.items()
    )
    yield Table(["task", *map(str, counts)], rows)


def novelty(data: Path, scratch: Path) -> Iterator[Table]:
    """An autoencoder's error on the digit 9"""
    (train, test), rows = digits(data), []
    for name, known in {"0 to 8": train[train["label"] < 9], "all, as a control": train}.items():
        errors = cw.Autoencoder(random_state=0).fit(known, "label").reconstruction_error(test)
        is_nine = test["label"] == 9
        means = (f"{errors[each].mean():.4f}" for each in (is_nine, ~is_nine))
        rows.append([name, *means, f"{roc_auc_score(is_nine, errors):.3f}"])
    yield Table(["trained on", "mean error of 9s", "of the others", "AUC"], rows)


SECTIONS = [speed, replicas, novelty]
