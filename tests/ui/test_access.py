"""What each kind of token may do, over HTTP."""

import contextlib
import itertools
import json

import pytest
from werkzeug import Response
from werkzeug.routing import Rule

from hke_jax import Screen
from hke_jax.storage.database import Database
from hke_jax.ui.server.access import Gate
from hke_jax.ui.server.app import create_app
from hke_jax.ui.server.guest import Entrance, Guest
from hke_jax.ui.server.sharing import Sharing
from tests.browsing import with_token
from tests.data.test_clips import tagged
from tests.picture_files import write_folder
from tests.scripted import node_of
from tests.ui.samples import GROUPS, clip, line_up, write_pictures
from tests.waiting import eventually

ANSWERERS = {"owner", "personal", "visitor"}
LIVE = ANSWERERS | {"open"}
# These may still hand in an answer that was given in time.
FORMER = {"withdrawn personal", "withdrawn visitor", "visitor of a withdrawn link"}
SIGNED = LIVE | FORMER | {"withdrawn open"}
# A new route or call needs its place here.
ROUTES = {
    "/": ("GET", "/", SIGNED | {"none", "wrong", "salt alone", "forged"}),
    "/api/<name>": ("POST", "/api/about", SIGNED),
    "/files/<name>": ("POST", "/files/media", {"owner"}),
    "/items/<int:item>/<size>": ("GET", "/items/0/tile", ANSWERERS),
}
SHARED = dict.fromkeys(["screen", "take_back", "put_back", "news"], ANSWERERS)
SHARED |= {"about": SIGNED, "join": {"open", "withdrawn open"}, "reply": ANSWERERS | FORMER}
OWNER_ONLY = """work
    name_examples leave_out_item take_back_edits label_details compare
    tree tree_news typical suggestions visit items item_numbers
    name move_items move_node new_group split merge leave_out_items bring_back_items
    confirm delete_group dependents rename_label
    history withdraw release reaffirm links make_link change_link withdraw_link
    whois present_name person_details
    rename_person merge_people separate_person exclude_person include_person media download
"""
CHECK = Screen("check", (0, 1, 2, 8), 2)


class Site:
    def __init__(self, service):
        self.service, self.study = service, service.study
        self.app = create_app(service, "secret")
        self.client = self.app.test_client()

    def post(self, token, call, /, **arguments):
        return self.client.post(f"/api/{call}", headers=with_token(token), json=arguments)

    def call(self, token, call, /, **arguments):
        response = self.post(token, call, **arguments)
        assert response.status_code == 200, response.json
        return response.json

    def link(self, name, **terms):
        return self.call("secret", "make_link", name=name, terms=terms)["token"]

    def join(self, token, visitor, secret=None):
        return self.call(token, "join", visitor=visitor, secret=secret or f"{visitor}'s")["token"]

    def withdraw(self, name):
        [link] = [each for each in self.call("secret", "links")["links"] if each["person"] == name]
        self.call("secret", "withdraw_link", link=link["id"])

    def answer(self, token, count=1, marked=(1,), **arguments):
        state = self.call(token, "screen", **arguments)
        for _ in range(count):
            state = self.reply(token, state["question"], marked, **arguments)
        return state

    def reply(self, token, question, marked=(1,), **arguments):
        """To a screen of any kind. Marking a check's only example would be a skip."""
        answer = marked and ([["some"]] * len(question["items"]) if question["kind"] == "sort" else marked)
        return self.call(token, "reply", question=question["id"], answer=answer, seconds=1, **arguments)

    def sees(self, token, item):
        return self.client.get(f"/items/{item}/tile", headers=with_token(token)).status_code == 200

    def counts(self):
        names = self.service.about()["people"]
        return {name: self.study.log.transcript(name).size for name in names}


@pytest.fixture
def site(start, grouped, tmp_path):
    return Site(start(grouped(write_pictures(tmp_path / "pictures")), kind="screens", together=True))


