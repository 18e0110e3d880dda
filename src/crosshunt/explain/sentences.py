"""A behaviour in plain words."""

import re
from collections.abc import Collection, Mapping, Sequence

from crosshunt.readers.hostlogs.acts import known_acts

Names = Mapping[str, Sequence[str]]
"""A behaviour's attribute names by view, rarest first."""

EVENT_WORDS = {
    "ACCEPT": "accepted a connection",
    "ACCESS_CREDENTIALS": "touched a store of credentials",
    "ADD_OBJECT_ATTRIBUTE": "changed a file's attributes",
    "AUTHENTICATE": "checked a password or key",
    "BIND": "opened a port",
    "BOOT": "booted the machine",
    "CHANGE_PRINCIPAL": "changed its user",
    "CHECK_FILE_ATTRIBUTES": "looked at a file's attributes",
    "CLONE": "started a process or thread",
    "CLOSE": "closed a file",
    "CONNECT": "opened a connection",
    "CREATE_OBJECT": "created a file or socket",
    "CREATE_PIPE": "created a named pipe",
    "CREATE_REMOTE_THREAD": "started a thread in another process",
    "CREATE_THREAD": "started a thread",
    "DNS_QUERY": "looked up a name",
    "DUP": "copied a file descriptor",
    "EXECUTE": "executed a program",
    "EXIT": "exited",
    "FCNTL": "controlled a file descriptor",
    "FORK": "started another process",
    "LINK": "made a link",
    "LOADLIBRARY": "loaded a library",
    "LOAD_KERNEL_MODULE": "loaded a kernel module",
    "LOGIN": "opened a session",
    "LOGOUT": "closed a session",
    "LSEEK": "moved within a file",
    "MMAP": "mapped memory",
    "MODIFY_ACCOUNT": "changed an account",
    "MODIFY_FILE_ATTRIBUTES": "changed a file's attributes",
    "MODIFY_PROCESS": "took the right to change a process",
    "MOUNT": "mounted a file system",
    "MPROTECT": "changed memory's protection",
    "OPEN": "opened a file",
    "OPEN_PIPE": "joined a named pipe",
    "OPEN_PROCESS": "asked about another process",
    "OPEN_REGISTRY": "opened a registry key",
    "OTHER": "made other system calls",
    "READ": "read data",
    "READ_DEVICE": "read a disk directly",
    "READ_PROCESS": "opened another process's memory",
    "RECVFROM": "received data",
    "RECVMSG": "received data",
    "RENAME": "renamed a file",
    "SENDMSG": "sent data",
    "SENDTO": "sent data",
    "SHM": "shared memory",
    "SIGNAL": "sent a signal",
    "STARTSERVICE": "started a service",
    "TAMPER": "had its code replaced",
    "TRUNCATE": "truncated a file",
    "UMOUNT": "unmounted a file system",
    "UNLINK": "deleted a file",
    "UNLINK_REGISTRY": "deleted from the registry",
    "UPDATE": "updated a file",
    "WRITE": "wrote to a file",
    "WRITE_AUTOSTART": "wrote to an autostart location",
    "WRITE_CLIPBOARD": "wrote to the clipboard",
    "WRITE_PROGRAM": "wrote a program or script",
    "WRITE_REGISTRY": "wrote to the registry",
    "WRITE_STREAM": "wrote to a file's hidden stream",
}
_ROUTINE = {"EVENT_EXECUTE", "EVENT_EXIT", "EVENT_CLOSE", "EVENT_OTHER"}
_ROUTINE_IN_LOGS = {"EVENT_LOADLIBRARY", "EVENT_OPEN_REGISTRY", "EVENT_OPEN_PROCESS"}
_TOLD_BY_ACTS = {"EVENT_WRITE_PROGRAM", "EVENT_WRITE_AUTOSTART", "EVENT_ACCESS_CREDENTIALS"}
# Where a sentence has little room, these go before the other events, which stand rarest first.
_TELLING = ("EVENT_TAMPER", "EVENT_READ_DEVICE", "EVENT_LOAD_KERNEL_MODULE")
_DETAIL_SHOWN = 100
_UP_TO_EXE = re.compile(r"(?:[a-z]:)?\\(?:(?! [-/\\]|\.exe).){0,300}\.exe\b", re.IGNORECASE)
LISTED = 4


