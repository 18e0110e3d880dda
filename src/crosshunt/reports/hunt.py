"""A hunt's result for people: a few lines for the terminal, and the report around the triage page."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import polars as pl

from crosshunt.explain.techniques import known_techniques
from crosshunt.incidents.incident import Incident, Incidents, Step
from crosshunt.incidents.stories import counted, sentences, shown_command, telling
from crosshunt.readers.text.columns import first_few
from crosshunt.reports.frame import Report, Section

if TYPE_CHECKING:
    from crosshunt.detectors.flows.contacts import Contacts
    from crosshunt.detectors.flows.detector import FlowDetector
    from crosshunt.detectors.ranker import TransferRanker
    from crosshunt.explain.flows import FlowFindings
    from crosshunt.records.behaviours import Behaviours
    from crosshunt.records.flows import Flows

WIDTH = 110
STEPS_PRINTED = (6, 3)  # of the first incident, and of each other one
STEPS_UNFOLDED = 12  # on the page
LINES_A_STEP, TECHNIQUES_PRINTED, NOTICES_PRINTED = 2, 6, 5


@dataclass
class Hunt:
    """What a hunt found. All of a family is None where it has no logs."""

    joined: Incidents
    unknown_files: list[str]
    host_gaps: list[str]
    flow_gaps: list[str]
    host_target: Behaviours | None
    host_evidence: pl.DataFrame
    host_ranker: TransferRanker
    host_rules: tuple[pl.DataFrame, pl.DataFrame]
    flow_target: Flows | None
    flow_contacts: Contacts
    flow_findings: FlowFindings
    flow_detector: FlowDetector

    @cached_property
    def headline(self) -> str:
        """What was read, and how many incidents it holds."""
        read = []
        if target := self.host_target:
            hosts = target.processes.select(pl.col("^host$")).n_unique() if target.is_from_logs else 0
            read.append(
                counted(len(target.processes), "process") + f" on {counted(hosts, 'host')}" * (hosts > 0)
            )
        if (flows := self.flow_target) is not None:
            read.append(counted(sum(file.flows for file in flows.files), "flow"))
        if not read:
            return "No incident: the logs hold no process or flow from this period."
        items, statuses = self.joined.items, Counter(item.status for item in self.joined.items)
        each = ", ".join(f"{statuses[one]:,} {one}" for one in ("new", "changed", "known") if statuses[one])
        found = f"{counted(len(items), 'incident')} ({each})" if items else "No incident"
        return f"{found} in {' and '.join(read)}{' of simulated data' * self.simulated}."

    @property
    def simulated(self) -> bool:
        """Whether no logs were given."""
        return any(side and side.simulated for side in (self.host_target, self.flow_target))

    @cached_property
    def notices(self) -> list[str]:
        """What was left out or had to be guessed."""
        unknown = self.unknown_files
        notices = [f"Skipped {one}" for one in unknown[:1]]
        if len(unknown) > 1:
            names = first_few([one.partition(": ")[0] for one in unknown[1:]])
            notices.append(f"Skipped other files that are no logs: {names}.")
        notices += self.host_gaps + self.flow_gaps
        if self.flow_target is not None:
            from crosshunt.readers.flows import accounts
            from crosshunt.reports import flows

            notices += accounts.notices(self.flow_target.files)
            notices += flows.reading_notices(self.flow_target, self.flow_contacts)
            notices += flows.idle_rules(self.flow_findings)
        if self.host_target:
            # The section on rules says which events were passed over. Nearly every log has some.
            told = tuple(f"Skipped {one.partition(': ')[0]}" for one in [*unknown, "Windows events"])
            own = (notice.partition(": ")[2] for notice in self.host_target.notices)
            notices += [one for one in own if not one.startswith(told)]
        models = (self.host_ranker, self.flow_detector)
        if not self.simulated and any(model and model.simulated for model in models):
            notices.append("The model was trained on simulated data.")
        return notices + self.joined.notices

    def report(self, triage: Section) -> Report:
        """The whole page."""
        sections = [triage]
        if self.host_target:
            from crosshunt.reports.rules import rules_sections

            sections += rules_sections(*self.host_rules)
        if self.flow_target is not None:
            from crosshunt.reports.flows import reading_blocks

            read = replace(self.flow_target, skipped={})  # the notices name what neither family took
            sections.append(Section("Flows that were read", reading_blocks(read, self.flow_contacts)))
        return Report("Hunt", self.headline, sections, self.notices, self.simulated)

    def text(self, top: int, only_new: bool, data_dir: Path) -> str:
        """The `top` incidents, news first. With `only_new`, nothing else, and nothing at all without any."""
        ranked = list(enumerate(self.joined.items, 1))
        ranked = [(rank, item) for rank, item in ranked if item.status != "known" or not only_new]
        if only_new and not ranked:
            return ""
        chosen = sorted(ranked, key=lambda pair: pair[1].status == "known")[:top]
        lines = [self.headline]
        for at, (rank, item) in enumerate(chosen):
            lines += ["", *_incident_lines(rank, item, STEPS_PRINTED[at > 0])]
        if len(ranked) > top:
            lines += ["", f"The report has {len(ranked) - top:,} more."]
        if not ranked and (leads := self._leads()):
            lines.append(f"The report ranks {leads} below the threshold.")
        lines.append("")
        notices = self.notices
        for notice in notices[:NOTICES_PRINTED]:
            lines += _wrapped(notice, "Note: ", LINES_A_STEP + 1)
        if len(notices) > NOTICES_PRINTED:
            lines.append(f"The report has {counted(len(notices) - NOTICES_PRINTED, 'more note')}.")
        where = f" --data-dir {shlex.quote(str(data_dir))}" * (data_dir != Path("data"))
        lines.append(f"To review the findings, run `crosshunt triage{where}`, or open the report:")
        return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)

    def _leads(self) -> str:
        leads = len(self.flow_findings.leads) if self.flow_target is not None else 0
        return " and ".join(
            ["all processes"] * bool(self.host_target) + [counted(leads, "flow lead")] * (leads > 0)
        )


def listed(incidents: Incidents) -> list[dict[str, Any]]:
    """The incidents as the triage page takes them."""
    known = known_techniques()

    def technique(one: str) -> dict[str, Any]:
        name, tactic = known.get(one) or known.get(one.partition(".")[0]) or (None, None)
        return {"id": one, "name": name, "tactic": tactic}

    def story(steps: list[Step]) -> list[dict[str, Any]]:
        short = steps if len(steps) <= STEPS_UNFOLDED else telling(steps, STEPS_UNFOLDED)
        return [vars(step) | {"folded": step not in short} for step in steps]

    return [
        vars(item)
        | {
            "place": place,
            "tag": item.status,
            "title": item.summary,
            "hosts": [name for names in item.hosts.items() for name in names if name],
            "techniques": list(map(technique, item.techniques)),
            "story": story(item.story),
        }
        for place, item in enumerate(incidents.items, 1)
    ]


def _incident_lines(rank: int, item: Incident, most: int) -> Iterator[str]:
    sizes = [
        counted(count, noun) for noun, count in (("process", item.processes), ("flow", item.flows)) if count
    ]
    status = item.status if item.status == "known" else item.status.upper()
    yield f"{rank}. {status}  score {item.score:.1f}  {first_few(item.host_names)}".rstrip()
    yield "   " + ", ".join(
        [*filter(None, [_span(item.first_seen, item.last_seen)]), *sizes, f"id {item.id}"]
    )
    steps, said = telling(item.story, most), set[str]()
    one_day = (
        len({step.time.date() for step in steps if step.time} | {item.first_seen and item.first_seen.date()})
        == 1
    )
    for step in steps:
        time = f"{step.time:{'%H:%M:%S' if one_day else '%m-%d %H:%M'}}  " if step.time else "- "
        place = (
            f"{_short(step.host)}: "
            if step.host and step.host not in list(item.hosts)[: len(item.hosts) == 1]
            else ""
        )
        # A sentence that an earlier step had, or that would be cut short, is left to the report.
        text, *further = sentences(place + step.text)
        for sentence in (one for one in further if one not in said):
            if len(_wrapped(f"{text} {sentence}", "   " + time, None)) <= LINES_A_STEP:
                text += " " + sentence
        said.update(further)
        yield from _wrapped(text, "   " + time, LINES_A_STEP)
        if step.command and " " in step.command.strip():
            indent = " " * (len(time) + 3) + "> "
            yield indent + shown_command(step.command, WIDTH - len(indent))
    rest = [counted(len(item.story) - len(steps), "more step") + "."] * (len(item.story) > len(steps))
    if techniques := item.techniques:
        rest.append(
            "ATT&CK: "
            + " ".join(techniques[:TECHNIQUES_PRINTED])
            + " …" * (len(techniques) > TECHNIQUES_PRINTED)
        )
    if rest:
        yield "   " + " ".join(rest)


def _short(host: str) -> str:
    name = host.partition(".")[0]
    return host if name.isdecimal() else name


def _span(first: datetime | None, last: datetime | None) -> str:
    if first is None or last is None:
        return ""
    start, end = f"{first:%Y-%m-%d %H:%M}", f"{last:%Y-%m-%d %H:%M}"
    return f"{start}{f' to {end.removeprefix(start[:11])}' * (end != start)} UTC"


def _wrapped(text: str, start: str, most: int | None) -> list[str]:
    indents = {"initial_indent": start, "subsequent_indent": " " * len(start)}
    return wrap(text, WIDTH, **indents, max_lines=most, placeholder=" …", break_on_hyphens=False)  # type: ignore[arg-type]
