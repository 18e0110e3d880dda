"""Tell the columns that would give the label away, or only name a row, from the features."""

import re

import numpy as np
import pandas as pd

from crosshunt.readers.text.times import SPREADSHEET_DAYS
from crosshunt.records.encoding import is_number
from crosshunt.records.table import Labels, name_key, value_key

IDENTIFIER, ADDRESS, TIME, LABEL = "an identifier", "an address", "a time", "another label"
NOTE = "a note on the labelled rows"

LABEL_NAME = re.compile(
    r"(.* )?(labels?|verdict|truth)( (\d+|name|id|code|num|encoded|binary|multi))?|class|target|y|outcome"
    r"|(is )?(attack|malicious|anomaly|anomalous|benign|intrusion|malware)"
    r"( (cat|category|type|name|class|detected))?"
)
LABEL_VALUES = {"benign", "malicious", "attack"}
ID_NAME = re.compile(
    r"((?!.*(event|type|proto|rule|class|status|vlan)).* )?(id|uid|uuid|guid)"
    r"|index( level \d+)?|row|record|unnamed \d+|(flow|session|user|row)id"
)
ADDRESS_NAME = re.compile(
    r"(?!(.* )?(n|num|count|unique|distinct) )(.* )?(ip|ipv4|ipv6|addr|address|mac)( int)?"
    r"|(src|dst|s|d)(ip|addr|mac)"
    r"|(src|source) ?port|sport|id orig p"
)
STAMP_NAME = re.compile(r"(.* )?(timestamp|time stamp|datetime|date|ts)")
TIME_NAME = re.compile(r".*(time|epoch|start|end|seen|created|first|last).*")
ADDRESS_VALUE = (
    r"\d{1,3}(\.\d{1,3}){3}([:/]\d+)?|([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?=.*::|(.*:){7})[0-9a-f:.]+"
)
DATE_VALUE = (
    r"(\w+,? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](0?[1-9]|[1-3]\d)[-/.](19|20)?\d\d\b"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d\d|[a-z]{3,9} +\d\d?,? \d\d|\d\d?:\d\d).*"
)
DURATION_NAME = re.compile(
    r".*\b(dur|duration|elapsed|length|latency|uptime|interval|delay|wait|age|rtt|iat|ttl|timeout"
    r"|(response|session|idle|active|run|cpu|total|flow|connection) ?time)\b.*"
)
HOUR, DAY = 3600, 86400
ENOUGH_ROWS = 50  # for a pattern in a column's values not to be chance


