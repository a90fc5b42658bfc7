"""`hke links` and `hke people`, beside a server that has the study open."""

import contextlib

import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from hke_jax.storage.links import Links, Terms
from hke_jax.ui.server.address import read_address, settled_address
from hke_jax.ui.server.app import create_app
from hke_jax.ui.service import Service
from tests.browsing import with_token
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
    def about(line, call="about"):
        return client.post(
            f"/api/{call}", headers=with_token(line.split()[0].partition("#token=")[2]), json={}
        )

    with contextlib.closing(Service(study)) as service:
        client = create_app(service, settled_address(study.workdir).token).test_client()
        bob, cy, door, remark = hke("links", "--person=bob", "--person=Cy Li", "--open", "--screens=5")
        assert about(cy).json["guest"] == "Cy Li" and "Only this computer" in remark
        assert hke("links", "--open", "--code=C0DE")[0] == f"{door}; code: C0DE"
        hke("links", "--person=bob", "--withdraw")
        assert [about(line, "news").status_code for line in (bob, cy)] == [403, 200]
        assert hke("links")[:2] == [cy, f"{door}; code: C0DE"]


def test_links_lead_to_the_address_that_the_study_is_then_served_at(study, hke, monkeypatch):
    about = []
    monkeypatch.setattr(
        "hke_jax.ui.server.serving.serve", lambda service, host, port: about.append(service.about())
    )
    url = hke("links", "--person=bob")[0].split()[0]
    assert url.startswith(f"http://127.0.0.1:{read_address(study.workdir).port}/#token=")
    hke("ask", "--address=https://example.org/hke"), hke("ask")
    assert hke("links") == [f"https://example.org/hke/#{url.partition('#')[2]}  bob; answers: 0"]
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


def test_only_a_merge_that_happens_is_reported_and_by_whom_it_moves(study, hke, capsys):
    study.tell([[0, 3, 6]], [2], "bo")
    hke("people", "merge", "ann", "Ann")
    for names in (("ann", "Ann"), ("Ann", "ann")):
        with pytest.raises(SystemExit):
            hke("people", "merge", *names)
        assert "are one person already, 'Ann'" in capsys.readouterr().err
    assert hke("people", "merge", "ann", "bo")[0].startswith("The answers of Ann are now those of bo")


def test_a_platforms_id_is_in_nothing_that_is_handed_on_and_the_owner_can_look_it_up(study, hke, tmp_path):
    links = Links(study.database)
    door = links.change(links.add(None), Terms("pid"))
    for worker in ("worker-a", "worker-b"):
        study.tell([[0, 1, 4]], [2], links.admit(door, worker, worker).person)
    hke("people", "exclude", "worker-b")
    for number, flags in enumerate([[], ["--participant=worker-a"]]):
        hke("export", f"--out={tmp_path}/out/{number}", *flags)
        hke("report", f"--out={tmp_path}/out/{number}/report.html", "--nocurve", *flags)
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    content = b"".join(bytes(path) + path.read_bytes() for path in files)
    assert b"visitor 1" in content and b"visitor 2" in content and b"worker-" not in content
    assert hke("people")[2:] == [
        "visitor 1  answers: 1; id: worker-a",
        "visitor 2  answers: 1; id: worker-b; excluded",
    ]


def test_a_former_name_leads_to_the_persons_export(hke):
    hke("people", "rename", "ann", "Ann Lee")
    assert "the tree of 'Ann Lee'" in hke("export", "--participant=ann")[-1]


def test_people_are_listed_with_their_reliability(study, hke, monkeypatch):
    monkeypatch.setattr(type(study), "reliabilities", lambda self: {"ann": 0.5})
    assert hke("people", "--reliability")[1] == "ann  answers: 1; reliability: 0.50; looks like: Ann"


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
