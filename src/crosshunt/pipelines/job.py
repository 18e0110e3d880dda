"""A job: stages joined under one name, with the parameters that it takes."""

from dataclasses import dataclass
from functools import cached_property

from kedro.pipeline import Pipeline

from crosshunt.pipelines.parameters import Common


@dataclass(frozen=True)
class Job:
    """Its nodes and datasets are named `NAME.x`. The free output `headline` is printed when it ends."""

    name: str
    parameters: type[Common]
    stages: list[Pipeline]
    listed: tuple[str, ...] = ()
    """The datasets whose paths follow the headline, where that is not every result."""

    def pipeline(self) -> Pipeline:
        """The stages as one pipeline. Parameters keep their plain names."""
        return self._pipeline

    @cached_property
    def _pipeline(self) -> Pipeline:
        joined = Pipeline(self.stages)
        parameters = {name for name in joined.inputs() if name.startswith("params:")}
        return Pipeline(joined, namespace=self.name, parameters=parameters)
