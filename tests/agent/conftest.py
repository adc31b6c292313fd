import pytest

from tests.analyst import Analyst
from tests.synthetic import SIGMA, generate_series


@pytest.fixture
def analyst(tmp_path):
    instance = Analyst(tmp_path, tmp_path / "p.castclaw")
    yield instance
    instance.session.close()


@pytest.fixture
def clean():
    """120 days whose `plan` is the best possible forecast."""
    return generate_series(seed=1)


@pytest.fixture
def evenings_low(clean):
    return clean.assign(plan=clean["plan"] - SIGMA * clean.index.hour.isin([17, 18, 19, 20]))
