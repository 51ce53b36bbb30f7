import pytest


@pytest.fixture
def url(postgres):
    with postgres.schema() as url:
        yield url
