import numpy as np
import pytest

from hke_jax import VirtualParticipant
from hke_jax.cli.main import main
from hke_jax.experiments import tables
from hke_jax.experiments.tasks import load_task


@pytest.fixture(autouse=True)
def no_compilation_cache(monkeypatch):
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)


def test_the_quick_form_puts_the_three_strategies_side_by_side(tmp_path, capsys):
    main(["reproduce", "few_answers", "--quick", "--only=cifar10,featureless", f"--workdir={tmp_path}"])
    text = (tmp_path / "quick" / "tables.md").read_text("utf-8")
    assert text in capsys.readouterr().out
    for task in ("cifar10_p1", "featureless"):
        assert all(f"| {task} | {strategy} | 1 | " in text for strategy in ("default", "paper", "random"))
    assert (tmp_path / "quick" / "cifar10.png").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name one experiment"),
        (["yin", "--only=tabel1"], "no part 'tabel1'"),
        (["kumari", "--data=absent"], "no folder absent"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", *arguments, f"--workdir={tmp_path}"])
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("name", "leaves", "ratio"), [("mixture", 50, 1), ("featureless", 10, 1), ("uneven_digits", 10, 20)]
)
def test_generated_tasks_have_their_stated_shape(name, leaves, ratio):
    task = load_task(name, 0, None, quick=False)
    tree = VirtualParticipant(task.concepts, task.sample.classes).tree
    sizes = tree.sizes[np.unique(tree.node_of_item)]
    assert (len(sizes), sizes.max() / sizes.min()) == (leaves, ratio)
    assert task.concepts != load_task(name, 1, None, quick=False).concepts


def test_a_cell_is_the_mean_and_the_sample_deviation():
    assert [tables.spread(values) for values in ([], [None, 2], [1, 2, 3])] == ["", "2.0", "2.0 ± 1.0"]