def sentence(
    names: Names, notable: Sequence[str] | None = None, usual: Collection[str] = (), actor: str = "A process"
) -> str:
    """Who did what, with the most telling acts first.

    `notable` are its notable acts in words, or None where the logs name no objects. `usual` are the
    events that every run of its program has.
    """
    program, parent = (_program(names.get(view, [])) for view in ("exec", "parent"))
    events = sorted(names.get("event", []), key=lambda event: event not in _TELLING)
    silent = {*_ROUTINE, *usual}
    if notable is not None:
        silent |= _ROUTINE_IN_LOGS | _TOLD_BY_ACTS
        silent |= {event for name in names.get("act", []) for event in act_events(name)}
    acts = [*(notable or []), *(event_words(event) for event in events if event not in silent)]
    if not acts and not program:
        acts = [event_words(event) for event in events]
    said = program or actor
    if acts:
        said += f", started by {parent}," if parent else ""
        said += f" {_listed(list(dict.fromkeys(acts)), 'did {} other things')}."
    else:
        said += f" was started by {parent}." if parent else " ran."
    if ends := [attribute_words("netflow", name) for name in names.get("netflow", []) if name]:
        said += f" It talked with {_listed(ends, '{} others')}."
    return said


def attribute_words(view: str, name: str) -> str:
    """One attribute, as it reads inside a sentence."""
    match view:
        case "event":
            return event_words(name)
        case "netflow":
            return (
                f"port {name}" if name.isdecimal() else "a dynamic port" if name == "dynamic port" else name
            )
    return shortened(" ".join(split_command(name)[1:]).strip(), 120) or "no name"


def act_words(name: str, acted_on: str | None, detail: str | None) -> str:
    """A notable act, with the object and the detail as the log has them."""
    acted_on = acted_on or "(unnamed)"
    parts = re.split(r"(?=[\\/])", acted_on)
    return known_acts()[name.partition(" ")[0]].says.format(
        object=shortened(acted_on, _DETAIL_SHOWN),
        file=shortened(parts[-1].lstrip("\\/"), _DETAIL_SHOWN),
        tail=shortened("..." + "".join(parts[-2:]) if len(parts) > 3 else acted_on, _DETAIL_SHOWN),
        detail=shortened(" ".join((detail or "(not logged)").split()), _DETAIL_SHOWN),
    )


def act_events(name: str) -> Sequence[str]:
    """The kinds of event that a notable act tells more about."""
    return known_acts()[name.partition(" ")[0]].events


def event_words(event: str) -> str:
    """What a process with this event did."""
    key = event.upper().removeprefix("EVENT_")
    return EVENT_WORDS.get(key) or f"had the event '{shortened(key.replace('_', ' ').lower(), 40)}'"


def split_command(name: str) -> tuple[str, str, str]:
    """The path, file name and arguments in a name of the exec or parent view."""
    name = name.replace('"', "").strip()
    path = found[0] if (found := _UP_TO_EXE.match(name)) else name.partition(" ")[0]
    return path, re.split(r"[\\/]", path)[-1], name[len(path) :].strip()


def shortened(text: str, length: int) -> str:
    """At most `length` characters."""
    return text if len(text) <= length else text[: length - 1] + "…"


def _program(names: Sequence[str]) -> str:
    return shortened(split_command(names[0])[1], 80) if names else ""


def _listed(items: Sequence[str], rest: str) -> str:
    if len(items) > LISTED + 1:
        items = [*items[:LISTED], rest.format(f"{len(items) - LISTED:,}")]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
