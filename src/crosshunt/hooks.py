"""What every run does around its nodes: check the parameters, show progress, record, and clear up."""

import logging
import sys
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from crosshunt.datasets.catalog import Held
from crosshunt.datasets.housekeeping import Running
from crosshunt.datasets.versioned import Versioned
from crosshunt.errors import UserError
from crosshunt.pipeline_registry import JOBS
from crosshunt.pipelines.parameters import Common, check_names, check_values
from crosshunt.pipelines.provenance import describe_run, hash_inputs, release_inputs
from crosshunt.readers.text.disk import DATA_DIR_MARK

logger = logging.getLogger(__name__)


class RunHooks:
    """The project's hooks."""

    _configured: dict[str, Any]
    _jobs: dict[str, tuple[Common, Future[dict[str, Any]]]]
    _running: list[tuple[Running, int | None]]

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        self._configured = context.config_loader["parameters"]

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        """Put checked, typed parameters in place of the raw ones."""
        jobs = [JOBS[name] for name in sorted({str(node.namespace).split(".")[0] for node in pipeline.nodes})]
        taken = {name for job in jobs for name in job.parameters.model_fields}
        known = {name for job in JOBS.values() for name in job.parameters.model_fields}
        check_names(run_params["runtime_params"], taken, "+".join(job.name for job in jobs), known)
        check_names(dict.fromkeys(self._configured, True), known, "", ())

        release_inputs()
        self._jobs, self._running, read = {}, [], _paths_read(pipeline)
        for job in jobs:
            parameters = check_values(job.parameters, self._configured)
            _check_machine(parameters)
            if not (getattr(parameters, "source", None) or getattr(parameters, "target", None)):
                logger.warning("No path was given, so %s runs on simulated data.", job.name)
            for name, value in parameters:
                catalog[f"params:{name}"] = Held(value)
            self._jobs[job.name] = parameters, hash_inputs(parameters, read)
            self._running.append((Running(parameters.data_dir, job.name), parameters.keep_runs))

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        logger.info("%s", node.name.rpartition(".")[2].replace("_", " ").capitalize())

    @hook_impl
    def after_pipeline_run(
        self, run_result: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        """Save the record of the run, then print its headline and where its results are."""
        for job, (parameters, hashes) in self._jobs.items():
            left_out = [node.name for node in (JOBS[job].pipeline() - pipeline).nodes]
            catalog.save(f"{job}.run", describe_run(job, parameters, hashes.result(), left_out))
            if f"{job}.headline" in run_result:
                if not (headline := run_result[f"{job}.headline"].load()):
                    continue
                print("\n" * logger.isEnabledFor(logging.INFO) + headline)
            outputs = [name for name in pipeline.all_outputs() if name.startswith(f"{job}.")]
            listed = [f"{job}.{name}" for name in JOBS[job].listed] or [*outputs, f"{job}.run"]
            datasets = [catalog[name] for name in listed]
            for path in sorted(dataset.own_path for dataset in datasets if isinstance(dataset, Versioned)):
                if path.exists() and path.parts[-5] in {"06_models", "08_reporting"}:
                    print(f"  {path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}")
        self._end()

    @hook_impl
    def on_pipeline_error(self) -> None:
        self._end()

    def _end(self) -> None:
        release_inputs()
        if spark := sys.modules.get("crosshunt.partitions.spark"):
            spark.stop_spark()
        while self._running:
            running, keep_runs = self._running.pop()
            running.end(keep_runs)


def _paths_read(pipeline: Pipeline) -> set[str]:
    """The parameters that these nodes take. A run that resumes after the reading takes no input path."""
    return {name.removeprefix("params:") for name in pipeline.inputs()}


def _check_machine(parameters: Common) -> None:
    """Fail now, rather than after the inputs have been read."""
    try:
        parameters.data_dir.mkdir(parents=True, exist_ok=True)
        (parameters.data_dir / DATA_DIR_MARK).touch()
    except OSError as error:
        raise UserError(f"data_dir={parameters.data_dir}: cannot write there ({error.strerror}).") from error
    if parameters.device == "cuda":
        from crosshunt.networks.devices import pick_device

        pick_device("cuda")
