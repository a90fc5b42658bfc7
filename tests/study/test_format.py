"""Studies that earlier releases wrote. When this fails, mend the reader: users have such files too."""

import shutil
from pathlib import Path

import numpy as np

from hke_jax import Study
from hke_jax.storage.items import read_array


def test_a_study_of_format_1_opens_whole_and_goes_on(tmp_path):
    """It has generated features in two groups of six, and simulated answers."""
    shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path / "study.sqlite")
    with Study.open(tmp_path) as study:
        assert (study.seed, study.config.strategy, study.config.dimension) == (7, "paper", 4)
        assert study.item_names == [str(item) for item in range(12)]
        np.testing.assert_allclose(read_array(study.database, "features")[[1, 11]], [[10.01, 0], [0.11, 10]])
        assert study.answers("first").tolist() == [[0, 1, 6], [7, 8, 2], [3, 4, 9]]
        assert study.answers("second").tolist() == [[10, 11, 5]]
        assert study.answers("second", kind="anchored").tolist() == [[5, 0, 10], [11, 6, 1]]
        # The first group was named, and item 11 moved into it.
        assert study.labels() == [("Ø 猫",)] * 6 + [()] * 5 + [("Ø 猫",)]
        unanswered = study.ask(2, "first")
        assert unanswered.tolist() == [[8, 7, 3], [9, 2, 3]]
        study.tell(unanswered, [0, 0], "first", source="simulated")
        assert len(study.answers()) == 6
