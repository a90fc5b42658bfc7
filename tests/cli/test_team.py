"""`hke links` and `hke people`, beside a server that has the study open."""

import contextlib

import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from hke_jax.ui.server.address import read_address, settled_address
from hke_jax.ui.server.app import create_app
from hke_jax.ui.service import Service
from tests.studies import use_strategy


@pytest.fixture
def study(tmp_path, monkeypatch):
    use_strategy(monkeypatch)
    with Study.create(tmp_path / "study", 8) as study:
        study.tell([[0, 1, 4]], [2], "ann"), study.tell([[0, 2, 5]], [2], "Ann")
        yield study


@pytest.fixture
def hke(study, capsys):
    def hke(*arguments):
        main([*arguments, f"--workdir={study.workdir}"])
        return capsys.readouterr().out.splitlines()

    return hke


def test_links_are_made_changed_and_withdrawn_while_the_study_is_served(study, hke):
    def about(line):
        return client.post("/api/about?" + line.split()[0].partition("?")[2], json={})

    with contextlib.closing(Service(study)) as service:
        client = create_app(service, settled_address(study.workdir).token).test_client()
        bob, cy, door, remark = hke("links", "--person=bob", "--person=Cy Li", "--open", "--screens=5")
        assert about(cy).json["guest"] == "Cy Li" and "Only this computer" in remark
        assert hke("links", "--open", "--code=C0DE")[0] == f"{door}; code: C0DE"
        hke("links", "--person=bob", "--withdraw")
        assert [about(line).status_code for line in (bob, cy, door)] == [403, 200, 200]
        assert hke("links")[:2] == [cy, f"{door}; code: C0DE"]


def test_links_lead_to_the_address_that_the_study_is_then_served_at(study, hke, monkeypatch):
    about = []
    monkeypatch.setattr(
        "hke_jax.ui.server.serving.serve", lambda service, host, port: about.append(service.about())
    )
    url = hke("links", "--person=bob")[0].split()[0]
    assert url.startswith(f"http://127.0.0.1:{read_address(study.workdir).port}/?token=")
    hke("ask", "--address=https://example.org/hke"), hke("ask")
    assert hke("links") == [f"https://example.org/hke/?{url.partition('?')[2]}  bob; answers: 0"]
    hke("ask", "--address=")
    assert hke("links")[0].startswith(url) and [each["needs_name"] for each in about] == [True, True, False]


def test_a_link_for_a_doubtful_name_gets_a_remark(hke):
    assert "Is 'ANN' the same person as" in hke("links", "--person=ANN")[1]
    hke("people", "rename", "ann", "Ann Lee")
    assert "'ann' is a former name of 'Ann Lee'" in hke("links", "--person=ann")[1]


def test_people_are_listed_merged_renamed_and_excluded(study, hke):
    assert hke("people") == ["Ann  answers: 1; looks like: ann", "ann  answers: 1; looks like: Ann"]
    (
        hke("people", "merge", "ann", "Ann"),
        hke("people", "rename", "Ann", "Ann Lee"),
        hke("people", "exclude", "Ann"),
    )
    assert hke("people") == ["Ann Lee  answers: 2; excluded; merged in: ann"]
    assert (len(study.answers("Ann Lee")), study.excluded()) == (2, ["Ann Lee"])
    hke("people", "include", "Ann Lee"), hke("people", "separate", "ann")
    assert hke("people") == ["ann      answers: 1", "Ann Lee  answers: 1"]


def test_a_former_name_leads_to_the_persons_export(hke):
    hke("people", "rename", "ann", "Ann Lee")
    assert "the tree of 'Ann Lee'" in hke("export", "--participant=ann")[-1]


def test_a_program_is_listed_as_model_labelled(study, hke):
    study.tell([[0, 3, 6]], [2], "bot", source="model")
    assert hke("people")[-1] == "bot  answers: 1; model-labelled"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["links", "--screens=5"], "Say which link"),
        (["links", "--open", "--withdraw"], "There is no open link"),
        (["links", "--person=bob", "--person= "], "give one"),
        (["links", "--person=bob", "--parameter=id"], "Only the open link"),
        (["ask", "--address=example.org"], "no web address"),
        (["people", "rename", "ann", "Ann", "Lee"], "in quotes"),
        (["people", "exclude", "bob"], "Nobody is called 'bob'"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_link(hke, capsys, arguments, words):
    with pytest.raises(SystemExit):
        hke(*arguments)
    assert words in capsys.readouterr().err and "There are no links" in hke("links")[0]
