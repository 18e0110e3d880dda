"""Ways to stay in touch with a command server and to send it data, over the columns of channels."""

import polars as pl
from polars import col

from crosshunt.detectors.flows.evidence.scale import chance, factor, mostly, past, ramp
from crosshunt.detectors.flows.evidence.signs import is_shared, oddness, suspicion

# The size at which a pattern is half clear.
RETRIES, CALLS, EXACT_CALLS, UNEVEN_CALLS, SESSION_SECONDS = 6, 7, 5, 20, 120
UPLOAD_BYTES, UPLOAD_OVER_USUAL = 1e6, 100

# Where a share starts to count, and where it counts in full.
MOSTLY_OUT = 0.6, 0.9
EVEN_PAUSES = 0.2, 0.45  # of a short pause to a long one, and below of a small call to a large one
EVEN_SIZES = 0.4, 0.9
HABIT = 0.05, 0.3  # of how clear a rhythm is

MANY_CALLS, MANY_CALLS_GAIN = 100, 0.3
PERSISTENT, ODD = 0.75, 3  # how clear uneven calls can be, and from which `oddness`
PARALLEL = 6  # connections that a browser opens at once
USUAL_CHANNELS = 6  # with fewer, nothing is usual for a host

# The odds that a clear pattern is hostile when no sign speaks either way.
RETRY_ODDS, BEACON_ODDS, USUAL_CALLS = 1.0, 1.3, 30  # at so many calls
SESSION_ODDS = 0.6  # at one hour
UPLOAD_ODDS, UPLOAD_SIZE = 1.0, 5e7  # at so many bytes
GROWTH, CALLS_GROWTH = 0.25, 0.35  # the odds grow with these powers of hours or failures, and of calls
# And they fall with these powers of how many beacons, or sessions, the host has.
CROWDING, SESSION_CROWDING, MOST_HABITS = 0.5, 0.75, 10

# What multiplies the odds of one kind, and when. `signs` has what multiplies those of all.
OVER_UDP, SESSION_OVER_UDP, UNEVEN_SIZES = 0.3, 0.2, 0.3
FAILING = 0.5  # a beacon that fails is better told as retries
BULK, BULK_BYTES = 0.3, 200_000  # a call that fetches so much is a stream or a download
RAPID, RAPID_SECONDS, CLOCKWORK = 3.0, 10, 0.8  # so short and even a pause serves an operator who waits
# Ordinary programs poll on the dot, or raggedly. Between these evennesses, slow pauses are drawn at random.
JITTERED, JITTER, JITTER_SECONDS = 2.5, (0.52, 0.92), 30
SENDING, SENT_BYTES, SENT_OVER_RECEIVED = 2.5, 500_000, 10  # such a session serves the other end


def described(channels: pl.DataFrame) -> pl.DataFrame:
    """The channels, with the columns that `kinds` reads more than once."""
    same_sizes = ramp(col("even_sizes"), EVEN_SIZES).fill_null(0.5)
    return (
        channels.with_columns(
            suspicion=suspicion(),
            oddness=oddness(),
            own_habit=col("outbound") & ~col("housekeeping") & ~is_shared(),
            failing=mostly("failed", "openings"),
            same_sizes=same_sizes,
            alike=UNEVEN_SIZES + (1 - UNEVEN_SIZES) * same_sizes,
        )
        .with_columns(regular=_regular())
        .with_columns(habit=ramp(col("regular") * col("alike"), HABIT))
    )


def kinds() -> dict[str, pl.Expr]:
    """Each kind's strength, for channels that are `described`."""
    failing = col("failing")
    retry = RETRY_ODDS * (col("failed") / USUAL_CALLS) ** GROWTH * factor(~col("tcp"), OVER_UDP)
    return {
        "retries": past(col("failed"), RETRIES) * failing * chance(retry * col("suspicion")),
        "beaconing": _beaconing() * (1 - (1 - FAILING) * col("tcp") * failing),
        "unusual volume": _upload() * (1 - failing),
        "long session": _long_session(),
    }


