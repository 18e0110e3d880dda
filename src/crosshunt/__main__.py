"""The `crosshunt` command: `kedro run` for this project, from any folder."""

import os

from crosshunt import CONF


def main() -> None:
    """Run a job."""
    # Kedro reads both when it is first imported.
    os.environ["KEDRO_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))
    from kedro.framework.project import configure_project

    from crosshunt.cli import run

    configure_project("crosshunt")
    run(prog_name="crosshunt")


if __name__ == "__main__":
    main()
