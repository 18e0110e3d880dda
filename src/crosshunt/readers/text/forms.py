"""The forms that a record takes as the text of one field: JSON, an XML event, pairs, cells or a message."""

import csv
import html
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from tomllib import loads
from typing import Any

import polars as pl

from crosshunt.readers.text.columns import plain
from crosshunt.readers.text.json_records import JsonFields, load_object
from crosshunt.readers.text.records import Record


class Form:
    """How to get fields from texts. `record` serves any number of them, and `frame` may be quicker."""

    def record(self, text: str) -> Record:
        """One text's fields. None if it is not of this form."""
        raise NotImplementedError

    def sample(self, texts: list[str]) -> list[Record]:
        """The fields of a file's first texts."""
        return [self.record(text) if text else {} for text in texts]

    def frame(self, texts: pl.Series, names: Collection[str]) -> pl.DataFrame:
        """A row for each text, with a column for those of `names` that any has."""
        records = [self.record(text) if text else {} for text in texts.to_list()]
        present = set[str]().union(*records)
        loosely = {plain(name): name for name in present}
        keys = {name: name if name in present else loosely.get(plain(name)) for name in names}
        columns = {name: [record.get(key) for record in records] for name, key in keys.items() if key}
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


class JsonText(Form):
    """A JSON object."""

    def sample(self, texts: list[str]) -> list[Record]:
        self.fields = JsonFields(load_object(text) or {} for text in texts)
        sample, self.fields.sample = self.fields.sample, []
        return sample

    def frame(self, texts: pl.Series, names: Collection[str]) -> pl.DataFrame:
        text = pl.first().str.replace_all("[\r\n]", " ")
        lines = texts.to_frame().select(
            pl.when(text.str.contains(r"^\s*\{")).then(text).otherwise(pl.lit("{}"))
        )
        return self.fields.parse(lines.to_series().str.join("\n").item().encode(), names)[0]


class Pattern(Form):
    """The named groups of a regular expression."""

    def __init__(self, pattern: str) -> None:
        self.pattern = re.compile(pattern)

    def record(self, text: str) -> Record:
        found = self.pattern.search(text)
        return {name: value for name, value in found.groupdict().items() if value} if found else {}

    def frame(self, texts: pl.Series, names: Collection[str]) -> pl.DataFrame:
        return texts.str.extract_groups(self.pattern.pattern).struct.unnest()


class Pairs(Form):
    """`key=value`, where a value in quotes may hold anything, and so cannot pose as a pair."""

    PAIR = r'[\w.-]+=(?:"(?:[^"\\]|\\.)*"|[^\s"]*)'
    ESCAPED = r'^"(?:[^\\]|\\["\\])*"$'  # a lone backslash shows that the writer escapes nothing

    def record(self, text: str) -> Record:
        pairs = (pair.partition("=") for pair in re.findall(self.PAIR, text))
        return {key: value.rstrip(",").strip('"') for key, _, value in pairs}

    def frame(self, texts: pl.Series, names: Collection[str]) -> pl.DataFrame:
        pairs = (
            texts.str.extract_all(f"(?-u:{self.PAIR[:8]})" + self.PAIR[8:]).to_frame("pair").with_row_index()
        )
        pairs = pairs.explode("pair").select("index", pl.col("pair").str.splitn("=", 2).struct.unnest())
        pairs = pairs.filter(pl.col("field_0").is_in(list(names)))
        value = pl.col("field_1")
        bare = value.str.strip_suffix(",").str.strip_prefix('"').str.strip_suffix('"')
        if pairs["field_1"].str.contains("\\", literal=True).any():
            bare = (
                pl.when(value.str.contains(self.ESCAPED))
                .then(bare.str.replace_all(r"\\(.)", "$1"))
                .otherwise(bare)
            )
        pairs = pairs.with_columns(bare)
        return pl.DataFrame(
            pl.repeat(None, len(texts), dtype=pl.String, eager=True)
            .scatter(*own["index", "field_1"])
            .alias(name)
            for (name,), own in pairs.partition_by("field_0", as_dict=True).items()
        )


class Cells(Form):
    """A row with no header. Its fields are 1, 2 and so on."""

    def __init__(self, separator: str) -> None:
        self.separator = separator

    def record(self, text: str) -> Record:
        cells = next(csv.reader([" ".join(text.splitlines())], delimiter=self.separator), [])
        return {str(at): cell for at, cell in enumerate(cells, 1) if cell}

    def frame(self, texts: pl.Series, names: Collection[str]) -> pl.DataFrame:
        cells = texts.str.split(self.separator)
        if texts.str.contains('"', literal=True).any():
            cell = rf'{self.separator}(?:"(?:[^"]|"")*"|[^{self.separator}]*)'
            bare = pl.element().str.slice(1).str.strip_chars('"')
            cells = (self.separator + texts).str.extract_all(cell).list.eval(bare)
        at = {name: int(name) - 1 for name in names if name.isdecimal()}
        return pl.DataFrame(
            {name: cells.list.get(at[name], null_on_oob=True).replace("", None) for name in at}
        )