def _if_ordinary(excuse: pl.Expr) -> pl.Expr:
    """What is typical of ordinary programs excuses a channel only as far as it looks like one of theirs."""
    return excuse ** (1 / col("oddness"))


def _one_of_many(habits: pl.Expr, power: float) -> pl.Expr:
    """A desktop has a dozen programs that poll or stay connected, and few of a dozen can be implants."""
    return habits.fill_null(1).clip(1, MOST_HABITS) ** -power


def _beacons_at_once() -> pl.Expr:
    """Each counts for as long as it lasts, so servers that one implant calls in turn count as one."""
    weight, seconds = (
        col("habit") * col("own_habit"),
        pl.max_horizontal(col("calls") * col("pause"), "session"),
    )
    start = pl.when(weight > 0).then(col("first_seen").dt.epoch("s"))
    span = (start + seconds).max().over("host") - start.min().over("host")
    return (weight * seconds).sum().over("host") / span.clip(1)


def _regular() -> pl.Expr:
    """How clear the rhythm is."""
    calls, evenness = col("calls"), col("even_pauses")
    enough = pl.when(evenness >= JITTER[1], col("same_sizes") == 1).then(EXACT_CALLS).otherwise(CALLS)
    # Calls at random have an evenness of 0.14. The more calls there are, the less above that is telling.
    even = ramp(evenness * (1 + MANY_CALLS_GAIN * past(calls, MANY_CALLS)), EVEN_PAUSES)
    # An operator's commands upset the rhythm, so many calls to an odd peer count even without one.
    persistent = PERSISTENT * past(calls, UNEVEN_CALLS) * (col("oddness") >= ODD)
    return pl.max_horizontal(past(calls, enough) * even, persistent)


def _beaconing() -> pl.Expr:
    """Calls at even pauses. An implant with no orders sends the same each time, and telemetry does not."""
    calls, pause, evenness, same_sizes = map(col, ("calls", "pause", "even_pauses", "same_sizes"))
    # A burst of connections is one call, but counts for more if they are all alike.
    repeats = calls * (col("openings") / calls / PARALLEL).clip(1) ** same_sizes
    crowd = _one_of_many(_beacons_at_once(), CROWDING)
    odds = (
        BEACON_ODDS
        * (repeats / USUAL_CALLS) ** CALLS_GROWTH
        * _if_ordinary(col("alike") * crowd)
        * factor(col("bytes_in") > BULK_BYTES * calls, BULK)
        * factor((pause <= RAPID_SECONDS) & (evenness >= CLOCKWORK), RAPID)
        * factor((pause >= JITTER_SECONDS) & evenness.is_between(*JITTER), JITTERED) ** same_sizes
    )
    return col("regular") * chance(odds * col("suspicion"))


def _long_session() -> pl.Expr:
    hours, sent = col("session") / 3600, col("bytes_out")
    sessions = (col("own_habit") & (hours >= 1)).sum().over("host")
    odds = (
        SESSION_ODDS
        * hours**GROWTH
        * factor(~col("tcp"), SESSION_OVER_UDP)
        * factor((sent >= SENT_BYTES) & (sent >= SENT_OVER_RECEIVED * col("bytes_in")), SENDING)
        * _if_ordinary(_one_of_many(sessions, SESSION_CROWDING))
    )
    return col("outbound") * past(col("session"), SESSION_SECONDS) * chance(odds * col("suspicion"))


def _upload() -> pl.Expr:
    """Far more out than in, and far more than the host sends to its other peers."""
    sent, usual = col("bytes_out"), col("usual_bytes") * (col("host_channels") >= USUAL_CHANNELS)
    large = past(sent, pl.max_horizontal(UPLOAD_BYTES, UPLOAD_OVER_USUAL * usual))
    mostly_out = ramp(sent / (sent + col("bytes_in")), MOSTLY_OUT)
    odds = UPLOAD_ODDS * (sent / UPLOAD_SIZE).sqrt() * col("suspicion")
    return col("outbound") * large * mostly_out * chance(odds)
