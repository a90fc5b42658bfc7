import numpy as np

from hke_jax import label_accuracy
from hke_jax.cli.main import main
from hke_jax.experiments.pairing_trials import recurring_labels
from tests.scripted import tree_of
from tests.studies import use_strategy


def test_the_program_slips_on_the_hardest_fifth_and_regroups_a_tenth():
    rng, classes = np.random.default_rng(0), np.arange(1000) % 20
    strength = np.where(np.arange(1000) < 200, 0, 1)[:, None]
    features = np.eye(20)[classes] * strength + rng.normal(0, 0.05, (1000, 20))
    labels = np.array(recurring_labels(features, classes, rng, hardest=True))
    is_wrong = labels != classes.astype(str)
    assert is_wrong[:200].mean() > 0.95 and len(set(classes[200:][is_wrong[200:]])) == 2
    assert len(set(labels)) == 20 and abs(label_accuracy(labels, classes) - 75) < 2


def test_the_quick_form_sets_the_pair_beside_each_alone(tmp_path, monkeypatch, capsys):
    use_strategy(monkeypatch, lambda evidence: tree_of(evidence.items.size))
    main(["reproduce", "pairing", "--quick", f"--workdir={tmp_path}"])
    [row] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| generated")]
    program, person, both, added = map(float, row.strip("| ").split(" | ")[3:])
    assert person < program <= 80 and abs(both - program - added) < 0.11
