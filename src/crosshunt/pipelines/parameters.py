"""Types of the parameters that several jobs share, and their checking. Defaults are in `conf/base`."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)

from crosshunt.errors import UserError, suggest
from crosshunt.readers.text.remote import Address, locate

Item = TypeVar("Item")


def _text(value: Any) -> Any:
    """The command line reads `2024` as a number and `true` as a truth value."""
    return str(value) if isinstance(value, bool | int | float) else value


def as_path(value: Any) -> Path:
    return Path(os.path.expanduser(str(value)))  # noqa: PTH111 (pathlib's refuses an unknown user)


def _local(value: Any) -> Path:
    if isinstance(locate(str(value)), Address):
        raise ValueError("only source and target can be URLs. Give a path on this machine")
    return as_path(value)


def _existing(value: Any) -> Path:
    if not _local(value).exists():
        raise ValueError("no such file or folder")
    return as_path(value)


def _logs(value: Any) -> Path:
    return address if isinstance(address := locate(str(value)), Address) else _existing(value)


def _split(value: Any) -> Any:
    items = value if isinstance(value, list) else [item.strip() for item in str(value).split("+")]
    return list(dict.fromkeys(items))


Text = Annotated[str, BeforeValidator(_text)]
InputPath = Annotated[Path, BeforeValidator(_existing)]
"""A file or folder that the job reads. Its hash goes into the run's record."""
LogPath = Annotated[Path, BeforeValidator(_logs), AfterValidator(locate)]
"""The same, or a URL such as `s3://bucket/logs`."""
Joined = Annotated[list[Item], BeforeValidator(_split), Field(min_length=1)]
"""A list, written `a+b` on the command line."""


class Group(BaseModel):
    """Parameters that refuse a name they do not know."""

    model_config = ConfigDict(extra="forbid", defer_build=True, protected_namespaces=())


class Common(Group):
    """What every job accepts."""

    data_dir: Annotated[Path, BeforeValidator(_local)]
    keep_runs: int | None = Field(ge=0)
    seed: int = Field(ge=0, lt=2**31)
    preset: Literal["default", "paper"]
    device: Literal["auto", "cpu", "cuda"]


class Source(Common):
    source: LogPath | None


class Target(Common):
    target: LogPath | None


class Scoring(Target):
    model_path: InputPath | None


class Times(Common):
    """How times are read."""

    timezone: str
    date_order: Literal["dmy", "mdy"] | None


class Files(Common):
    """How files are read."""

    encoding: Text | None
    layouts: InputPath | None


class Logs(Times, Files):
    """How logs are read."""

    since: Text | None
    until: Text | None
    column_map: dict[str, Text]


class Partitioned(Common):
    """Where partitions are worked on."""

    engine: Literal["local", "spark"]
    spark_master: str | None


class Repeated(Source):
    seeds: PositiveInt | None


class Tasks(Repeated):
    tasks: Joined[str] | None


def check_names(
    given: Mapping[str, Any], known: Collection[str], job: str, elsewhere: Collection[str]
) -> None:
    """Refuse a parameter that `job` does not take, or that was given with no value."""
    for name, value in given.items():
        if name in elsewhere and name not in known:
            raise UserError(f"The job {job} does not take '{name}'. It takes: {', '.join(sorted(known))}.")
        if name not in known:
            raise UserError(f"Unknown parameter '{name}'. {suggest(str(name), known)}")
        # An unset shell variable must not turn a run on real data into a run on simulated data.
        if value in (None, "") and name in {
            "source",
            "target",
            "data_dir",
            "model_path",
            "verdicts",
            "intel",
        }:
            raise UserError(f"The parameter '{name}' is empty. Give a path, or leave the parameter out.")


def check_values(model: type[Common], values: Mapping[str, Any]) -> Common:
    """The job's parameters, typed."""
    try:
        return model(**{name: values[name] for name in model.model_fields if name in values})
    except ValidationError as errors:
        error = errors.errors()[0]
        keys = [key for key in error["loc"] if isinstance(key, str) and key.isidentifier()]
        name = ".".join(keys)
        if error["type"] == "extra_forbidden":
            group: Any = model.model_fields[keys[0]].annotation
            raise UserError(
                f"Unknown parameter '{name}'. {suggest(keys[-1], group.model_fields)}"
            ) from errors
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise UserError(f"{name}={error['input']}: {cause}." if keys else cause) from errors
