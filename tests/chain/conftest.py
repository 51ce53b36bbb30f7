import pytest

from support.chains import Chains


@pytest.fixture
def chains(local):
    return Chains(local)


@pytest.fixture
def limited(local):
    """The same store under other settings."""
    return lambda **settings: Chains(type(local)(**settings))