@pytest.fixture
def tokens(site):
    gone = {"withdrawn personal": site.link("cy"), "withdrawn open": site.link(None)}
    gone["visitor of a withdrawn link"] = site.join(gone["withdrawn open"], "early")
    site.withdraw("cy"), site.withdraw(None)
    live = {"owner": "secret", "personal": site.link("ann"), "open": site.link(None, parameter="id")}
    live["visitor"], gone["withdrawn visitor"] = (site.join(live["open"], each) for each in ("w1", "w2"))
    [link] = site.call("secret", "person_details", name="w2")["links"]
    site.call("secret", "withdraw_link", link=link)
    for person in ("ann", "cy", "visitor 1", "visitor 2", "visitor 3"):
        line_up(site.study, CHECK, person=person)
    salt, other_signature = live["personal"][:12], live["visitor"][12:]
    return live | gone | {"none": "", "wrong": "é", "salt alone": salt, "forged": salt + other_signature}


def test_every_route_with_every_token(site, tokens):
    assert {rule.rule for rule in site.app.url_map.iter_rules()} == set(ROUTES)
    for method, path, allowed in ROUTES.values():
        body = {"item": 0, "size": "tile"} if path == "/files/media" else {}
        statuses = {
            kind: site.client.open(path, method=method, headers=with_token(token), json=body).status_code
            for kind, token in tokens.items()
        }
        assert statuses == {kind: 200 if kind in allowed else 403 for kind in tokens}, path


def test_every_call_with_every_token(site, tokens):
    decided = SHARED | dict.fromkeys(OWNER_ONLY.split(), frozenset({"owner"}))
    offered = {*site.service._calls, *site.service._files, *Gate(site.service, "secret").sharing_calls}
    assert offered | {"join"} == set(decided)
    changes = site.study.database.changes()
    for name in {*decided, *dir(Guest), *dir(Entrance), *dir(Sharing)}:
        folder = "files" if name in site.service._files else "api"
        for kind, token in tokens.items():
            # A call that is let through stops at this argument, which none has.
            response = site.client.post(f"/{folder}/{name}", headers=with_token(token), json={"x": 1})
            if name == "about" and kind in FORMER:
                continue  # It reads no argument.
            assert response.status_code == (400 if kind in {"owner", *decided.get(name, ())} else 403), (
                name,
                kind,
            )
    assert site.study.database.changes() == changes


def test_no_argument_of_a_links_call_makes_the_server_fail(site, tokens):
    reply = {
        "question": 1,
        "answer": [],
        "seconds": 1,
        "unsure": [],
        "person": "",
        "focus": {},
    }
    calls = [
        ("personal", "reply", reply),
        ("personal", "take_back", {"reply": 1}),
        ("personal", "screen", {"wanted": 1}),
        ("open", "join", {"visitor": "w1", "secret": "s"}),
        ("owner", "change_link", {"link": 3, "terms": {}}),
        ("owner", "make_link", {"name": "dee", "terms": {}}),
        ("owner", "withdraw_link", {"link": 0}),
    ]
    wrong = [None, True, -1, 2**62, 2**70, "\ud800\0", [-1], [2**62], {"x": 1}]
    wrong += [{"screens": 1, term: "https://a/\ud800"} for term in ("parameter", "code", "return_to")]
    for kind, name, sound in calls:
        for key, value in itertools.product(sound, wrong):
            assert site.post(tokens[kind], name, **sound | {key: value}).status_code in (200, 400), (
                name,
                key,
                value,
            )


def test_a_route_that_is_added_is_refused_to_links(site, tokens):
    app = create_app(site.service, "secret")
    app.url_map.add(Rule("/new", endpoint="new"))
    app.new = lambda request, role: Response("secrets")
    served = {
        kind
        for kind, token in tokens.items()
        if app.test_client().get("/new", headers=with_token(token)).text == "secrets"
    }
    assert served == {"owner"}


