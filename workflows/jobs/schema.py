"""The job file. Its keys are the parameters of the library's own calls, and are checked by their rules."""

from __future__ import annotations

import functools
import inspect
import operator
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, Field

from ...ops.export.predictions import delimiter_for
from ...ops.tables.options import Options
from .. import features as declared
from .. import word2vec_setup
from ..files.exporting import FORMATS, choose_format
from ..files.outputs import local_path
from ..glm import GLMClassifier, GLMRegressor
from ..mlp import MLPClassifier, MLPRegressor
from ..parameters import Rule

MAX_BYTES = 2**22
MAX_KEY_PARTS = 32  # tomllib's memory grows with their square.
_KEY_PART = r"""(?:[\w-]+|'[^'\n]*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*")"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*{_KEY_PART}[ \t]*){{{MAX_KEY_PARTS}}}".encode())
MODELS: dict[str, Any] = {kind.__name__: kind for kind in (GLMClassifier, GLMRegressor, MLPClassifier, MLPRegressor)}
FEATURES: dict[str, Any] = {kind.__name__: kind for kind in declared.Feature.__subclasses__()}

Names = Annotated[list[str], pydantic.BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
Paths = Annotated[Names, Field(min_length=1)]


class Section(pydantic.BaseModel, extra="forbid", strict=True):
    def given(self, *without: str) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude=set(without))


def _obey(rule: Rule, value: Any) -> Any:
    if not rule.accepts(tuple(value) if isinstance(value, list) else value):
        raise ValueError(f"must be {rule.wanted.removeprefix('None or ')}, not {value!r:.200}")
    return value


def _section(name: str, rules: Mapping[str, Rule], required: Collection[str] = (), **others: Any) -> Any:
    """The job supplies the features, the vectors and the checkpoints itself."""
    fields: dict[str, Any] = {
        key: (Annotated[Any, AfterValidator(functools.partial(_obey, rule))], ... if key in required else None)
        for key, rule in rules.items()
        if key not in ("features", "vectors", "checkpoint")
    }
    return pydantic.create_model(name, __base__=Section, **fields | others)


def _feature_section(name: str, kind: Any) -> Any:
    parameters = inspect.signature(kind).parameters
    required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
    return _section(name, {key: kind.rules()[key] for key in parameters}, required, kind=(Literal[name], ...))


def _one_of(sections: list[Any], key: str) -> Any:
    return Annotated[functools.reduce(operator.or_, sections), Field(discriminator=key)]


_Feature = _one_of([_feature_section(*pair) for pair in FEATURES.items()], "kind")
_Train = _one_of([_section(name, kind._RULES, model=(Literal[name], ...)) for name, kind in MODELS.items()], "model")
_Embed = _section("Embed", word2vec_setup.RULES, column=(str, "text"))


class Read(Section):
    paths: Paths
    target: str | None = None
    sample_weight: str | None = None
    offset: str | None = None
    format: Literal["csv", "tsv", "jsonl", "parquet", "text"] | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    names: list[str] | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: list[str] | None = None
    types: dict[str, Literal["text", "integer", "float", "boolean", "date"]] | None = None
    blocksize: int | str | None = None
    storage_options: dict[str, Any] | None = None

    def options(self) -> dict[str, Any]:
        return self.given("paths", "target", "sample_weight", "offset")

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.format == "text" and (
            unused := self.options().keys() - {"format", "encoding", "blocksize", "storage_options"}
        ):
            raise ValueError(f"has {min(unused)}, which text files have no use for")
        Options(encoding=self.encoding, delimiter=self.delimiter, quote=self.quote, skip_rows=self.skip_rows)
        return self


class Evaluate(Section):
    paths: Paths | None = None
    cv: int | None = Field(None, ge=2)
    groups: str | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if (self.paths and self.cv) or (self.groups and not self.cv):
            raise ValueError("takes either paths or cv, and groups only with cv")
        return self


class Predict(Section):
    paths: Paths
    output: str = "predictions.csv"
    keep: Names = []


class Export(Section):
    output: str
    format: Annotated[str, Field(pattern=f"^({'|'.join(FORMATS)})$")] | None = None
    sequence: str | None = None


class Job(Section):
    folder: str | None = None
    infer_others: bool = True
    read: Read
    features: list[_Feature] = []  # pyright: ignore[reportInvalidTypeForm]
    embed: _Embed | None = None  # pyright: ignore[reportInvalidTypeForm]
    train: _Train | None = None  # pyright: ignore[reportInvalidTypeForm]
    evaluate: Evaluate | None = None
    predict: Predict | None = None
    export: Export | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        is_linear = self.train is None or self.train.model.startswith("GLM")
        for is_broken, message in [
            (
                not (self.embed or self.train or self.export),
                "there is nothing to do without [embed], [train] or [export]",
            ),
            ((self.evaluate or self.predict) and not self.train, "[evaluate] and [predict] need [train]"),
            (self.train and not self.read.target, "[train] needs read.target"),
            (self.read.offset and not is_linear, "read.offset needs a GLM"),
            (not self.embed and any(each.kind == "Embedding" for each in self.features), "an Embedding needs [embed]"),
        ]:
            if is_broken:
                raise ValueError(message)
        return self

    @pydantic.model_validator(mode="after")
    def _check_outputs(self) -> Self:
        for key, check in {
            "folder": lambda: local_path(self.folder or ""),
            "predict.output": lambda: self.predict and delimiter_for(local_path(self.predict.output)),
            "export.output": lambda: self.export_paths(Path()),
        }.items():
            try:
                check()
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        return self

    def export_paths(self, folder: Path) -> list[Path]:
        """The files of the export, if there is one."""
        if not (section := self.export):
            return []
        path, has_weights = folder / local_path(section.output), bool(self.read.sample_weight)
        return choose_format(section.format, path, self.read.target, has_weights, section.sequence).paths(path)


def read_job(path: Path) -> Job:
    with path.open("rb") as file:
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"{path} is larger than a job file may be, which is {MAX_BYTES // 2**20} MiB.")
    if _LONG_KEY.search(content):
        raise ValueError(f"{path} has a dotted name of more than {MAX_KEY_PARTS} parts.")
    try:
        return Job.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except pydantic.ValidationError as error:
        raise ValueError(f"{path}: {'; '.join(map(_explain, error.errors()[:5]))}.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None


def _explain(error: Any) -> str:
    steps = (
        f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"] if step not in MODELS | FEATURES
    )
    key, known = "".join(steps).lstrip("."), {"extra_forbidden": "is not a known key", "missing": "is missing"}
    if error["type"] == "value_error":
        return f"{key} {error['ctx']['error']}".strip().rstrip(".")
    return f"{key} {known[error['type']]}" if error["type"] in known else f"{key}: {error['msg']}"
