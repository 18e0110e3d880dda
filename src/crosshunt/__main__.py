"""The `crosshunt` command, which works from any folder."""

import os
import signal
import sys

from crosshunt import CONF


def main() -> None:
    """Run the command that the arguments name."""
    signal.signal(signal.SIGINT, _interrupt)
    # Kedro reads both when it is first imported.
    os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))
    from crosshunt.commands import commands

    commands(prog_name="crosshunt")


def _interrupt(*_: object) -> None:
    """Stop without a traceback. A library that is being imported may turn the interrupt into any error."""
    sys.excepthook = lambda *_: None
    sys.unraisablehook = lambda _: None
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