def test_a_link_answers_and_undoes_as_its_own_person_whatever_it_claims(site):
    ann, bob = site.link("ann"), site.answer("secret", person="bob")
    state = site.answer(ann, 2, person="bob")
    assert (state["person"], state["answered"], site.counts()) == ("ann", 2, {"bob": 1, "ann": 2})
    theirs = {
        "person": "bob",
    }
    site.call(ann, "take_back", reply=bob["last_reply"], **theirs)
    dropped = site.call(ann, "reply", question=bob["question"]["id"], answer=[0], seconds=1, **theirs)[
        "dropped"
    ]
    assert dropped == {"rival": None}
    assert site.call(ann, "screen", wanted=bob["question"]["id"])["question"] == state["question"]
    site.call(ann, "take_back", reply=state["last_reply"], **theirs)
    assert site.counts() == {"bob": 1, "ann": 1}


@pytest.mark.parametrize("focus", [{"audit": True}, {"owner": "bob"}, {"node": 1, "version": "x"}])
def test_a_link_cannot_audit_or_choose_a_branch(site, focus):
    ann, state = site.link("ann"), {"focus": focus}
    assert site.post(ann, "screen", focus=focus).status_code == 403
    assert site.post(ann, "news", focus=focus).status_code == 403
    assert site.post(ann, "take_back", reply=1, **state).status_code == 403
    assert site.post(ann, "reply", question=1, answer=None, seconds=1, **state).status_code == 403


def test_a_link_gets_the_items_of_its_own_screens_and_the_labels_and_nothing_else(site):
    site.answer("secret", 3, person="Bobby")
    site.study.name_node(node_of(site.study.tree(), GROUPS[0]), "Finches")
    ann = site.link("ann")
    line_up(site.study, CHECK, person="ann")
    assert not site.sees(ann, 23)
    eventually(lambda: site.call("secret", "screen", person="ann")["question"]["group"] == ["Finches"])
    told = [site.call(ann, "about"), site.call(ann, "news", examples=[0, 1]), site.call(ann, "screen")]
    told.append(site.answer(ann))
    assert told[2]["question"]["labels"] == [["Finches"]]
    for secret in ("Bobby", "birds", ".png", "groups", site.service.about()["identity"]):
        assert secret not in json.dumps(told)
    shown = {item["id"] for state in told[2:] for item in state["question"]["items"]}
    assert {item for item in [*range(25), 2**70] if site.sees(ann, item)} == shown
    assert not any(state["upcoming"] for state in told[1:])


def test_a_link_is_not_told_the_paths_in_a_failure(site, tmp_path):
    ann = site.link("ann")
    line_up(site.study, CHECK, person="ann")
    site.study.database.query("PRAGMA query_only = ON")
    reply = {"question": 1, "answer": [], "seconds": 1, "person": "ann"}
    assert str(tmp_path) in site.post("secret", "reply", **reply).json["error"]
    assert site.post(ann, "reply", **reply).json == {
        "error": "The study cannot take answers just now.",
        "later": True,
    }
    site.study.database.query("PRAGMA query_only = OFF")


def test_a_visitor_never_becomes_someone_who_exists_and_goes_on_where_they_stopped(site):
    site.answer("secret", person="ann"), site.answer("secret", person="visitor 1"), site.link("Visitor2")
    site.study.rename_person("visitor 1", "new")
    door = site.link(None, parameter="pid")
    for claimed in ("ann", "new", "w1"):
        state = site.answer(site.join(door, claimed))
        assert (state["person"], state["answered"]) == (claimed, 1)
    assert site.counts() == dict.fromkeys(["ann", "new", "visitor 3", "visitor 4", "visitor 5"], 1)
    assert site.call(site.join(door, " w1 ", "w1's"), "screen")["question"] == state["question"]
    site.study.exclude("w1"), site.study.exclude("ann")
    assert site.study.excluded() == ["ann", "visitor 5"]
    site.join(door, "cy"), site.study.tell_screens([CHECK], [[]], "cy")
    assert site.counts()["cy"] == 1


