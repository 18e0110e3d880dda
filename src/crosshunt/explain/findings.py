"""The top behaviours of a ranking, each with what a hunter needs to judge it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from crosshunt.bundle import Storable
from crosshunt.explain.sentences import act_words, attribute_words, sentence, shortened
from crosshunt.explain.techniques import LONGEST_COMMAND, Candidates
from crosshunt.readers.hostlogs.acts import known_acts
from crosshunt.readers.hostlogs.names import LONGEST_NAME, decoded_text
from crosshunt.records.behaviours import ALL_VIEWS, Behaviours

NAMES_KEPT = 30  # of each view
RARE_SHARE = 0.05
RUNS_OF_A_HABIT = 3  # an event that every run of a program has says nothing, once there are this many
ACTS_KEPT = MATCHES_KEPT = 20
LEVELS = ("critical", "high", "medium", "low", "informational")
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
    acts: list[str] = field(default_factory=list)
    """Its notable acts in words, most telling first. Each completes "This process ..."."""
    words: list[str] = field(default_factory=list)
    """The words that raised the part `prior`, weightiest first."""
    matches: list[dict[str, Any]] = field(default_factory=list)
    """A row of `Behaviours.matches` for each rule that its processes matched, highest level first."""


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
                "acts": "; ".join(item.acts),
                "rules": "; ".join(f"{m['title']} ({m['level']}, by {m['author']})" for m in item.matches),
            }
            for item in self.items
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def raised_by(self, item: Finding) -> list[str]:
        """A sentence for each of the parts that raised its score most."""
        raised = [(name, lift) for name, lift in item.parts.items() if lift >= 0.005][:3]
        words = (
            {"prior": ", above all in " + ", ".join(f"'{word}'" for word in item.words)} if item.words else {}
        )
        return [f"{self.meanings[name]}{words.get(name, '')} ({name} +{lift:.2f})." for name, lift in raised]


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
    return Explainer(target, meanings).findings(evidence, order[shown])


class Explainer:
    """Explains any of a target's behaviours. What all of them need is worked out once."""

    def __init__(self, target: Behaviours, meanings: Mapping[str, str]) -> None:
        self.target = target
        self.meanings = {name: text[:1].upper() + text[1:] for name, text in meanings.items()}
        self._candidates = Candidates(target)
        self.system = self._candidates.system
        self._views, self._names = (target.attributes[column].to_list() for column in ("view", "name"))
        self._by_column = target.matrix.tocsc()
        self._usual: dict[int, set[str]] = {}
        self._telling = {kind: place for place, kind in enumerate(known_acts())}

    def findings(self, evidence: pl.DataFrame, rows: np.ndarray) -> Findings:
        """The behaviours at `rows`, in that order."""
        target = self.target
        meanings = {name: text for name, text in self.meanings.items() if name in evidence.columns}
        firsts = target.first_processes[rows]
        acts = _grouped(target.acts.filter(pl.col("process").is_in(pl.Series(firsts).implode())), "process")
        matches = _grouped(self._matches(rows), "behaviour")
        described = [self._attributes(row) for row in rows.tolist()]
        items = []
        for row, first, rank, found, example, (names, rare, usual), techniques in zip(
            rows.tolist(),
            firsts.tolist(),
            target.ranks(evidence["score"].to_numpy())[rows].tolist(),
            evidence[rows].iter_rows(named=True),
            target.processes[firsts].iter_rows(named=True),
            described,
            self._candidates.of(rows.tolist(), [names for names, _, _ in described]),
            strict=True,
        ):
            notable = self._in_words(acts[first])
            if indicators := found.get("indicators"):
                rare.insert(
                    0, f"It touched {shortened(indicators, LONGEST_NAME)}, from your list of indicators."
                )
            command_line = example.get("command_line") or ""
            decoded = decoded_text(command_line)
            finding = Finding(
                row=row,
                behaviour_id=target.behaviour_ids[row],
                rank=rank,
                score=found["score"],
                processes=int(target.counts[row]),
                process_id=example["process_id"],
                verdict=found.get("verdict"),
                sentence=sentence(names, notable if "host" in example else None, usual, _actor(example)),
                names={
                    view: [shortened(name, LONGEST_NAME) for name in own[:NAMES_KEPT]]
                    for view, own in names.items()
                },
                parts={
                    name: found[name] for name in sorted(meanings, key=found.__getitem__)[::-1] if found[name]
                },
                rare=rare,
                nearest_attack=found.get("nearest_attack"),
                nearest_attack_similarity=found.get("nearest_attack")
                and found.get("nearest_attack_similarity"),
                techniques=[Technique(*candidate) for candidate in techniques],
                decoded=decoded and shortened(decoded, LONGEST_COMMAND),
                acts=notable[:ACTS_KEPT],
                words=(found.get("words") or "").splitlines(),
                matches=matches[row][:MATCHES_KEPT],
            )
            items.append(finding)
        return Findings(items, meanings, self.system)

    def _attributes(self, row: int) -> tuple[dict[str, list[str]], list[str], set[str]]:
        """The names by view, rarest first; a sentence on the rarest of each; its program's usual events."""
        matrix, counts, total = self.target.matrix, self.target.attribute_counts, len(self.target.processes)
        columns = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        names: dict[str, list[str]] = {}
        rare, program = [], None
        for column in columns[np.argsort(counts[columns], kind="stable")].tolist():
            view, name, count = self._views[column], self._names[column], int(counts[column])
            if view in _RARE and view not in names and count <= max(1, RARE_SHARE * total):
                did = _RARE[view].format(attribute_words(view, name))
                rare.append(f"Only {count:,} of {total:,} processes {did}.")
            program = column if view == "exec" else program  # the commonest name is the one without arguments
            names.setdefault(view, []).append(name)
        usual = set() if program is None else self._usual_events(program)
        return {view: names[view] for view in ALL_VIEWS if view in names}, rare, usual

    def _usual_events(self, program: int) -> set[str]:
        if program not in self._usual:
            target, cells = self.target, self._by_column
            runs = cells.indices[cells.indptr[program] : cells.indptr[program + 1]]
            columns, having = np.unique(target.matrix[runs].indices, return_counts=True)
            always = columns[having == len(runs)] if target.counts[runs].sum() >= RUNS_OF_A_HABIT else []
            self._usual[program] = {self._names[at] for at in always if self._views[at] == "event"}
        return self._usual[program]

    def _in_words(self, acts: list[dict[str, Any]]) -> list[str]:
        acts = sorted(acts, key=lambda act: self._telling[act["name"].partition(" ")[0]])
        return list(dict.fromkeys(act_words(act["name"], act["object"], act["detail"]) for act in acts))

    def _matches(self, rows: np.ndarray) -> pl.DataFrame:
        matches = self.target.matches
        matches = matches.with_columns(
            behaviour=self.target.processes["behaviour"].gather(matches["process"])
        )
        return (
            matches.filter(pl.col("behaviour").is_in(rows.tolist()))
            .group_by("behaviour", "rule_id", maintain_order=True)
            .agg(pl.exclude("count", "process").first(), pl.col("count").sum())
            .sort(
                pl.col("level").replace_strict(LEVELS, range(len(LEVELS)), default=len(LEVELS)),
                "builtin",
                "title",
            )
        )


def _actor(process: dict[str, Any]) -> str:
    """What a sentence calls the doer where the log names no program."""
    if process.get("pid") is None and process.get("host") and process.get("program") is None:
        return f"{process.get('user') or 'Someone'} on {process['host']}"
    return "A process"


def _grouped(frame: pl.DataFrame, key: str) -> dict[int, list[dict[str, Any]]]:
    groups = defaultdict(list)
    for row in frame.iter_rows(named=True):
        groups[row.pop(key)].append(row)
    return groups
