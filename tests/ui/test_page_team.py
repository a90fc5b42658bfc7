"""Links and people in a real browser."""

import contextlib
import re
import socket
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest
from playwright.sync_api import expect
from werkzeug import Request, Response
from werkzeug.utils import redirect

from hke_jax import Screen
from hke_jax.study.people.comparison import people
from hke_jax.ui.server.app import create_app
from hke_jax.ui.server.sharing import Sharing
from tests.browsing import button, press, program, serving, shown_question
from tests.ui.samples import line_up, write_pictures
from tests.waiting import eventually

TRIPLET = Screen("triplet", (0, 1, 8))


@contextlib.contextmanager
def nginx(folder, target):
    """The manual's own configuration in front of `target`, with every log in `folder`."""
    manual = (Path(__file__).parents[2] / "docs" / "team.md").read_text("utf-8")
    location = re.search(r"location /hke/ \{.*?\}", manual, re.DOTALL)[0]
    location = location.replace("127.0.0.1:8600", urllib.parse.urlsplit(target).netloc)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    places = "".join(
        f"{each}_temp_path {each};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; error_log error.log info; events {}"
        f" http {{ access_log access.log; {places} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    command = [program("nginx", "/usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as process:
        try:
            eventually((folder / "pid").exists)
            yield f"http://127.0.0.1:{port}/hke"
        finally:
            process.terminate()


def platform(link):
    """A crowd platform. It sends a worker on to the link with their id, and greets them on their return."""

    @Request.application
    def app(request):
        if request.path == "/start":
            return redirect(
                urllib.parse.urlsplit(link())._replace(query=request.query_string.decode()).geturl()
            )
        return Response(f"Paid {request.args.get('p')}, who came from {request.referrer}")

    return app


def counts(study):
    return {person: study.log.transcript(person).size for person in people(study)}


def with_name(page, name):
    """As when the address is edited, which changes only its fragment."""
    with page.expect_event("load"):
        page.goto(f"{page.url}&participant={name}")


def give_name(page, current, name):
    button(page, current).click()
    expect(page.get_by_role("textbox", name="Your name")).to_be_focused()
    page.keyboard.type(f"{name}\n")


@pytest.fixture
def second_page(new_page):
    def at(address):
        (page := new_page()).goto(address)
        return page

    return at


def test_a_crowd_comes_from_its_platform_through_nginx_which_logs_no_token(
    grouped, start, stack, second_page, tmp_path
):
    study, running = grouped(write_pictures(tmp_path / "items")), stack.enter_context(contextlib.ExitStack())
    direct = running.enter_context(serving(create_app(start(study), "secret")))
    owner = second_page(f"{stack.enter_context(nginx(tmp_path, direct))}#token=secret")
    market = stack.enter_context(serving(platform(lambda: address))).partition("#")[0]
    button(owner, "People").click()
    button(owner, "Make an open link").click()
    terms = {"Id parameter": "PID", "Screens": "2", "Completion code": "<b>C0DE"}
    for label, value in (terms | {"Completion address": market + "done?p={id}"}).items():
        owner.get_by_label(label).first.fill(value)
    button(owner, "Make").click()
    address = owner.get_by_role("textbox", name="Open link").input_value()

    visitor = second_page(address)
    expect(visitor.get_by_text("This address lacks your id (PID=…)")).to_be_visible()
    visitor.goto(f"{market}start?PID=w1&participant=ann")
    expect(visitor.locator(".person")).to_have_text("Answering asw1")
    expect(visitor.locator(".card img").first).to_have_js_property("naturalWidth", 8)
    expect(visitor.locator(".tab, .leave")).to_have_count(0)
    press(visitor, "1")

    # In another browser, and with the id added as plain text.
    returning = second_page(f"{address}?PID=w1")
    expect(returning.get_by_text("1 of 2 answers")).to_be_visible()
    expect(returning.get_by_role("button", name="Undo")).to_be_disabled()
    press(returning, "1")
    expect(returning.get_by_label("Completion code")).to_have_value("<b>C0DE")
    returning.get_by_role("link").click()
    expect(returning.get_by_text("Paid w1, who came from None")).to_be_visible()
    assert counts(study) == {"visitor 1": 1, "visitor 2": 1}

    running.close()
    expect(visitor.get_by_text("The server is away")).to_be_visible()
    picture = visitor.locator(".card img").first.get_attribute("src")
    assert visitor.reload().status == visitor.goto(f"{picture}&uncached").status == 502
    logs = [(tmp_path / name).read_text() for name in ("error.log", "access.log")]
    assert all("/hke/api/" in log and "/hke/items/" in log for log in logs)
    assert not re.search(
        f"token|secret|{address[-32:]}|[0-9a-f]{{44}}", "".join(logs).replace(str(tmp_path), "")
    )


def test_a_withdrawn_link_hands_in_what_was_answered_in_time_and_says_what_was_not(
    create, start, stack, second_page
):
    app = create_app(start(study := create()), "secret")
    address, sharing = (
        stack.enter_context(serving(app)).removesuffix("secret"),
        Sharing(study.database, "secret"),
    )
    door = sharing.make_link(None)
    # One has a link with its token in the query, as the first releases made them.
    early, late = (second_page(address.replace("#", mark) + door["token"]) for mark in "?#")
    for page in (early, late):
        shown_question(page), page.route("**/api/*", lambda route: route.abort())
    assert early.url == late.url
    early.keyboard.press("1")
    expect(early.get_by_text("Not sent yet: 1 answer")).to_be_visible()
    early.goto("about:blank"), early.unroute("**/api/*")
    sharing.withdraw_link(door["id"])
    late.wait_for_timeout(1000 * (time.time() - study.database.query("SELECT max(time) FROM screens")[0][0]))
    late.keyboard.press("1"), late.unroute("**/api/*")
    expect(late.get_by_text("This link has been withdrawn. Too late to be saved: 1 answer.")).to_be_visible()
    early.goto(late.url)
    expect(early.get_by_text("This link has been withdrawn. Every answer is saved.")).to_be_visible()
    assert counts(study) == {"visitor 1": 1}


def test_a_browser_stays_one_visitor_until_someone_takes_over(visit_page, create, second_page):
    owner = visit_page(study := create())
    button(owner, "People").click()
    button(owner, "Make an open link").click()
    button(owner, "Make").click()
    press(page := second_page(owner.get_by_role("textbox", name="Open link").input_value()), "1")
    (tab := page.context.new_page()).goto(page.url)
    press(tab, "1")
    tab.locator(".person").click()
    button(tab, "Start as a new person").click()
    expect(tab.locator(".person")).to_contain_text("visitor 2")
    press(tab, "1")
    assert counts(study) == {"visitor 1": 2, "visitor 2": 1}


@pytest.mark.parametrize("where", ["page", "widget"])
def test_whoever_takes_a_tab_over_stays_through_a_reload(where, visit_page, visit_widget, create):
    if where == "page":
        page = visit_page(study := create())
        with_name(page, "ann")
    else:
        page = visit_widget(study := create(), participant="ann")
    press(page, "1")
    give_name(page, "ann", "bob")
    expect(button(page, "bob")).to_be_visible()
    page.reload()
    press(page, "1", "1")
    assert counts(study) == {"ann": 1, "bob": 2}


def test_a_name_in_another_case_or_a_former_one_gets_a_question(visit_page, create):
    (study := create()).tell_screens([TRIPLET], [[2]], "Ann Lee")
    page = visit_page(study)
    with_name(page, "annlee")
    button(page, "I am Ann Lee").click()
    press(page, "1")
    give_name(page, "Ann Lee", "ann lee")
    button(page, "I am someone else").click()
    expect(button(page, "ann lee")).to_be_visible()
    page.reload()
    press(page, "1")
    study.rename_person("Ann Lee", "Ann Li")
    give_name(page, "ann lee", "Ann Lee")
    button(page, "I am Ann Li").click()
    expect(button(page, "Ann Li")).to_be_visible()
    assert counts(study) == {"Ann Li": 2, "ann lee": 1}


def test_the_list_of_links_and_a_links_tab_follow_what_is_done_elsewhere(visit_page, create, second_page):
    owner = visit_page(study := create(), "odd_one_out")
    button(owner, "People").click()
    button(owner, "Make a personal link").click()
    owner.keyboard.type("bob\n")
    address, sharing = owner.get_by_label("Link of bob").input_value(), Sharing(study.database, "secret")
    sharing.amend_all(["bob"], screens=1)
    press(guest := second_page(address), "1")
    study.rename_person("bob", "Bo")
    expect(owner.locator(".links li")).to_contain_text("Bo1 answer")
    expect(guest.get_by_text("That was the last one")).to_be_visible()
    sharing.amend_all(["Bo"], screens=3)
    expect(guest.get_by_text("1 of 3 answers")).to_be_visible()
    sharing.amend_all(["Bo"], screens=1)
    press(guest, "1")
    expect(guest.get_by_text("2 of 2 answers")).to_be_visible()


def test_the_owner_invites_renames_merges_and_excludes_while_tabs_follow(visit_page, create, second_page):
    def act(person, label):
        button(owner, f"Rename, merge or exclude {person}").click()
        if label in ("Rename", "Merge into <i>Bo"):
            owner.get_by_label("New name").fill("<i>Bo")
        if label == "Merge into <i>Bo":
            owner.keyboard.press("Enter")
        if label == "Merge":
            owner.get_by_label("Merge into").select_option("<i>Bo")
        button(owner.get_by_role("dialog"), label).click()
        expect(owner.get_by_role("dialog")).to_have_count(0)

    press(owner := visit_page(study := create()), "1")
    button(owner, "People").click()
    button(owner, "Make a personal link").click()
    owner.keyboard.type("bob\n")
    address = owner.get_by_label("Link of bob").input_value()
    line_up(study, Screen("check", (0, 1, 2, 8), 2), person="bob")
    shown_question(guest := second_page(address))
    expect(guest.get_by_role("textbox")).to_have_count(0)
    press(guest, "n", "2", "Enter")
    owner.reload()
    act("bob", "Rename")
    expect(guest.locator(".person")).to_contain_text("<i>Bo")
    act("anonymous", "Merge")
    expect(owner.locator(".bar .person")).to_contain_text("<i>Bo")
    act("<i>Bo", "Take the merge back")
    act("anonymous", "Merge into <i>Bo")
    act("<i>Bo", "Take the merge back")
    act("<i>Bo", "Exclude")
    press(guest, "1")
    assert (counts(study), study.excluded()) == ({"anonymous": 1, "<i>Bo": 2}, ["<i>Bo"])