def test_an_id_in_another_browser_carries_on_the_count_and_touches_nothing_of_the_first(site):
    door = site.link(None, parameter="pid", screens=3, code="C0DE")
    theirs = site.answer(first := site.join(door, "w1"), 2)
    other = site.join(door, "w1", "another browser")
    assert not any(site.sees(other, item) for item in range(24))
    state = site.call(other, "take_back", reply=theirs["last_reply"])
    assert (state["answered"], state["last_reply"]) == (2, None)
    assert site.call(other, "reply", question=theirs["question"]["id"], answer=[0], seconds=1)["dropped"]
    assert site.counts() == {"visitor 1": 2}
    assert site.answer(other)["ending"]["code"] == site.call(first, "screen")["ending"]["code"] == "C0DE"
    rows = site.call("secret", "compare")["people"]
    assert [(row["name"], row["ids"], row["answered"]) for row in rows] == [
        ("visitor 1", ["w1"], 2),
        ("visitor 2", ["w1"], 1),
    ]
    Sharing(site.study.database, "secret").withdraw_all(["w1"])
    assert [site.post(each, "screen").json["withdrawn"] for each in (first, other)] == [True, True]
    assert site.post(door, "join", visitor="w1", secret="a third").json["withdrawn"]


def test_an_answer_given_before_a_withdrawal_is_kept_and_a_later_one_is_refused(start):
    site = Site(start())
    tokens = {name: site.link(name) for name in ("early", "late")}
    questions = {name: site.call(token, "screen")["question"]["id"] for name, token in tokens.items()}
    site.withdraw("early"), site.withdraw("late")
    shown = site.study.log.screen_count()
    for name, seconds, is_saved in (("early", 0, True), ("early", 0, True), ("late", 3600, False)):
        told = site.post(tokens[name], "reply", question=questions[name], answer=[1], seconds=seconds).json
        assert (told["withdrawn"], told["saved"]) == (True, is_saved)
    assert (site.counts(), site.study.log.screen_count()) == ({"early": 1}, shown)
    later = site.answer(site.link("early"))["question"]["id"]
    assert not site.post(tokens["early"], "reply", question=later, answer=[1], seconds=0).json["saved"]


def test_a_changed_budget_reaches_an_open_tab_and_costs_no_answer(site):
    state = site.answer(ann := site.link("ann", screens=6), 2)
    site.link("ann", screens=2, code="C0DE")
    assert site.call(ann, "news")["budget"] == 2
    state = site.reply(ann, state["question"])
    assert (state["dropped"], state["budget"], state["ending"]["code"]) == (None, 2, "C0DE")


def test_after_a_merge_each_link_keeps_its_own_terms(site):
    site.link("ann", screens=5, code="ANN"), site.link("bob", screens=7, code="BOB")
    site.study.merge_people("ann", "bob")
    sharing = Sharing(site.study.database, "secret")

    def terms():
        links = site.call("secret", "links")["links"]
        return [(each["made_for"], each["terms"]["screens"], each["terms"]["code"]) for each in links]

    site.call("secret", "change_link", link=2, terms={"screens": 8, "code": "BO"})
    assert terms() == [("ann", 5, "ANN"), (None, 8, "BO")]
    sharing.amend_all(["bob"], screens=9), sharing.amend_all(["ann"], screens=6)
    assert terms() == [("ann", 6, "ANN"), (None, 9, "BO")]


def test_an_items_address_opens_it_only_in_the_browser_that_got_it(site):
    line_up(site.study, CHECK, person="ann")
    site.client.get("/")
    stranger = site.app.test_client()
    for token, sees_all in ((ann := site.link("ann"), False), ("secret", True)):
        key = site.post(token, "about").headers["X-Hke-Item-Key"]
        assert token[-6:] not in key and site.post(key, "about").status_code == 403
        statuses = [
            client.get(f"/items/{item}/tile", query_string={"key": key}).status_code
            for client, item in ((site.client, 0), (site.client, 23), (stranger, 0))
        ]
        assert statuses == [200, 200 if sees_all else 403, 403]
    assert site.client.post(f"/api/about?token={ann}", json={}).status_code == 403


