"""A Sigma detection, as pySigma parses it, turned into a `Test`."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import polars as pl
from sigma import conditions, types
from sigma.correlations import CorrelationConditionAND, CorrelationConditionNOT, CorrelationConditionOR
from sigma.rule import SigmaDetections

from crosshunt.rules.patterns import Wild, cased_test, from_pcre, keyword_test, text_test, with_dashes
from crosshunt.rules.rule import Test, leaves

LONGEST_CONDITION = 4000
MOST_SPELLINGS = 5000  # of one value, where modifiers or placeholders multiply them
# pySigma spells out every mix of dashes, five times as many for each option. This mark takes its place.
_WINDASH = " (windash)"
_NEQ = " (neq)"  # pySigma gives a plain negation for it, which a missing field would satisfy
_WILD = {types.SpecialChars.WILDCARD_MULTI: Wild.ANY, types.SpecialChars.WILDCARD_SINGLE: Wild.ONE}
_COST = {"has": 0, "null": 0}  # tests that are answered for all rows at once go first

Placeholders = Mapping[str, Sequence[str]]


def to_test(detection: Mapping[str, Any], placeholders: Placeholders, is_filter: bool) -> Test:
    """Raises `ValueError`, or one of pySigma's errors, if the detection cannot run."""
    if len(str(detection.get("condition"))) > LONGEST_CONDITION:
        raise ValueError(f"its condition is longer than {LONGEST_CONDITION:,} characters")
    marked = {name: _marked(selection) for name, selection in detection.items()}
    parsed = [condition.parsed for condition in SigmaDetections.from_dict(marked).parsed_condition]
    test = _linked("or", (walk(tree, placeholders) for tree in parsed))
    if test is None:
        raise ValueError("its condition names no selection")
    test = _demanding(test, everywhere=not any(leaves(test, negated=False)) and not is_filter)
    for leaf in leaves(test):
        if leaf[0] in ("re", "like", "words"):
            _check_regex(leaf[-1])
    return test


def walk(node: Any, placeholders: Placeholders, negated: bool = False) -> Test | None:
    """A node of pySigma's, of a detection or a correlation. None for `1 of x*` where nothing is so named."""
    match node:
        case None:
            return None
        case conditions.ConditionNOT() | CorrelationConditionNOT():
            return walk(node.args[0], placeholders, not negated)
        case conditions.ConditionAND() | CorrelationConditionAND():
            kind = "and"
        case conditions.ConditionOR() | CorrelationConditionOR():
            kind = "or"
        case _ if hasattr(node, "reference"):
            return _negation(["rule", node.reference]) if negated else ["rule", node.reference]
        case _:
            test = _value_test(getattr(node, "field", ""), node.value, placeholders)
            return _negation(test) if negated else test
    linked = _linked(kind, (walk(part, placeholders) for part in node.args))
    return _negation(linked) if linked and negated else linked


def _marked(selection: Any) -> Any:
    if isinstance(selection, list):
        return [_marked(item) for item in selection]
    if not isinstance(selection, dict):
        return selection
    marked = {}
    for key, values in selection.items():
        field, *modifiers = str(key).split("|")
        modifiers = ["wide" if name == "utf16le" else name for name in modifiers]  # pySigma lacks this name
        field += _NEQ * bool(field and "neq" in modifiers)
        if modifiers[:1] == ["utf16"] and (encoding := " ".join(modifiers[1:2])).startswith("base64"):
            modifiers, values = modifiers[2:], _in_base64(_listed(values), encoding == "base64offset")
        spellings = 3 ** modifiers.count("base64offset")
        if modifiers.count("windash") == 1 and not re.search("base64|wide|utf16", "".join(modifiers)):
            modifiers.remove("windash")
            field += _WINDASH
        elif "windash" in modifiers:
            options = max(len(re.findall("[-/]", str(value))) for value in _listed(values))
            spellings *= 5 ** (options * modifiers.count("windash"))
        if spellings > MOST_SPELLINGS or len(modifiers) > 8:
            raise ValueError(f"the modifiers of {field} give too many spellings")
        marked["|".join([field, *modifiers])] = values
    return marked


