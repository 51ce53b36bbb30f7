import pytest

from support.chains import Chains
from support.doors import Local


@pytest.fixture
def local(on_each_database):
    return on_each_database


@pytest.fixture
def chains(local):
    return Chains(local)


@pytest.fixture
def limited(local):
    """The same store under other settings."""
    return lambda **settings: Chains(Local(**settings))