def test_a_link_gets_no_tags_of_a_clip(start, tmp_path, caplog):
    clips = {"1.mp3": tagged("mp3"), "2.flac": tagged("flac", 3), "3.wav": b"Turdus", "4.wav": clip(4000)}
    site = Site(start(write_folder(tmp_path / "clips", clips)))
    assert site.study.catalogue.clock.reading == pytest.approx([1, 3, 1, 0.5], abs=0.1)
    line_up(site.study, Screen("triplet", (0, 1, 2)), person="ann")
    for token, expected in (
        ("secret", [(200, True)] * 3),
        (site.link("ann"), [(200, False)] * 2 + [(404, False)]),
    ):
        got = [site.client.get(f"/items/{item}/card", headers=with_token(token)) for item in range(3)]
        assert [(each.status_code, b"Turdus" in each.data) for each in got] == expected
    assert "Cannot take the tags off 3.wav" in caplog.text and not site.study.catalogue.present[2]


@pytest.mark.parametrize(
    "visitor", ["", " ", "{{%PROLIFIC_PID%}}", "${workerId}", "x" * 101, "a\0", "\ud800"]
)
def test_a_visitor_without_a_real_id_is_told_so(site, visitor):
    response = site.post(site.link(None, parameter="pid"), "join", visitor=visitor, secret="s")
    assert response.status_code == 400 and "lacks your id (pid=…)" in response.json["error"]


def test_without_a_parameter_each_browser_is_a_new_person_and_its_secret_is_not_stored(site, monkeypatch):
    monkeypatch.setattr("hke_jax.storage.links.MOST_VISITORS", 2)
    door = site.link(None)
    for secret in ("first-secret", "second-secret", "first-secret"):
        site.answer(site.join(door, "", secret))
    assert site.counts() == {"visitor 1": 2, "visitor 2": 1}
    assert b"-secret" not in site.study.database.as_bytes()
    assert "has had its 2 visitors" in site.post(door, "join", secret="third").json["error"]


def test_the_completion_is_revealed_at_the_end_and_not_before(site):
    door = site.link(
        None, parameter="pid", screens=3, code="C0DE", return_to="https://example.org/done?p={id}"
    )
    own = site.join(door, "a&b")
    early = [
        site.call(door, "about"),
        site.call(own, "about"),
        site.answer(own, 5, marked=None),
        site.answer(own, 2),
    ]
    early += [site.call(own, "take_back", reply=early[-1]["last_reply"]), site.answer(own)]
    early += [site.call(own, "news"), site.client.get("/").text]
    assert "C0DE" not in json.dumps(early) and "example.org" not in json.dumps(early)
    assert early[1]["budget"] == 3
    ending = {"code": "C0DE", "return_to": "https://example.org/done?p=a%26b"}
    for state in (site.answer(own), site.call(site.join(door, "a&b"), "screen")):
        assert (state["question"], state["answered"], state["ending"]) == (None, 3, ending)
    assert site.post(own, "take_back", reply=early[-3]["last_reply"]).status_code == 403
    assert site.counts() == {"visitor 1": 3}

    # In a second batch they are the same person, and earn its code anew.
    site.withdraw(None)
    again = site.join(site.link(None, parameter="pid", screens=1, code="NEXT"), "a&b")
    assert site.call(again, "screen")["ending"] is None
    assert (site.answer(again)["ending"]["code"], site.counts()) == ("NEXT", {"visitor 1": 4})


