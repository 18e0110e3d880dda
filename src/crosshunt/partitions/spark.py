"""The runner whose tasks are Spark's."""

from __future__ import annotations

import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from crosshunt.errors import UserError, require
from crosshunt.partitions.runner import Item, Result, Runner

TASKS_A_CORE = 4  # that are handed out at a time, of items that are made as they are needed
_LOOPBACK = "127.0.0.1"
_NO_CONNECT = (
    "Spark Connect is not supported, since it has no RDDs. Give a cluster's own address, as in "
    "spark_master=spark://HOST:7077, and unset SPARK_REMOTE and spark.remote."
)
_started: list[Any] = []


class SparkRunner(Runner):
    """Executors need this crosshunt, and must see the logs and `scratch` at the driver's paths."""

    is_local = False

    def __init__(self, context: Any, folder: Path | None = None) -> None:
        super().__init__(folder)
        self.context = context

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        at_once = len(items) if isinstance(items, Sized) else TASKS_A_CORE * self.context.defaultParallelism
        waiting, shared = iter(items), self.context.broadcast(pickle.dumps(work))
        try:
            while tasks := [pickle.dumps(item) for item in islice(waiting, at_once)]:
                results = self.context.parallelize(tasks, len(tasks)).map(partial(_run, shared))
                for failed, result in _collected(results):
                    if failed:
                        raise result
                    yield result
        finally:
            shared.destroy()

    @cached_property
    def scratch(self) -> Path:
        scratch = super().scratch
        if not all(self.map(Path.is_dir, [scratch] * self.context.defaultParallelism)):
            raise UserError(
                f"data_dir={scratch.parent}: Spark's workers do not see this folder, through which they "
                "exchange partitions. Mount it at the same path on the driver and every worker."
            )
        return scratch


def _run(work: Any, item: bytes) -> tuple[bool, Any]:
    """Whether it failed, and the error or the result. Spark would retry a mistake, and then bury it."""
    try:
        function, argument = pickle.loads(work.value), pickle.loads(item)  # which opens its files again
    except (UserError, OSError) as error:
        cause = f"{str(error).rstrip('.')}, on an executor. Every worker needs the logs at this path."
        return True, UserError(cause)
    try:
        return False, function(argument)
    except (UserError, OSError) as error:
        return True, error


def _collected(results: Any) -> list[tuple[bool, Any]]:
    try:
        return results.collect()
    except Exception as error:  # the Java side's errors have no common class
        causes = r"No module named '[^']+'|Cannot run program \"[^\"]+\"|PYTHON_VERSION_MISMATCH"
        if cause := re.search(causes, str(error)):
            raise UserError(
                f"Spark's workers cannot run crosshunt ({cause[0]}). Install the same Python and crosshunt "
                "on each, and name that Python in PYSPARK_PYTHON."
            ) from error
        if "All masters are unresponsive" in str(error) or "stopped SparkContext" in str(error):
            raise UserError("Spark's master does not answer. Check spark_master.") from error
        raise


def spark_context(master: str | None = None) -> Any:
    """The running context, or else a new one, which lasts until `stop_spark` or the end of the program.

    With no `master`, Spark's own settings name it, and failing those it is local. A local one listens on the
    loopback alone.
    """
    pyspark = require("pyspark", "spark")
    defaults = _defaults()
    asked_for_connect = os.environ.keys() & {"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"}
    if (master or "").startswith("sc://") or (not master and "spark.remote" in defaults) or asked_for_connect:
        raise UserError(_NO_CONNECT)
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise UserError(
            "engine=spark needs Java 17 or later. On Debian, run: apt install default-jre-headless"
        )
    if running := pyspark.SparkContext._active_spark_context:
        return running
    settings = {"spark.app.name": "crosshunt", "spark.ui.showConsoleProgress": "false"}
    settings["spark.log.level"] = "ERROR"
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ or "--master" in os.environ.get(
        "PYSPARK_SUBMIT_ARGS", ""
    )
    if not (master or submitted):
        master = defaults.get("spark.master") or os.environ.get("MASTER") or "local[*]"
    if master and master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
        settings |= dict.fromkeys(("spark.driver.bindAddress", "spark.driver.host"), _LOOPBACK)
        settings["spark.ui.enabled"] = "false"
    settings = {name: value for name, value in settings.items() if name not in defaults}
    os.environ.setdefault("PYSPARK_PYTHON", defaults.get("spark.pyspark.python", sys.executable))
    configuration = pyspark.SparkConf().setAll(list(settings.items()))
    try:
        _started.append(
            pyspark.SparkContext(conf=configuration.setMaster(master) if master else configuration)
        )
    except Exception as error:
        cause = next((line for line in str(error).splitlines() if "Exception:" in line), str(error)[:200])
        raise UserError(
            f"spark_master={master}: Spark did not start ({cause.strip(': .')}). Check that address and Java."
        ) from error
    return _started[-1]


def stop_spark() -> None:
    """Give back the executors of a context that `spark_context` started. The user's own is left running."""
    while _started:
        _started.pop().stop()


def _defaults() -> dict[str, str]:
    """`spark-defaults.conf`. The JVM reads it too, but by then it has chosen the address it listens on."""
    home = require("pyspark.find_spark_home", "spark")._find_spark_home()
    path = Path(os.environ.get("SPARK_CONF_DIR") or Path(home, "conf"), "spark-defaults.conf")
    text = path.read_text(encoding="utf-8") if path.is_file() else ""
    return dict(re.findall(r"(?m)^[ \t]*(spark\.[\w.]+)[ \t=:]+(.*\S)", text))
