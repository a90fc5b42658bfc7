import numpy as np
import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from tests.picture_files import plain
from tests.studies import DARK, name, picture_study, use_strategy


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    use_strategy(monkeypatch)
    monkeypatch.chdir(tmp_path)


def search(capsys, *flags):
    main(["search", "--workdir=study", *flags])
    return [line.strip().split("\t") for line in capsys.readouterr().out.splitlines()[1:]]


def test_by_name_by_number_and_by_a_new_picture(tmp_path, capsys):
    with picture_study(tmp_path) as study:
        name(study, DARK, "dark")
        study.leave_out(1)
    (tmp_path / "new.png").write_bytes(plain(130))

    by_name = search(capsys, "--like=0.png", "--count=2")
    assert [row[1:] for row in by_name] == [["2", "2.png", "dark"], ["3", "3.png", "dark"]]
    assert float(by_name[0][0]) == pytest.approx(60 / 255 * np.sqrt(32 * 32 * 3), abs=1e-3)
    assert search(capsys, "--like=0", "--count=2") == by_name
    assert [int(row[1]) for row in search(capsys, "--like=new.png")] == [4, 5, 3, 6, 2, 7, 0]


def test_a_removed_item_is_no_match_and_no_query(tmp_path, capsys):
    picture_study(tmp_path).close()
    (tmp_path / "pictures/6.png").unlink()
    assert [int(row[1]) for row in search(capsys, "--like=7.png")] == [5, 4, 3, 2, 1, 0]
    with pytest.raises(SystemExit):
        search(capsys, "--like=6.png")
    assert "6.png is gone or unreadable" in capsys.readouterr().err


def test_a_name_comes_before_a_number_and_stays_on_its_line(capsys):
    texts = ["7", "a\tb\n\x1b[2J", *"cdefgh"]
    Study.create("study", texts, features=np.arange(8.0)[:, None]).close()
    assert search(capsys, "--like=7", "--count=1") == [["1.0000", "1", "a b  [2J"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give --like"),
        (["--like=3.pgn"], "did you mean '3.png'?"),
        (["--like=" + "8" * 300], "a number from 0 to 7"),
        (["--like=pictures"], "holds 8 items; give one"),
        (["--like=0", "--count=0"], "--count=0"),
        (["--like=0", "--workdir=elsewhere"], "holds no study"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, capsys, flags, message):
    picture_study(tmp_path).close()
    with pytest.raises(SystemExit, match="2"):
        search(capsys, *flags)
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
