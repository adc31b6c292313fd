import pytest

from tests.analyst import Analyst


@pytest.fixture
def analyst(tmp_path):
    instance = Analyst(tmp_path, tmp_path / "p.castclaw")
    yield instance
    instance.session.close()
