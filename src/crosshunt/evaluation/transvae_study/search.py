"""Bayesian search for settings, with Optuna, that goes on where it was stopped."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from crosshunt.errors import require

ROUND = (
    4  # trials that are proposed at once, so that a GPU trains them side by side; the first round is random
)

Choice = dict[str, Any]


def search(
    ranges: Mapping[str, Sequence[Any]],
    allowed: Callable[[Choice], bool],
    measure: Callable[[list[Choice]], Sequence[float]],
    trials: int,
    seed: int,
    journal: Path,
) -> list[tuple[Choice, float]]:
    """The first `trials` choices with their measures, which the search tries to raise.

    A choice that is not `allowed` is passed over, and costs no trial. Trials in `journal` are not run again.
    """
    optuna = require("optuna", "studies")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # The default lock is a symbolic link, which Windows lets only administrators make.
    lock = optuna.storages.journal.JournalFileOpenLock(str(journal))
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(journal), lock))
    study = optuna.create_study(
        storage=storage, study_name="search", direction="maximize", load_if_exists=True
    )
    space = {name: optuna.distributions.CategoricalDistribution(values) for name, values in ranges.items()}

    while len(done := [(trial.params, trial.value) for trial in study.trials]) < trials:
        # Proposals come from a copy, so that the journal holds finished trials alone.
        sampler = optuna.samplers.TPESampler(n_startup_trials=ROUND, seed=seed + len(done))
        draft = optuna.create_study(direction="maximize", sampler=sampler)
        draft.add_trials(study.trials)
        choices: list[Choice] = []
        while len(choices) < min(ROUND, trials - len(done)):
            choice = draft.ask(space).params
            if allowed(choice):
                choices.append(choice)
        for choice, value in zip(choices, measure(choices), strict=True):
            study.add_trial(optuna.trial.create_trial(params=choice, distributions=space, value=value))
    return done[:trials]
