import pytest

from recado_core.config.preferences import Preferences
from recado_core.config.stored_preferences import pin_preferences
from tests.support.console import Visitor, running_console
from tests.support.guard import running_guard


@pytest.fixture
def console(db):
    pin_preferences(db.admin, Preferences(locale="en"))  # the sample account's number implies Portuguese
    with running_console(db) as console:
        yield console


@pytest.fixture
def owner(console):
    """A signed-in browser."""
    with Visitor(console.url) as visitor:
        yield visitor.sign_in()


@pytest.fixture
def guard(db, console):
    with running_guard(db, home=console.settings.home) as guard:
        yield guard
