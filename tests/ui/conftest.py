import pytest

from hke_jax import Study
from hke_jax.ui.service import Service
from tests.browsing import chromium
from tests.scripted import scripted, tree_of


@pytest.fixture
def start(tmp_path):
    """Makes a service on a new study, whose tree is flat unless a strategy is given."""
    services = []

    def start(items=12, strategy=None, features=None, **options):
        strategy = strategy or scripted(lambda evidence: tree_of(evidence.items.size))
        config = {"backbone": "pixels"}
        study = Study.create(tmp_path / "study", items, config, features=features, strategy=strategy)
        services.append(Service(study, **options))
        return services[-1]

    yield start
    for service in services:
        service.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab in which no script may fail."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors
