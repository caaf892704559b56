"""Running a job's steps."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fsspec.core import split_protocol

from ...ops.formats.extents import find_files
from ..evaluation import Folds, cross_validate, evaluate, fit_and_measure
from ..exporting import export
from ..features import Feature
from ..loading import load
from ..prediction_files import write_predictions
from ..reading import check_visible, read_text
from ..reading_tables import read_table
from ..table_input import Table
from ..word2vec import Word2Vec
from .journal import Journal, log
from .schema import FEATURES, MODELS, read_job

_CREDENTIALS = re.compile(r"(?<=://)[^/@]+@|\?.*")


class Runner:
    """Relative inputs are found from the job file's folder, and outputs go to the job's own."""

    def __init__(self, path: Path) -> None:
        self.job, self._base = read_job(path), path.resolve().parent
        self.folder = self._base / Path(self.job.folder or f"{path.stem}-output").expanduser()
        sections = {"read": self.job.read, "evaluate": self.job.evaluate, "predict": self.job.predict}
        self._paths = {name: self._locate(each.paths) for name, each in sections.items() if each and each.paths}
        self._files = {
            name: find_files(paths, self.job.read.storage_options, folders=True) for name, paths in self._paths.items()
        }
        self._vectors, self._model = self.folder / "vectors.cw", self.folder / "model.cw"
        self._check_outputs()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.journal = Journal(self.folder, self._settings())
        self._table = functools.cache(self._read)

    def run(self) -> None:
        job, step = self.job, self.journal.step
        for files in self._files.values():
            check_visible(files)
        inputs = {
            name: [job.read.given("storage_options"), [file.revision for file in files]]
            for name, files in self._files.items()
        }
        step("read", inputs["read"], self._count)
        vectors = job.embed and step("embed", [inputs["read"], job.embed.given()], self._embed)
        features = [inputs["read"], job.infer_others, [each.given() for each in job.features], vectors]
        if job.train:
            model = step("train", [features, job.train.given()], self._train)
            if job.evaluate:
                step("evaluate", [model, inputs.get("evaluate"), job.evaluate.given()], self._evaluate)
            if job.predict:
                step("predict", [model, inputs["predict"], job.predict.given()], self._predict)
        if job.export:
            step("export", [features, job.export.given()], self._export)

    def _count(self, _: Path) -> dict[str, Any]:
        table, read = self._table("read"), self.job.read
        named = [read.target, read.sample_weight, read.offset, self.job.embed and self.job.embed.column]
        Table.of(table).require(filter(None, [*named, *(str(each.column) for each in self.job.features)]))
        rows = table.divisions[-1] + 1 if table.known_divisions else len(table)
        return {"rows": int(rows), "columns": len(table.columns), "partitions": table.npartitions}

    def _embed(self, checkpoint: Path) -> dict[str, Any]:
        assert self.job.embed
        model = Word2Vec(**{"layout": "texts", **self.job.embed.given("column")}, checkpoint=checkpoint)
        model.fit(self._table("read")[self.job.embed.column]).save(self._vectors)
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
            return {"metrics": dict(evaluate(load(self._model), self._table("evaluate"), read.target, **extras))}
        if not section.cv:
            return {"metrics": dict(fit_and_measure(self._new_model(), self._training_table(), Folds(5, 0), 0))}
        folds = cross_validate(
            self._new_model(), self._table("read"), read.target, section.cv, groups=section.groups, **extras
        )
        return {"metrics": folds.mean().to_dict(), "folds": folds.to_dict("records")}

    def _predict(self, _: Path) -> dict[str, Any]:
        assert self.job.predict
        path = self.folder / self.job.predict.output
        return {
            "rows": write_predictions(load(self._model), self._table("predict"), path, self.job.predict.keep),
            "files": [path],
        }

    def _export(self, _: Path) -> dict[str, Any]:
        section, read = self.job.export, self.job.read
        assert section
        options: dict[str, Any] = section.given("output") | {"sample_weight": read.sample_weight}
        result = export(
            self._table("read"), self.folder / section.output, read.target, features=self._features(), **options
        )
        result.encoder.save(encoder := self.folder / "encoder.cw")
        return {"rows": result.n_rows, "skipped_rows": result.n_skipped, "files": [*result.files, encoder]}

    def _read(self, section: str) -> Any:
        options = self.job.read.options()
        if options.get("format") == "text":
            del options["format"]
            return read_text(self._paths[section], **options).to_frame()
        if section == "predict" and self.job.read.target in options.get("types", ()):
            del options["types"][self.job.read.target]
        return read_table(self._paths[section], **options)

    def _training_table(self) -> Table:
        read = self.job.read
        groups = self.job.evaluate.groups if self.job.evaluate else None
        return Table.of(self._table("read"), read.target, read.sample_weight, read.offset).without(groups)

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

    def _locate(self, paths: Sequence[str]) -> list[str]:
        return [path if split_protocol(path)[0] else str(self._base / Path(path).expanduser()) for path in paths]

    def _check_outputs(self) -> None:
        inputs = {Path(file.path).resolve() for files in self._files.values() for file in files}
        if inside := [path for path in inputs if path.is_relative_to(self.folder.resolve())]:
            raise ValueError(f"The input {inside[0]} is in the job's output folder. Set another folder.")
        taken = inputs | {
            self.folder.resolve() / name for name in ("vectors.cw", "model.cw", "encoder.cw", "report.json")
        }
        for name, section in {"predict": self.job.predict, "export": self.job.export}.items():
            if section and (path := (self.folder / section.output).resolve()) in taken:
                raise ValueError(f"{name}.output names {path}, which is an input or another output.")
            taken |= {(self.folder / section.output).resolve()} if section else set()

    def _settings(self) -> dict[str, Any]:
        """Without what may be a secret."""
        settings = self.job.given()
        settings["read"].pop("storage_options", None)
        for name in self._paths:
            settings[name]["paths"] = [
                _CREDENTIALS.sub("", path) if "://" in path else path for path in settings[name]["paths"]
            ]
        return settings
