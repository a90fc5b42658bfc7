from pathlib import PurePosixPath, PureWindowsPath

import pytest

from hke_jax.report.filenames import UniquePaths, without_length_limit

HERE = PurePosixPath("here")


@pytest.mark.parametrize(
    ("name", "legal"),
    [
        ("Ø 猫 50%", "Ø 猫 50%"),
        ("..", "_"),
        (" .hidden", "_hidden"),
        ("a\udcffb", "a_b"),
        ("/etc/x", "_etc_x"),
        ('a\\b:c*?"<>|\n', "a_b_c_______"),
        ("etc.", "etc"),
        ("con", "con_"),
        ("LPT1.txt", "LPT1_.txt"),
        ("conifer", "conifer"),
        ("", "_"),
        ("猫" * 200, "猫" * 26),
    ],
)
def test_a_name_is_legal_everywhere(name, legal):
    assert UniquePaths().claim(HERE, name) == HERE / legal


def test_names_stay_distinct_whatever_the_case_or_the_form_of_an_accent():
    paths = UniquePaths()
    claimed = [paths.claim(HERE, stem, ".png").name for stem in ["é (2)", "é", "É", "e\u0301", "é (3)"]]
    assert claimed == ["é (2).png", "é.png", "É (3).png", "e\u0301 (4).png", "é (3) (2).png"]


@pytest.mark.parametrize(
    ("path", "written"),
    [
        (PurePosixPath("/a/b"), "/a/b"),
        (PureWindowsPath("C:/a/b"), r"\\?\C:\a\b"),
        (PureWindowsPath("//server/share/a"), r"\\?\UNC\server\share\a"),
        (PureWindowsPath(r"\\?\C:\a"), r"\\?\C:\a"),
    ],
)
def test_a_windows_path_may_be_long(path, written):
    assert without_length_limit(path) == written
