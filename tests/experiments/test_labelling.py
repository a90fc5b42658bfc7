import json

import numpy as np

from hke_jax import Tree
from hke_jax.cli.main import main
from hke_jax.experiments.many_concepts_data import generated_collection
from tests.studies import use_strategy


def test_a_strategy_that_knows_the_leaves_scores_full_marks_and_the_trials_resume(
    tmp_path, monkeypatch, capsys
):
    leaves = np.unique(generated_collection(0).sample.classes, return_inverse=True)[1]
    use_strategy(monkeypatch, lambda evidence: Tree.of([-1] + [0] * 12, leaves + 1))
    command = ["reproduce", "labelling", "--quick", f"--workdir={tmp_path}"]
    main(command)
    audit, known, new = (json.loads(path.read_text()) for path in sorted(tmp_path.glob("quick/trials/*")))
    assert (known["exact"], known["contradicted"], audit["truth"], audit["value"]) == (100, 0, 100, 100)
    assert new["right"] == 100 and new["out_of_scope"] > 50
    assert "holds the truth in 1 of 1 seeds" in (first := capsys.readouterr().out)
    monkeypatch.setattr("hke_jax.experiments.labelling.run_labelling", None)
    main(command)
    assert capsys.readouterr().out == first
