"""The top behaviours of a ranking, each with what a hunter needs to judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from crosshunt.bundle import Storable
from crosshunt.explain.sentences import attribute_words, sentence, shortened
from crosshunt.explain.techniques import LONGEST_COMMAND, candidates, system_of
from crosshunt.readers.hostlogs.names import LONGEST_NAME, decoded_text
from crosshunt.records.behaviours import ALL_VIEWS, Behaviours

NAMES_KEPT = 30  # of each view
RARE_SHARE = 0.05
_RARE = {"event": "{}", "exec": "ran {}", "parent": "had the parent {}", "netflow": "talked with {}"}


@dataclass
class Technique:
    """A candidate from MITRE ATT&CK. `reason` completes "This process ..."."""

    id: str
    name: str
    tactic: str
    reason: str
    weak: bool


@dataclass
class ModelReading:
    """What a language model wrote. It is never mixed with what was measured."""

    model: str
    text: str
    techniques: list[str]


@dataclass
class Finding:
    """One behaviour, explained."""

    row: int
    behaviour_id: str
    rank: int
    """As in `ranking.csv`, where every process counts."""
    score: float
    processes: int
    process_id: str
    """Of its first process."""
    verdict: str | None
    sentence: str
    names: dict[str, list[str]]
    """The rarest attributes of each view."""
    parts: dict[str, float]
    """What adds up to the score, largest first."""
    rare: list[str]
    nearest_attack: str | None
    nearest_attack_similarity: float | None
    techniques: list[Technique]
    decoded: str | None
    """The text of an encoded argument."""
    model_reading: ModelReading | None = None


@dataclass
class Findings(Storable):
    """The most suspect behaviours in order, followed by any others that have a verdict."""

    items: list[Finding]
    meanings: dict[str, str]
    """Of each part of the score."""
    system: str | None
    notices: list[str] = field(default_factory=list)

    def to_frame(self) -> pl.DataFrame:
        """A row a behaviour, in text that reads well in a spreadsheet."""
        rows = [
            {
                **{name: getattr(item, name) for name in _PLAIN_COLUMNS},
                "evidence": " ".join([*self.raised_by(item), *item.rare]),
                "techniques": "; ".join(f"{t.id} {t.name} ({t.reason})" for t in item.techniques),
                "language_model_reading": item.model_reading and item.model_reading.text,
                "language_model_techniques": item.model_reading and " ".join(item.model_reading.techniques),
            }
            for item in self.items
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def raised_by(self, item: Finding) -> list[str]:
        """A sentence for each of the parts that raised its score most."""
        raised = [(name, lift) for name, lift in item.parts.items() if lift >= 0.005][:3]
        return [f"{self.meanings[name]} ({name} +{lift:.2f})." for name, lift in raised]


_PLAIN_COLUMNS = (
    *("behaviour_id", "rank", "score", "processes", "process_id", "verdict", "sentence"),
    *("nearest_attack", "nearest_attack_similarity"),
)


def explain(
    target: Behaviours, evidence: pl.DataFrame, meanings: Mapping[str, str], top: int = 1000
) -> Findings:
    """Explain the `top` behaviours. `evidence` has each one's `score`, and the parts in `meanings`."""
    score = evidence["score"].to_numpy()
    order = np.argsort(-score, kind="stable")
    shown = np.arange(len(order)) < top
    if "verdict" in evidence.columns:
        shown |= evidence["verdict"].is_not_null().to_numpy()[order]
    rows = order[shown]
    ranks = target.ranks(score)[rows]

    meanings = {
        name: text[:1].upper() + text[1:] for name, text in meanings.items() if name in evidence.columns
    }
    first = np.zeros(len(target), np.intp)
    first[target.row_of[::-1]] = np.arange(len(target.processes))[::-1]
    examples = target.processes[first[rows]].iter_rows(named=True)
    system = system_of(target.attributes)
    attributes = _Attributes(target)

    items = []
    for row, rank, found, example in zip(
        rows, ranks, evidence[rows].iter_rows(named=True), examples, strict=True
    ):
        names, rare = attributes.of(row)
        command_line = example.get("command_line") or ""
        decoded = decoded_text(command_line)
        commands = [text for text in (command_line, decoded and f"script {decoded}") if text]
        finding = Finding(
            row=int(row),
            behaviour_id=target.behaviour_ids[int(row)],
            rank=int(rank),
            score=found["score"],
            processes=int(target.counts[row]),
            process_id=example["process_id"],
            verdict=found.get("verdict"),
            sentence=sentence(names),
            names={
                view: [shortened(name, LONGEST_NAME) for name in own[:NAMES_KEPT]]
                for view, own in names.items()
            },
            parts={
                name: found[name] for name in sorted(meanings, key=found.__getitem__)[::-1] if found[name]
            },
            rare=rare,
            nearest_attack=found.get("nearest_attack"),
            nearest_attack_similarity=found.get("nearest_attack") and found.get("nearest_attack_similarity"),
            techniques=[
                Technique(rule.id, rule.name, rule.tactic, rule.reason, rule.weak)
                for rule in candidates(names, system, commands)
            ],
            decoded=decoded and shortened(decoded, LONGEST_COMMAND),
        )
        items.append(finding)
    return Findings(items, meanings, system)


class _Attributes:
    """Looks up many behaviours' attributes without a frame operation for each."""

    def __init__(self, target: Behaviours) -> None:
        self.target = target
        self.views, self.names = (target.attributes[column].to_list() for column in ("view", "name"))

    def of(self, row: int) -> tuple[dict[str, list[str]], list[str]]:
        """The names by view, rarest first, and a sentence on the rarest of each view."""
        matrix, counts, total = self.target.matrix, self.target.attribute_counts, len(self.target.processes)
        columns = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        names: dict[str, list[str]] = {}
        rare = []
        for column in columns[np.argsort(counts[columns], kind="stable")].tolist():
            view, name = self.views[column], self.names[column]
            if view not in names and (count := int(counts[column])) <= max(1, RARE_SHARE * total):
                did = _RARE[view].format(attribute_words(view, name))
                rare.append(f"Only {count:,} of {total:,} processes {did}.")
            names.setdefault(view, []).append(name)
        return {view: names[view] for view in ALL_VIEWS if view in names}, rare