def words(name: str) -> str:
    """`SrcIP` and `src_ip` as `src ip`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_duration(name: str, seconds: np.ndarray) -> bool:
    """Whether a column of values like 00:00:42 holds lengths of time, and not times of day."""
    spelt = words(name)
    if DURATION_NAME.fullmatch(spelt) or seconds.max() >= DAY:
        return True
    return not (TIME_NAME.fullmatch(spelt) or STAMP_NAME.fullmatch(spelt)) and np.median(seconds) < HOUR


def why_not_a_feature(name: str, column: pd.Series, labels: Labels) -> str | None:
    """The reason to leave a column out, judged by its name and its values, or None for a feature."""
    spelt = words(name)
    if LABEL_NAME.fullmatch(spelt) and column.nunique() <= 100:
        return LABEL
    if ADDRESS_NAME.fullmatch(spelt) and column.head(10_000).nunique() > 2:
        return ADDRESS
    if STAMP_NAME.fullmatch(spelt):
        return TIME
    if ID_NAME.fullmatch(spelt):
        return IDENTIFIER
    reason = _by_numbers(spelt, column.to_numpy()) if is_number(column) else _by_texts(column)
    return reason or (NOTE if _is_note(column, labels) else LABEL if _restates(column, labels) else None)


def likely_labels(frame: pd.DataFrame, wanted: str | None) -> list[str]:
    """The columns that could be the label, the most likely first."""
    from difflib import SequenceMatcher

    def likelihood(name: str) -> float:
        values = {value_key(value) for value in frame[name].head(10_000).dropna().unique()[:101]}
        near = SequenceMatcher(None, name_key(name), name_key(wanted or "")).ratio()
        by_values = (
            bool(values & (LABEL_VALUES | {"normal"})) + (len(values) == 2) / 2 + (name == frame.columns[-1])
        )
        few = 2 <= len(values) <= 100
        return 3 * (near > 0.75) + 2 * bool(LABEL_NAME.fullmatch(words(name))) + few * (0.1 + by_values)

    scores = {name: likelihood(name) for name in frame}
    return sorted((name for name in scores if scores[name]), key=lambda name: -scores[name])[:5]


def _by_numbers(spelt: str, values: np.ndarray) -> str | None:
    if TIME_NAME.fullmatch(spelt) and (known := values[~np.isnan(values)]).size:
        low, high = known.min(), known.max()
        since_1970 = any(6e8 * unit < low and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
        if since_1970 or SPREADSHEET_DAYS[0] < low <= high < SPREADSHEET_DAYS[1]:
            return TIME
    counts_rows = (
        len(values) >= ENOUGH_ROWS and values[1] - 1 == values[0] and (values[1:] - 1 == values[:-1]).all()
    )
    return IDENTIFIER if counts_rows else None


def _by_texts(column: pd.Series) -> str | None:
    sample = {str(value).lower() for value in column.head(500).dropna().tolist()}
    for form, reason in ((ADDRESS_VALUE, ADDRESS), (DATE_VALUE, TIME)):
        if sum(bool(re.fullmatch(form, value)) for value in sample) > 0.8 * len(sample):
            return reason
    distinct = column.cat.categories
    if len(column) >= ENOUGH_ROWS and len(distinct) > 0.9 * len(column):
        return IDENTIFIER
    return LABEL if len(distinct) <= 100 and LABEL_VALUES & set(map(value_key, distinct)) else None


def _is_note(column: pd.Series, labels: Labels) -> bool:
    """Whether whoever labelled some rows wrote this too: it sets those rows apart from the unlabelled."""
    known = labels.positions
    if not len(known) or len(column) - len(known) < ENOUGH_ROWS:
        return False
    codes, values = pd.factorize(column.array, use_na_sentinel=False)
    counts = np.bincount(np.delete(codes, known))
    usual, share = counts.argmax(), counts.max() / counts.sum()
    differs = codes[known] != usual
    if share == 1 and differs.any() and (pd.isna(values[usual]) or differs.mean() >= 0.5):
        return True
    # A sign of attacks also differs from the usual value, but not on the benign rows.
    return bool(share >= 0.95 and pd.Series(differs).groupby(labels.codes[known]).mean().min() >= 0.8)


def _restates(column: pd.Series, labels: Labels) -> bool:
    """Whether the column is the label in other words, or has a value for the benign rows and no other."""
    known = labels.positions
    if len(known) < ENOUGH_ROWS:
        return False
    # A sample rules out most columns: in both cases, all rows of one class have one value.
    sample = known[:: len(known) // 1000 + 1]
    codes, _ = pd.factorize(column.array[sample], use_na_sentinel=False)
    own = (
        labels.take(sample).attack == 0 if labels.benign else labels.codes[sample] == labels.codes[sample[0]]
    )
    if len(labels.benign or ()) < 2 and len(np.unique(codes[own])) > 1:
        return False
    codes, values = pd.factorize(column.array[known], use_na_sentinel=False)
    classes = labels.codes[known]
    if 1 < len(values) == len(np.unique(classes)) == len(pd.unique(codes * len(labels.names) + classes)):
        return True
    if labels.benign is None or not 2 <= len(values) <= (len(labels.names) if is_number(column) else 100):
        return False
    benign = labels.attack[known] == 0
    return bool(0 < benign.sum() < len(benign) and np.array_equal(codes == codes[benign.argmax()], benign))
