"""Which attributes an event gives its process."""

import polars as pl

from crosshunt.readers.hostlogs.acts import notable_acts
from crosshunt.readers.hostlogs.events import each_distinct
from crosshunt.readers.hostlogs.names import address_name, command_names, domain_name, port_name

_COMMAND, _NAMES = ["program", "command_line"], ["alone", "with_arguments"]
_WRITES = ["EVENT_WRITE", "EVENT_RENAME", "EVENT_LINK", "EVENT_CREATE_OBJECT"]
_READS = [
    "EVENT_OPEN",
    "EVENT_READ",
    "EVENT_READ_PROCESS",
    "EVENT_MODIFY_PROCESS",
    "EVENT_CREATE_REMOTE_THREAD",
]
# Objects that the operating system gives a special meaning. Acting on one is an event of its own, so that
# clearing a program which writes its log does not clear it when it writes itself into the start-up.
OBJECT_EVENTS = {
    "EVENT_WRITE_PROGRAM": (_WRITES, r"\.(exe|dll|sys|scr|bat|cmd|ps1|vbs|vbe|jse|wsf|hta|so|ko|sh)$"),
    "EVENT_WRITE_AUTOSTART": (
        [*_WRITES, "EVENT_WRITE_REGISTRY"],
        r"\\currentversion\\run(once)?\\|\\start menu\\programs\\startup\\|\\system32\\tasks\\"
        r"|\\services\\[^\\]+\\(imagepath|parameters\\servicedll)$|\\winlogon\\(shell|userinit)$"
        r"|^/etc/(cron|rc\.|init\.d/|systemd/system/|profile|ld\.so\.preload)|^/var/spool/cron/"
        r"|/\.(bashrc|bash_profile|zshrc|profile|ssh/authorized_keys)$",
    ),
    "EVENT_ACCESS_CREDENTIALS": (
        _READS + _WRITES,
        r"\\lsass\.exe$|\\ntds\.dit$|\\config\\(sam|security)$|^/etc/(g?shadow|master\.passwd)$|/\.ssh/id_[^.]*$",
    ),
}
# Kinds of event that count only as notable acts. A process is the same behaviour whether or not the channels
# that report them were collected, as long as it did nothing notable there.
ACTS_ALONE = [
    *(
        "EVENT_INSTALL_SERVICE",
        "EVENT_SCHEDULE_TASK",
        "EVENT_RUN_SCRIPT",
        "EVENT_LOGON",
        "EVENT_LOGON_FAILED",
    ),
    *("EVENT_REPLICATE_DIRECTORY", "EVENT_CHANGE_ACCOUNT", "EVENT_CLEAR_LOG", "EVENT_DETECT_MALWARE"),
    *("EVENT_LOAD_DRIVER", "EVENT_SUBSCRIBE_WMI"),
]


def attributes_of(events: pl.DataFrame) -> pl.DataFrame:
    """`key`, `view` and `name` in all views but those of programs, and an act's `object` and `detail`."""
    kinds = events.select("key", name="event").unique().filter(~pl.col("name").is_in(ACTS_ALONE))
    found = [_view("event", kinds)]
    objects = events.select("key", "event", "object").drop_nulls()
    for name, (ways, pattern) in OBJECT_EVENTS.items():
        acted = objects.filter(pl.col("event").is_in(ways)).filter(
            pl.col("object").str.contains(f"(?i){pattern}")
        )
        found.append(_view("event", acted.select("key", name=pl.lit(name)).unique()))
    for column, named in (("remote_address", address_name), ("port", port_name), ("domain", domain_name)):
        ends = events.filter(~pl.col("event").is_in(ACTS_ALONE)).select("key", column).drop_nulls().unique()
        found.append(_view("netflow", ends.select("key", name=each_distinct(ends[column], named))))
    return pl.concat([*found, notable_acts(events).with_columns(view=pl.lit("act"))], how="diagonal")


class Programs:
    """Names each distinct command once. Texts, in and out, are of the one categorical type."""

    def __init__(self, texts: pl.Categorical) -> None:
        self._texts = texts
        self._known = pl.DataFrame(schema={"command": pl.UInt64, **dict.fromkeys(_NAMES, texts)})

    def named(self, view: str, commands: pl.DataFrame) -> pl.DataFrame:
        """The attributes in `view` of each `key`, from its `program` and `command_line`."""
        program, line = ((pl.col(name).to_physical().cast(pl.UInt64) + 1).fill_null(0) for name in _COMMAND)
        commands = commands.with_columns(command=program * (1 << 32) + line)
        named = commands.join(self._known, on="command", how="left", coalesce=False)
        is_new = pl.col("command_right").is_null()
        if len(unnamed := named.filter(is_new).select(commands.columns)):
            new = unnamed.unique("command")
            new = command_names(new.select(_COMMAND)).cast(self._texts).with_columns(new["command"])
            self._known = pl.concat([self._known, new.select(self._known.columns)])
            named = pl.concat([named.filter(~is_new), unnamed.join(new, on="command")], how="diagonal")
        pairs = pl.concat(named.select("key", name=name).drop_nulls() for name in _NAMES)
        return pairs.with_columns(view=pl.lit(view, self._texts))


def _view(view: str, named: pl.DataFrame) -> pl.DataFrame:
    return named.drop_nulls("name").select("key", view=pl.lit(view), name="name")
