from hke_jax.cli.main import main
from tests.adapting.samples import NEAREST_CENTRE


def test_the_quick_form_writes_every_table(tmp_path, monkeypatch):
    monkeypatch.setattr("hke_jax.study.study.make_strategy", lambda config, encoder: NEAREST_CENTRE)
    main(["reproduce", "adapting", "--quick", f"--workdir={tmp_path}"])
    text = (tmp_path / "quick" / "tables.md").read_text()
    given, *runs = (line.split(" | ") for line in text.splitlines() if line.startswith("| generated"))
    assert float(given[3]) > 80 and given[3] == given[4] and len(runs) == 4