class XmlEvent(Form):
    """A Windows event. Windows writes characters that XML forbids, so a strict parser would lose events."""

    DATA = re.compile(r"""<Data Name=["']([^"']*)["'] ?(?:/>|>([^<]*))""")
    ELEMENT = re.compile(r"<(\w+)(?: [^<>]*)?(?<!/)>([^<]*)</")
    ATTRIBUTE = re.compile(
        r"""<(Provider|TimeCreated|Execution|Security) (?:Name|SystemTime|ProcessID|UserID)=["']([^"']*)"""
    )
    NAMES = (("Provider", "Provider_Name"), ("Execution", "ExecutionProcessID"), ("Security", "UserID"))

    def record(self, text: str) -> Record:
        system, _, body = text.partition("</System>") if "</System>" in text else ("", "", text)
        body, _, rendered = body.partition("<RenderingInfo")
        record = dict(self.DATA.findall(body))
        if not record and (elements := self.ELEMENT.findall(body)):
            record = dict(elements)
            if "Data" in record:
                record["Data"] = "\n".join(value for name, value in elements if name == "Data")
        record |= {name: value for name, value in self.ELEMENT.findall(rendered) if name == "Message"}
        own = dict(self.ELEMENT.findall(system) + self.ATTRIBUTE.findall(system))
        own |= {name: own.pop(element) for element, name in self.NAMES if element in own}
        if "&" in body or "&" in rendered:
            record = {name: html.unescape(value) if "&" in value else value for name, value in record.items()}
        return record | own


class SplunkResult(Form):
    """A result of Splunk's XML export."""

    FIELD = re.compile(r"""<field k=["']([^"']*)["']>(.*?)</field>""", re.DOTALL)

    def record(self, text: str) -> Record:
        values = ((name, value.replace("</text>", "\n")) for name, value in self.FIELD.findall(text))
        return {name: html.unescape(re.sub(r"<[^>]*>", "", value)).strip() for name, value in values}


class Payload(Form):
    """An event's data as JSON: by name, or as the list that EvtxECmd makes of the XML."""

    def record(self, text: str) -> Record:
        data: Any = load_object(text) or {}
        while (
            isinstance(data, dict)
            and len(data) == 1
            and isinstance(inner := next(iter(data.values())), dict | list)
        ):
            data = inner  # EventData and Data, or UserData and the one element around its fields
        if isinstance(data, dict) and "@Name" not in data:
            return {name: str(value) for name, value in data.items() if value is not None}
        items = data if isinstance(data, list) else [data]
        named = {
            str(item.get("@Name")): str(item.get("#text", "")) for item in items if isinstance(item, dict)
        }
        return named or {"Data": "\n".join(item for item in items if isinstance(item, str))}


class Message(Form):
    """The text that Windows shows for an event, after a line with the event's id.

    Sysmon's has its fields' names. Others have labels in the display language, but in a fixed order.
    """

    SYSMON = re.compile(r"^([A-Z]\w+): ?(.*(?:\n(?![A-Z]\w+: ).*)*)", re.MULTILINE)
    LABELLED = re.compile(
        r"^[ \t]*[^\t\n:]*[^\s:][ \xa0]?[:\uff1a](?:\t+| +(?=\S))(.*(?:\n(?!\t)[^\t\n]+$)*)", re.MULTILINE
    )

    def record(self, text: str) -> Record:
        number, _, text = text.replace("\r", "").partition("\n")
        return {"Message": text} | self._fields(number.strip(), text)

    def _fields(self, number: str, text: str) -> Record:
        if "UtcTime: " in text and number not in _templates():
            pairs = self.SYSMON.findall(text)
            record = dict(reversed(pairs))
            # A command line may hold lines that pose as fields. What Sysmon writes after it comes last.
            if "CommandLine" in record:
                at = [name for name, _ in pairs].index("CommandLine")
                record |= dict(pairs[at + 1 :]) | dict(pairs[: at + 1])
            return {name: value.strip() for name, value in record.items()}
        values = self.LABELLED.findall(text)
        fitting = [names for names in _templates().get(number, []) if len(names) <= len(values)]
        names = max(fitting, key=len) if fitting else []
        return dict(zip(names, map(str.strip, values), strict=False))


class Classic(Message):
    """Splunk's WinEventLog text: a `Key=value` on each line, and then the message."""

    def record(self, text: str) -> Record:
        head, _, message = text.partition("\nMessage=")
        own = dict(re.findall(r"(?m)^(\w+)=([^\r\n]*)", head))
        own |= {"time": head.partition("\n")[0].strip()} if head[:1].isdecimal() else {}
        return own | super().record(f"{own.get('EventCode')}\n{message}")


@cache
def _templates() -> dict[str, list[list[str]]]:
    table = loads(Path(__file__).with_name("messages.toml").read_text("utf-8"))
    return {number: [names.split() for names in versions] for number, versions in table.items()}


FORMS = {
    "json": JsonText,
    "xml": XmlEvent,
    "result": SplunkResult,
    "pairs": Pairs,
    "payload": Payload,
    "message": Message,
    "classic": Classic,
}
