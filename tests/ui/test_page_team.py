"""Links and people in a real browser."""

import http.client
import urllib.parse

import pytest
from playwright.sync_api import expect

from hke_jax import Screen
from hke_jax.study.people.comparison import people
from hke_jax.ui.server.app import create_app
from tests.browsing import button, press, serving, shown_question
from tests.ui.samples import line_up, write_pictures

TRIPLET = Screen("triplet", (0, 1, 8))


def proxy(target, path):
    """Passes on what is under the path, without it, as the manual's do."""

    def app(environ, start_response):
        if not environ["PATH_INFO"].startswith(path):
            start_response("404 Not Found", [])
            return []
        rest = f"{environ['PATH_INFO'].removeprefix(path) or '/'}?{environ['QUERY_STRING']}"
        connection = http.client.HTTPConnection(urllib.parse.urlsplit(target).netloc)
        headers = {"Content-Type": environ.get("CONTENT_TYPE", "")}
        connection.request(environ["REQUEST_METHOD"], rest, environ["wsgi.input"].read(), headers)
        response = connection.getresponse()
        start_response(f"{response.status} {response.reason}", response.getheaders())
        content = response.read()
        connection.close()
        return [content]

    return app


def counts(study):
    return {person: study.log.transcript(person).size for person in people(study)}


def give_name(page, current, name):
    button(page, current).click()
    page.get_by_role("textbox", name="Your name").fill(name)
    page.keyboard.press("Enter")


@pytest.fixture
def second_page(new_page):
    def at(address):
        (page := new_page()).goto(address)
        return page

    return at


def test_a_crowd_answers_behind_a_proxy_and_ends_on_the_code(grouped, start, stack, second_page, tmp_path):
    study = grouped(write_pictures(tmp_path / "items"))
    direct = stack.enter_context(serving(create_app(start(study, kind="screens"), "secret")))
    owner = second_page(stack.enter_context(serving(proxy(direct, "/a/hke"))).replace("/?", "/a/hke?"))
    button(owner, "People").click()
    button(owner, "Make an open link").click()
    terms = {"Id parameter": "PID", "Screens": "2", "Completion code": "<b>C0DE"}
    for label, value in (terms | {"Completion address": "https://example.org/?p={id}"}).items():
        owner.get_by_label(label).first.fill(value)
    button(owner, "Make").click()
    address = owner.get_by_role("textbox", name="Open link").input_value()
    assert "/a/hke/?token=" in address

    visitor = second_page(address)
    expect(visitor.get_by_text("This address lacks your id (PID=…)")).to_be_visible()
    visitor.goto(f"{address}&PID=w1&participant=ann")
    shown_question(visitor)
    expect(visitor.locator(".person")).to_have_text("Answering asw1")
    expect(visitor.locator(".card img")).to_have_count(3)
    expect(visitor.locator(".tab, .leave")).to_have_count(0)
    press(visitor, "1", "u", "2")
    visitor.reload()
    press(visitor, "3")
    expect(visitor.get_by_label("Completion code")).to_have_value("<b>C0DE")
    expect(visitor.get_by_role("link")).to_have_attribute("href", "https://example.org/?p=w1")
    assert counts(study) == {"w1": 2}

    button(owner, "Withdraw").click()
    button(owner.get_by_role("dialog"), "Withdraw").click()
    expect(visitor.get_by_role("alert")).to_contain_text("This link has been withdrawn")
    visitor.reload()
    expect(visitor.get_by_text("This link has been withdrawn")).to_be_visible()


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
        page.goto(f"{page.url}&participant=ann")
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
    page.goto(f"{page.url}&participant=annlee")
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


def test_the_list_of_links_follows_what_is_done_elsewhere(visit_page, create, second_page):
    owner = visit_page(study := create())
    button(owner, "People").click()
    button(owner, "Make a personal link").click()
    owner.keyboard.type("bob\n")
    press(second_page(owner.get_by_label("Link of bob").input_value()), "1")
    study.rename_person("bob", "Bo")
    expect(owner.locator(".links li")).to_contain_text("Bo1 answer")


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
