import contextlib

import pytest

from hke_jax import Study, answer_widget
from hke_jax.ui.server.app import create_app
from hke_jax.ui.service import Service
from tests.browsing import PATIENCE_MS, chromium, serving
from tests.scripted import in_stages, scripted, tree_of
from tests.ui.notebook_host import notebook_app
from tests.ui.samples import FEATURES, TEXTS, THIRDS


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def create(tmp_path):
    """Makes a study, whose tree is flat unless a strategy is given."""

    def create(items=12, strategy=None, features=None):
        strategy = strategy or scripted(lambda evidence: tree_of(evidence.items.size))
        return Study.create(
            tmp_path / "study",
            items,
            {"backbone": "pixels", "audio_backbone": "none", "video_frames": 0},
            features=features,
            strategy=strategy,
        )

    return create


@pytest.fixture
def grouped(create):
    """Makes a study of one of the samples, whose tree has their three groups unless others are given."""
    return lambda items=TEXTS, trees=(THIRDS,): create(items, in_stages(*trees), FEATURES)


@pytest.fixture
def start(create, stack):
    """Makes a service on a study, or on a new one."""

    def start(items=12, strategy=None, features=None, kind="odd_one_out", **options):
        study = items if isinstance(items, Study) else create(items, strategy, features)
        return stack.enter_context(contextlib.closing(Service(study, kind, **options)))

    return start


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser, stack):
    """Opens a laptop's window, in which no script may fail. It closes before its server does."""
    errors = []
    with contextlib.ExitStack() as windows:

        def new_page(**options):
            context = browser.new_context(**{"viewport": {"width": 1280, "height": 700}} | options)
            windows.enter_context(context).on("weberror", lambda error: errors.append(error.error))
            context.set_default_timeout(PATIENCE_MS)
            return context.new_page()

        yield new_page
    assert not errors


@pytest.fixture
def visit_page(start, stack, new_page):
    """Shows a study as `hke ask` does."""

    def visit(study, kind="screens", window=(), **options):
        page = new_page(**dict(window))
        page.goto(stack.enter_context(serving(create_app(start(study, kind=kind, **options), "secret"))))
        return page

    return visit


@pytest.fixture
def visit_widget(stack, new_page):
    def visit(study, kind="screens", **options):
        widget, page = (
            stack.enter_context(contextlib.closing(answer_widget(study, kind=kind, **options))),
            new_page(),
        )
        page.goto(stack.enter_context(serving(notebook_app(widget))))
        return page

    return visit


@pytest.fixture(params=["page", "widget"])
def visit(request):
    return request.getfixturevalue(f"visit_{request.param}")
