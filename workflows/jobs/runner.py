"""Running a job's steps."""

from __future__ import annotations

import functools
import warnings
from pathlib import Path
from typing import Any

from ...ops.formats.model_file import is_model_file
from ...topology.connecting import connect
from ..evaluation import evaluate
from ..features import Feature
from ..files.exporting import export
from ..files.loading import load
from ..files.outputs import check_export_paths, check_replaceable, local_path
from ..files.predictions import check_predictions_path, customs_for_copying, write_predictions
from ..files.visibility import check_visible
from ..folds import cross_validate, fit_and_measure_fifth
from ..inputs.customs import needed_columns
from ..inputs.table import Table
from ..word2vec import Word2Vec
from .inputs import Input
from .journal import Journal, log, without_credentials
from .schema import FEATURES, MODELS, Export, Predict, read_job


class Runner:
    """Relative inputs are found from the job file's folder, and outputs go to the job's own."""

    def __init__(self, path: Path) -> None:
        self.job, self._path = read_job(path), path.resolve()
        self.folder = self._path.parent / local_path(self.job.folder or f"{path.stem}-output")
        sections = {"read": self.job.read, "evaluate": self.job.evaluate, "predict": self.job.predict}
        self._paths = {name: section.paths for name, section in sections.items() if section and section.paths}
        self._vectors, self._model = self.folder / "vectors.cw", self.folder / "model.cw"
        self._encoder = self.folder / "encoder.cw"
        self.journal = Journal(self.folder, self._settings())

    def run(self, scheduler: str | None) -> None:
        with self.journal.recording():
            self._check_outputs()
            self.journal.start()
            with connect(scheduler):
                for each in self._inputs.values():
                    check_visible(each.files)
                self._run_steps()

    @functools.cached_property
    def _inputs(self) -> dict[str, Input]:
        return {name: Input(paths, self.job.read, self._path.parent) for name, paths in self._paths.items()}

    @functools.cached_property
    def _frame(self) -> Any:
        return self._inputs["read"].read()

    @property
    def _groups(self) -> str | None:
        return self.job.evaluate.groups if self.job.evaluate else None

    def _run_steps(self) -> None:
        job, step = self.job, self.journal.step
        inputs = {name: each.fingerprint() for name, each in self._inputs.items()}
        step("read", inputs["read"], self._count)
        vectors = job.embed and step("embed", [inputs["read"], job.embed.given()], self._embed)
        features = [inputs["read"], job.infer_others, [each.given() for each in job.features], vectors]
        if job.train:
            model = step("train", [features, self._groups, job.train.given()], self._train)
            if job.evaluate:
                step("evaluate", [model, inputs.get("evaluate"), job.evaluate.given()], self._evaluate)
            if job.predict:
                step("predict", [model, inputs["predict"], job.predict.given()], self._predict)
        if job.export:
            step("export", [features, job.export.given()], self._export)

    def _count(self, _: Path) -> dict[str, Any]:
        table, read = self._frame, self.job.read
        named = [read.target, read.sample_weight, read.offset, self.job.embed and self.job.embed.column]
        Table.of(table).require(filter(None, [*named, *(str(each.column) for each in self.job.features)]))
        rows = table.divisions[-1] + 1 if table.known_divisions else len(table)
        return {"rows": int(rows), "columns": len(table.columns), "partitions": table.npartitions}

    def _embed(self, checkpoint: Path) -> dict[str, Any]:
        assert self.job.embed
        model = Word2Vec(**{"layout": "texts", **self.job.embed.given("column")}, checkpoint=checkpoint)
        model.fit(self._frame[self.job.embed.column]).save(self._vectors)
        found = {
            "words": len(model.vectors_),
            "tokens": int(model.counts_.sum()),
            "loss": model.history_["loss"].iloc[-1],
        }
        return found | {"files": [self._vectors]}

    def _train(self, checkpoint: Path) -> dict[str, Any]:
        model = self._new_model()
        if "checkpoint" in model.get_params():
            model.set_params(checkpoint=checkpoint)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            model.fit(self._training_table(), None).save(self._model)
        for warning in caught:
            log.warning("train: %s", warning.message)
        statistics = model.encoder_._fitted.statistics
        return {
            "rows": statistics.n_rows,
            "skipped_rows": statistics.n_skipped,
            "columns": model.encoder_.info_.n_columns,
            "roles": model.encoder_.describe()["role"].to_dict(),
            "warnings": [str(warning.message) for warning in caught],
            "files": [self._model],
        }

    def _evaluate(self, _: Path) -> dict[str, Any]:
        section, read = self.job.evaluate, self.job.read
        assert section
        extras: dict[str, Any] = {"sample_weight": read.sample_weight, "offset": read.offset}
        if section.paths:
            model = load(self._model)
            table = self._inputs["evaluate"].read_like(model, {*needed_columns(model), read.target, read.sample_weight})
            return {"metrics": dict(evaluate(model, table, read.target, **extras))}
        if not section.cv:
            return {"metrics": dict(fit_and_measure_fifth(self._new_model(), self._training_table()))}
        folds = cross_validate(self._new_model(), self._frame, read.target, section.cv, groups=section.groups, **extras)
        return {"metrics": folds.mean().to_dict(), "folds": folds.to_dict("records")}

    def _predict(self, _: Path) -> dict[str, Any]:
        assert self.job.predict
        model, path, keep = load(self._model), self._output(self.job.predict), self.job.predict.keep
        table = self._inputs["predict"].read_like(
            customs_for_copying(model, path, keep), {*needed_columns(model), *keep}
        )
        return {"rows": write_predictions(model, table, path, keep), "files": [path]}

    def _export(self, _: Path) -> dict[str, Any]:
        section, read = self.job.export, self.job.read
        assert section
        table = Table.of(self._frame, read.target, read.sample_weight).without(read.offset)
        result = export(table, self._output(section), features=self._features(), **section.given("output"))
        result.encoder.save(self._encoder)
        return {"rows": result.n_rows, "skipped_rows": result.n_skipped, "files": [*result.files, self._encoder]}

    def _training_table(self) -> Table:
        read = self.job.read
        return Table.of(self._frame, read.target, read.sample_weight, read.offset).without(self._groups)

    def _features(self) -> list[Any]:
        return [*map(self._feature, self.job.features), *[...] * self.job.infer_others]

    def _feature(self, section: Any) -> Feature:
        options = section.given("kind")
        if section.kind == "Embedding":
            words = load(self._vectors)
            options = {
                "vectors": words.vectors_,
                "lowercase": words.lowercase,
                "token_pattern": words.token_pattern,
            } | options
        return FEATURES[section.kind](**options)

    def _new_model(self) -> Any:
        assert self.job.train
        return MODELS[self.job.train.model](self._features(), **self.job.train.given("model"))

    def _output(self, section: Export | Predict) -> Path:
        return self.folder / local_path(section.output)

    def _check_outputs(self) -> None:
        inputs = {Path(file.path).resolve() for each in self._inputs.values() for file in each.files}
        if inside := [path for path in inputs if path.is_relative_to(self.folder.resolve())]:
            raise ValueError(f"The input {inside[0]} is in the job's output folder. Set another folder.")
        own = (self._path, self._vectors, self._model, self._encoder, self.journal.path)
        taken = inputs | {path.resolve() for path in own}
        for path in (self._vectors, self._model, self._encoder):
            check_replaceable(path, "a model file", is_model_file)
        if self.job.predict:
            _claim("predict.output", [self._output(self.job.predict)], taken)
            check_predictions_path(self._output(self.job.predict).resolve())
        if paths := self.job.export_paths(self.folder):
            _claim("export.output", paths, taken)
            check_export_paths([path.resolve() for path in paths])

    def _settings(self) -> dict[str, Any]:
        """Without what may be a secret."""
        settings = self.job.given()
        settings["read"].pop("storage_options", None)
        for name in self._paths:
            settings[name]["paths"] = list(map(without_credentials, settings[name]["paths"]))
        return settings


def _claim(key: str, paths: list[Path], taken: set[Path]) -> None:
    for path in map(Path.resolve, paths):
        if path in taken:
            raise ValueError(f"{key} names {path}, which is an input or another output.")
        taken.add(path)
