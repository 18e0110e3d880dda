"""Files of Sigma rules, compiled. Only this module and `conditions` import pySigma, which is slow to load."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any, TypeGuard

import yaml
from sigma.collection import deep_dict_update
from sigma.correlations import SigmaCorrelationRule, SigmaExtendedCorrelationCondition
from sigma.pipelines.common import windows_logsource_mapping
from sigma.pipelines.sysmon.sysmon import sysmon_generic_logsource_eventid_mapping
from sigma.pipelines.windows.windows import windows_generic_category_channel_mapping

from crosshunt.rules.conditions import Placeholders, to_test, walk
from crosshunt.rules.rule import LEVELS, Correlation, LogSource, Rule

DEEPEST, MOST_VALUES = 30, 200_000  # in one YAML document, with its aliases written out
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_OPERATORS = ("gt", "gte", "lt", "lte", "eq", "neq")
# Channels that pySigma's table lacks, or knows only by their display name.
_MORE_CHANNELS = {
    "dns-client": "Microsoft-Windows-DNS-Client/Operational",
    "iis-configuration": "Microsoft-IIS-Configuration/Operational",
    "ldap": "Microsoft-Windows-LDAP-Client/Debug",
    "smbclient-connectivity": "Microsoft-Windows-SmbClient/Connectivity",
    "smbserver-connectivity": "Microsoft-Windows-SMBServer/Connectivity",
    "security-mitigations": [
        f"Microsoft-Windows-Security-Mitigations/{who}Mode" for who in ("Kernel", "User")
    ],
    "microsoft-servicebus-client": [f"Microsoft-ServiceBus-Client/{log}" for log in ("Admin", "Operational")],
}


def compile_rules(files: Mapping[str, bytes]) -> list[Rule]:
    """A rule for each document in each file. One that cannot run says why in its `fault`."""
    documents = [(name, document) for name, content in files.items() for document in _documents(content)]
    placeholders: dict[str, list[str]] = {}
    rules = []
    for name, document in sorted(documents, key=lambda found: not _has_placeholders(found[1])):
        if _has_placeholders(document):
            placeholders |= {key: _texts(values) for key, values in document["vars"].items()}
        elif isinstance(document, dict):
            rules.append(_rule(name, document, placeholders))
        else:
            rules.append(Rule(name, name, name, fault=document))
    return rules


def _has_placeholders(document: Any) -> TypeGuard[dict[str, Any]]:
    return (
        isinstance(document, dict) and isinstance(document.get("vars"), dict) and "detection" not in document
    )


def _documents(content: bytes) -> Iterator[dict[str, Any] | str]:
    """Each document, or what is wrong with it. They are read apart, so that one spoils no other."""
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    common: dict[str, Any] = {}
    last: dict[str, Any] = {}
    for text in re.split(r"(?m)^---(?=\s)", content.decode(encoding, errors="replace")):
        try:
            _check_size(text)
            document = yaml.load(text, _LOADER)
            if document is None:
                continue
            if not isinstance(document, dict):
                raise ValueError("it is not a Sigma rule")
            action = document.pop("action", None)
            if action in ("global", "reset"):
                common = last = document
            else:
                base = last if action == "repeat" else common
                yield (last := deep_dict_update(deepcopy(base), document) if base else document)
        except (yaml.YAMLError, ValueError, TypeError, AttributeError) as error:
            yield _cause(error)


def _check_size(text: str) -> None:
    """A few lines of aliases can stand for billions of values, and deep nesting crashes the loader."""
    values, sizes, opened = 0, {}, []
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MOST_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > DEEPEST or values > MOST_VALUES:
            raise ValueError(f"it is nested deeper than {DEEPEST} or holds over {MOST_VALUES:,} values")


def _rule(file: str, document: dict[str, Any], placeholders: Placeholders) -> Rule:
    title = " ".join(_texts(document.get("title"))) or file
    name, level = " ".join(_texts(document.get("name"))), str(document.get("level")).lower()
    tags = (re.fullmatch(r"attack\.(t\d{4}(\.\d{3})?)", tag.lower()) for tag in _texts(document.get("tags")))
    rule = Rule(
        id=" ".join(_texts(document.get("id"))) or name or title,
        title=title,
        file=file,
        name=name,
        level=level if level in LEVELS else "medium",
        author=", ".join(_texts(document.get("author"))),
        techniques=[tag[1].upper() for tag in tags if tag],
        false_positives="; ".join(_texts(document.get("falsepositives"))),
    )
    try:
        if "correlation" in document:
            return _correlated(rule, document["correlation"])
        detection = document.get("filter", document.get("detection"))
        if not isinstance(detection, dict) or not isinstance(source := document.get("logsource"), dict):
            raise ValueError("it has no `detection` or no `logsource`")
        if "filter" in document:
            refers_to = [name for name in _texts(detection.pop("rules", None)) if name != "any"]
            rule = replace(rule, is_filter=True, refers_to=refers_to)
        parts = (str(source.get(part) or "").lower() for part in ("product", "category", "service"))
        return replace(
            rule, source=_log_source(*parts), test=to_test(detection, placeholders, rule.is_filter)
        )
    except Exception as error:  # pySigma raises errors of every kind on malformed rules
        return replace(rule, fault=_cause(error))


def _correlated(rule: Rule, given: dict[str, Any]) -> Rule:
    condition, limits = given.get("condition"), {}
    if isinstance(condition, dict):  # the specification allows a range, and pySigma one whole number
        limits = {name: float(condition[name]) for name in _OPERATORS if name in condition}
        others = {name: value for name, value in condition.items() if name not in limits}
        given = given | {"condition": others | dict.fromkeys(list(limits)[:1], 1)}
    parsed = SigmaCorrelationRule.from_dict({"title": rule.title[:200], "correlation": given})
    refers_to = [str(reference.reference) for reference in parsed.rules or []]
    expression = None
    if isinstance(parsed.condition, SigmaExtendedCorrelationCondition):
        refers_to = refers_to or parsed.condition.get_referenced_rules()
        expression = walk(parsed.condition.parsed, {})
    elif not limits:
        limits = {"gte": len(refers_to)}
    if not refers_to:
        raise ValueError("it refers to no rule")
    correlation = Correlation(
        kind=parsed.type.name.lower(),
        seconds=parsed.timespan.seconds,
        group_by=parsed.group_by or [],
        aliases={
            str(name): {str(key): str(field) for key, field in fields.items()}
            for name, fields in parsed.aliases.to_dict().items()
        },
        counted=_texts(getattr(parsed.condition, "fieldref", None)),
        limits=limits,
        percentile=50
        if (percentile := getattr(parsed.condition, "percentile", None)) is None
        else percentile,
        expression=expression,
        generate=parsed.generate,
    )
    if not 0 <= correlation.percentile <= 100:
        raise ValueError("its percentile is not between 0 and 100")
    return replace(rule, correlation=correlation, refers_to=refers_to)


@cache
def _log_source(product: str, category: str, service: str) -> LogSource:
    """Channels and event ids come from the tables of pySigma's Sysmon and Windows pipelines."""
    logged_by: Any = service
    ids = None
    if category in sysmon_generic_logsource_eventid_mapping:
        logged_by, ids = "sysmon", sysmon_generic_logsource_eventid_mapping[category]
    elif powershell := windows_generic_category_channel_mapping.get(category):
        logged_by, ids = powershell["service"], powershell["EventID"]
    elif category == "command":  # crosshunt's own, which also reads the commands that PowerShell ran
        logged_by, ids = "powershell", 4103
    elif category:
        logged_by = ""
    channels = []
    if product in ("windows", ""):
        channels += _texts(windows_logsource_mapping.get(logged_by)) + _texts(_MORE_CHANNELS.get(logged_by))
    if product in ("linux", "unix", ""):
        channels += _texts({"sysmon": "Linux-Sysmon/Operational", "auditd": "auditd"}.get(logged_by))
    return LogSource(
        product, category, service, tuple(map(str.lower, channels)), tuple(map(int, _texts(ids)))
    )


def _texts(values: Any) -> list[str]:
    return [str(value) for value in (values if isinstance(values, list) else [values]) if value is not None]


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return (
        " ".join(str(error).replace('in "<unicode string>", ', "at ").split())[:300] or type(error).__name__
    )
