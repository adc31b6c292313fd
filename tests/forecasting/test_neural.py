import pickle
import subprocess
import sys

import numpy as np
import pytest

from castclaw_gui.forecasting.zoo import model_registry
from tests.forecasting.series import make_sales_problem, predict_model, require_model

REPLAY = """
import pickle, sys
from castclaw_gui.forecasting.engine import Engine
problem, files = pickle.load(sys.stdin.buffer)
point = Engine(problem, files.get).predict("dlinear", [problem.anchor]).point
pickle.dump((point, {"torch", "darts"} & set(sys.modules)), sys.stdout.buffer)
"""


@pytest.mark.extras
def test_a_trained_network_runs_without_torch_and_names_no_local_path(monkeypatch):
    require_model("dlinear", monkeypatch)
    assert "dlinear" in model_registry.get_available_specs()
    assert "dlinear" not in model_registry.list_default_models()
    prediction = predict_model(make_sales_problem(), "dlinear")
    assert not any(b"site-packages" in content for content in prediction.files.values())
    replayed = subprocess.check_output(
        [sys.executable, "-c", REPLAY], input=pickle.dumps((make_sales_problem(), prediction.files))
    )
    point, loaded = pickle.loads(replayed)
    np.testing.assert_array_equal(point, prediction.point)
    assert not loaded
