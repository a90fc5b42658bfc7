"""`--config.strategy=my_module:my_function`."""

from pathlib import Path

import numpy as np
import pytest

from hke_jax import InputError, Study, make_strategy
from hke_jax.cli.main import main
from tests.own_code import forget, refusal, user_folder
from tests.scripted import groups_of

IDEA = """
from pathlib import Path
import hke_jax
from tests.scripted import scripted, tree_of

Path("imported").touch()

def pairs(config, encoder):
    return scripted(lambda evidence: tree_of(evidence.items.size, [0, 1], [2, 3]))

def on_the_default(config):
    return hke_jax.make_strategy(config)._replace(propose=print)

def nothing(config, encoder):
    pass
"""
OWN = "--config.strategy=idea:pairs"
COMMANDS = [
    ["ask"],
    ["fit", "--answers=answers.csv", "--append"],
    ["report", "--nocurve"],
    ["export"],
    ["search", "--like=0"],
    ["embed", "--items=items.npz"],
    ["run", "--items=items.npz", "--budget=8"],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    with user_folder(tmp_path, monkeypatch):
        monkeypatch.setattr("hke_jax.ui.server.serving.serve", lambda *_, **__: None)
        np.savez("items.npz", features=np.eye(8), labels=np.arange(8) // 2)
        Path("answers.csv").write_text("a,b,odd\n0,1,7\n")
        Path("idea.py").write_text(IDEA)
        yield


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_every_command_imports_it_when_the_flag_is_given_again_and_only_then(command, tmp_path, capsys):
    main([*COMMANDS[-1], "--budget=4", "--workdir=study", OWN])
    forget(tmp_path)
    Path("imported").unlink()
    assert "--config.strategy='idea:pairs' again" in refusal(capsys, *command, "--workdir=study")
    assert not Path("imported").exists()
    other = refusal(capsys, *command, "--workdir=study", "--config.strategy=idea:nothing")
    assert "strategy='idea:pairs', not 'idea:nothing'" in other
    main([*command, "--workdir=study", OWN])
    assert Path("imported").exists()


@pytest.mark.parametrize("how", [{"strategy": "idea:pairs"}, {"config": {"strategy": "idea:pairs"}}])
def test_python_gives_the_name_again_too(how, tmp_path):
    with Study.create("study", "items.npz", **how) as study:
        study.tell(study.ask(2), [0, 0])
    forget(tmp_path)
    Path("imported").unlink()
    with Study.open("study") as study:
        assert len(study.answers()) == 2
        with pytest.raises(InputError, match=r"Study.open\(workdir, strategy='idea:pairs'\)"):
            study.tree()
    assert not Path("imported").exists()
    with Study.open("study", strategy="idea:pairs") as study:
        assert groups_of(study.tree()) == {frozenset([0, 1]), frozenset([2, 3])}


def test_a_strategy_that_was_handed_over_in_python_can_be_named_to_a_command(capsys):
    Study.create("study", "items.npz", strategy=make_strategy("idea:pairs")).close()
    assert "--config.strategy=my_module:my_function" in refusal(capsys, "export", "--workdir=study")
    main(["fit", "--workdir=study", "--answers=answers.csv", OWN])
    assert "The tree has 2 groups" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["drafts.new:on_the_default", "drafts/new.py:on_the_default"])
def test_a_function_of_the_config_alone_builds_on_the_default(name):
    Path("drafts").mkdir()
    Path("idea.py").rename("drafts/new.py")
    strategy = make_strategy({"strategy": name})
    assert strategy.propose is print and strategy.reads_stated


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("idea", "or your own as my_module:my_function, not 'idea'"),
        ("ida:pairs", "There is no module 'ida' in"),
        ("idea:pair", "There is no 'pair' in"),
        ("idea:nothing", "must return a hke_jax.Strategy, not NoneType"),
        ("idea:hke_jax", "must be a function of (config, encoder)"),
        ("broken:pairs", "No module named 'not_installed' (line 2 of broken.py)"),
        ("json.py:pairs", "Another module is called 'json' already"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_study(name, cause, capsys):
    Path("broken.py").write_text("\nimport not_installed\n")
    Path("json.py").write_text(IDEA)
    assert cause in refusal(capsys, *COMMANDS[-1], "--workdir=study", f"--config.strategy={name}")
    assert not Path("study").exists()