def _in_base64(texts: list[Any], shifted: bool) -> list[str]:
    """Sigma's `utf16`. pySigma writes its byte-order mark in UTF-8."""
    found = []
    for content in (b"\xff\xfe" + str(text).encode("utf-16-le") for text in texts):
        for shift in range(3 if shifted else 1):
            coded = b64encode(bytes(shift) + content).decode()
            found.append(coded[(4 * shift + 2) // 3 : 4 * (shift + len(content)) // 3] if shifted else coded)
    return found


def _demanding(test: Test, everywhere: bool) -> Test:
    """Where a negation is itself the sign, and no exclusion from another, its field must be there."""
    if test[0] in ("and", "or"):
        return [test[0], [_demanding(part, everywhere) for part in test[1]]]
    kind, marked, *rest = test[1] if test[0] == "not" else test
    leaf = [kind, marked.removesuffix(_NEQ), *rest]
    if test[0] != "not":
        return leaf
    demanded = everywhere or leaf[1] != marked
    return ["and", [["not", ["null", leaf[1]]], ["not", leaf]]] if demanded else ["not", leaf]


def _listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


def _value_test(marked_field: str, value: Any, placeholders: Placeholders) -> Test:
    field = marked_field.removesuffix(_WINDASH)
    if isinstance(value, types.SigmaString) and value.contains_placeholder():
        value = types.SigmaExpansion(_filled(value, placeholders))
    if not field and isinstance(value, types.SigmaNumber | types.SigmaBool):
        value = types.SigmaString(str(value))
    match value:
        case types.SigmaExpansion():
            return _linked("or", (_value_test(marked_field, one, placeholders) for one in value.values)) or []
        case types.SigmaString():
            parts: Any = [_WILD.get(part, part) for part in value.s]  # type: ignore[arg-type]
            parts = with_dashes(parts) if field != marked_field else parts
            cased = isinstance(value, types.SigmaCasedString)
            if not field:
                return keyword_test(parts, cased)
            return cased_test(field, parts) if cased else text_test(field, parts)
        case types.SigmaRegularExpression():
            flags = "".join(sorted(value.sigma_to_re_flag[flag] for flag in value.flags))
            spelt = (from_pcre(text.to_plain_regex()) for text in _filled(value.regexp, placeholders))
            regex = "|".join(f"(?{flags}:{text})" for text in spelt)
            return ["re", field, regex] if field else ["words", "", ["(?:)"], regex]
        case _ if not field:
            raise ValueError("a keyword must be text")
        case types.SigmaTimestampPart():
            return ["compare", field, "eq", value.number, value.timestamp_part.name.lower()]
        case types.SigmaCompareExpression():
            part = getattr(value.number, "timestamp_part", None)
            return [
                "compare",
                field,
                value.op.name.lower(),
                float(value.number.number),
                part and part.name.lower(),
            ]
        case types.SigmaNumber(number=int(number)):
            spellings = (str(number), f"{number}.0", hex(number), f"{number:#010x}")
            return _linked("or", (text_test(field, [text]) for text in spellings)) or []
        case types.SigmaNumber():
            return ["compare", field, "eq", value.number, None]
        case types.SigmaBool():
            return text_test(field, [str(value.boolean)])
        case types.SigmaNull():
            return ["null", field]
        case types.SigmaExists():
            return ["not", ["null", field]] if value.exists else ["null", field]
        case types.SigmaCIDRExpression():
            return ["cidr", field, [str(value.network)]]
        case types.SigmaFieldReference():
            ways = [["eq", "ends_with"], ["starts_with", "contains"]]
            return ["same", field, value.field, ways[value.starts_with][value.ends_with]]
    raise ValueError(f"values of the kind {type(value).__name__} are not supported")


def _filled(text: Any, placeholders: Placeholders) -> list[Any]:
    names = [part.name for part in text.s if isinstance(part, types.Placeholder)]
    if unknown := [name for name in names if not placeholders.get(name)]:
        raise ValueError(f"no file's `vars` gives values for the placeholder %{unknown[0]}%")
    if len(names) > 1 and prod(len(placeholders[name]) for name in names) > MOST_SPELLINGS:
        raise ValueError("its placeholders give too many spellings")
    return list(text.replace_placeholders(lambda found: map(types.SigmaString, placeholders[found.name])))


def _negation(test: Test) -> Test:
    if test[0] in ("and", "or"):
        return ["or" if test[0] == "and" else "and", [_negation(part) for part in test[1]]]
    return test[1] if test[0] == "not" else ["not", test]


def _linked(kind: str, parts: Iterable[Test | None]) -> Test | None:
    """`and` or `or` of the parts, cheapest first. Alternatives for one field become one test."""
    flat = [inner for part in filter(None, parts) for inner in (part[1] if part[0] == kind else [part])]
    merged: dict[Any, Test] = {}
    for number, part in enumerate(flat):
        merges = kind == "or" and part[0] in ("has", "cidr", "words", "like")
        if (key := (part[0], part[1]) if merges else number) not in merged:
            merged[key] = [list(item) if merges and isinstance(item, list) else item for item in part]
        else:
            for at, more in enumerate(part[2:], 2):
                merged[key][at] += more if isinstance(more, list) else f"|{more}"
    ordered = sorted(merged.values(), key=_cost)
    return None if not ordered else ordered[0] if len(ordered) == 1 else [kind, ordered]


def _cost(test: Test) -> float:
    """Exclusions rule little out, so they come after other tests that cost as much."""
    if test[0] in ("and", "or"):
        return (min if test[0] == "and" else max)(map(_cost, test[1]))
    return 0.5 + _cost(test[1]) if test[0] == "not" else _COST.get(test[0], 1)


def _check_regex(regex: str) -> None:
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        cause = re.search(
            r"error: ([^\n]{1,200})", str(error).replace("regex error: ", "").replace("parse error:", "")
        )
        raise ValueError(
            f"a regular expression cannot run: {cause[1] if cause else 'it is too large'}"
        ) from None
