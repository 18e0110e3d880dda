"""Types of the parameters that the table jobs share. Defaults are in `conf/base/parameters_tables.yml`."""

from typing import Literal

from pydantic import PositiveInt

from crosshunt.pipelines.parameters import Common, Files, Joined, Text

Preset = Literal["default", "paper"]


class Columns(Files):
    """How a table is read."""

    label: Text | None
    benign: Joined[Text] | None
    decimal_mark: Literal["point", "comma"] | None
    keep_columns: Joined[Text] | None
    drop_columns: Joined[Text] | None
    category_columns: Joined[Text] | None


class SourceColumns(Columns):
    source_label: Text | None
    source_benign: Joined[Text] | None


class TargetColumns(Columns):
    target_label: Text | None
    target_benign: Joined[Text] | None


class SelectionStage(Common):
    select: bool
    k: PositiveInt | None
