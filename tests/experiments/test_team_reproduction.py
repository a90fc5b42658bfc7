import gzip
import json

from hke_jax.cli.main import main
from hke_jax.experiments.team_trials import CARELESS, TeamTrial, run_panel
from tests.scripted import tree_of
from tests.studies import use_strategy


def test_the_quick_form_gives_everyone_a_reliability_and_resumes(tmp_path, monkeypatch, capsys):
    use_strategy(monkeypatch, lambda evidence: tree_of(evidence.items.size))
    command = ["reproduce", "team", "--quick", f"--workdir={tmp_path}"]
    main(command)
    program, manners = (
        json.loads(path.read_text()) for path in sorted(tmp_path.glob("quick/trials/*"))[::-1]
    )
    assert list(program["reliability"]) == ["program", "exact 0"] and len(manners["reliability"]) == 7
    assert "| confirming 6 |" in (first := capsys.readouterr().out)
    monkeypatch.setattr("hke_jax.experiments.team.run_team", None)
    main(command)
    assert capsys.readouterr().out == first


def test_careless_people_join_a_panel(tmp_path, monkeypatch):
    use_strategy(monkeypatch, lambda evidence: tree_of(evidence.items.size))
    (tmp_path / "things").mkdir()
    rows = "".join(f"{item},{item + 1},{item + 2},p{item % 2}\n" for item in range(20))
    (tmp_path / "things/panel.csv.gz").write_bytes(gzip.compress(f"a,b,odd,participant\n{rows}".encode()))
    names = list(run_panel(TeamTrial("things", (), 0, 0), tmp_path)["reliability"])
    assert names == ["real 0", "real 1", *(f"careless {number}" for number in range(CARELESS))]
