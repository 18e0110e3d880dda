import numpy as np
import polars as pl

from crosshunt.detectors.ranker.feedback import Feedback
from crosshunt.readers.hostlogs import read_host_logs
from crosshunt.simulate.hostlogs import write_sysmon


def test_verdicts_given_one_by_one_or_taken_back_give_the_scores_of_all_at_once(tmp_path):
    write_sysmon(tmp_path / "sysmon.json", 200, hosts=2, attack=True)
    target, random = read_host_logs(tmp_path), np.random.default_rng(0)
    evidence = pl.DataFrame({"rarity": random.random(len(target))})
    given = [(one, at % 2 == 0) for at, one in enumerate(target.behaviour_ids.head(24))]
    feedback = Feedback(target)
    for count in (1, 2, 6, 20, 24, 21):
        verdicts = dict(given[:count])
        at_once = Feedback(target).applied(evidence, verdicts)["score"]
        np.testing.assert_allclose(feedback.applied(evidence, verdicts)["score"], at_once, atol=1e-3)