@pytest.mark.parametrize("kind", ["screens", "anchored"])
def test_a_smaller_budget_of_the_study_ends_a_link_on_its_code_too(start, kind):
    site = Site(start(kind=kind, budget=2))
    assert site.answer(site.link("ann", screens=9, code="C0DE"), 2, marked=[1])["ending"]["code"] == "C0DE"


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        *(
            ({"screens": 1, "return_to": address}, "no web address")
            for address in ("javascript:alert(1)", "//example.org", "https://", "example.org", "http://[")
        ),
        ({"code": "C0DE"}, "give the number of screens"),
        ({"screens": 0}, "ends after 1 to"),
        ({"parameter": "token"}, "cannot be called"),
        ({"parameter": "a=b"}, "cannot be called"),
    ],
)
def test_unsound_terms_make_no_link(start, terms, words):
    site = Site(start())
    assert words in site.post("secret", "make_link", name=None, terms=terms).json["error"]
    assert site.call("secret", "links")["links"] == []


def test_a_link_keeps_its_token_through_new_terms_and_a_restart_but_not_a_withdrawal(site, start):
    first = site.link("ann")
    assert site.link("ann", screens=5) == first
    assert Site(start(site.study)).call(first, "about")["budget"] == 5
    site.withdraw("ann")
    assert site.link("ann") != first and site.post(first, "screen").json["withdrawn"]


def test_a_copy_of_the_study_holds_no_token_and_opens_no_link(site, tokens, tmp_path):
    site.study.snapshot(tmp_path / "copy")
    content = (tmp_path / "copy" / "study.sqlite").read_bytes()
    assert not any(tokens[kind][-32:].encode() in content for kind in LIVE - {"owner"})
    with contextlib.closing(Database.open(tmp_path / "copy")) as database:
        theirs = Sharing(database, "another owner").links()["links"]
    assert [site.post(link["token"], "about").status_code for link in theirs] == [403, 403]


def test_a_programs_answers_never_become_a_persons(site):
    site.study.tell_screens([CHECK], [[]], "bot", source="model"), site.answer("secret", person="ann")
    refused = [site.post("secret", call, name="bot") for call in ("make_link", "whois")]
    refused += [
        site.post("secret", "merge_people", name=a, into=b) for a, b in (("bot", "ann"), ("ann", "bot"))
    ]
    assert all("program" in each.json["error"] for each in refused)
    assert site.call("secret", "about")["people"] == ["ann"]  # The names that the page offers.


def test_a_reply_that_no_screen_could_give_is_refused_before_anybody_waits(site, monkeypatch):
    line_up(site.study, Screen("sort", (0, 1)), person="ann")
    question = site.call(ann := site.link("ann"), "screen")["question"]
    nested = json.loads("[" * 500 + "]" * 500)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "transaction", None)
        for answer, status in ((["x" * 3_000_000], 413), ([[[]] * 100_000, None], 400), (nested, 400)):
            response = site.post(ann, "reply", question=question["id"], answer=answer, seconds=1)
            assert (response.status_code, response.json["later"]) == (status, False)
    longest = [[f"{level:x<200}" for level in range(50)]] * 2
    assert site.call(ann, "reply", question=question["id"], answer=longest, seconds=1)["answered"] == 1


def test_links_and_open_tabs_follow_a_rename_a_merge_and_its_undoing(site):
    ann, tab = site.link("ann"), site.answer("secret", person="bob")
    site.answer(ann)
    site.call("secret", "rename_person", name="ann", to="Ann Lee")
    site.call("secret", "merge_people", name="bob", into="ann")
    state = site.reply("secret", tab["question"], person="bob")
    assert (state["person"], state["dropped"]) == ("Ann Lee", None)
    assert (site.answer(ann)["person"], site.counts()) == ("Ann Lee", {"Ann Lee": 4})
    assert site.post("secret", "tree", owner="bob").status_code == 200
    site.call("secret", "separate_person", name="bob")
    assert site.counts() == {"bob": 2, "Ann Lee": 2}
