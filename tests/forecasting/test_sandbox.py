"""The sandbox rejects ONNX files that exhaust CPU time or memory, or read other files."""

import contextlib
import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import psutil
import pytest

from castclaw_gui.forecasting import model_installer
from castclaw_gui.forecasting.onnx import model_store, runtime, sandbox
from castclaw_gui.system.errors import InvalidInputError
from tests.forecasting.series import make_sales_problem, predict_model

WEEK = "week = Slice(context, seven, fourteen, axis)"
CONSTANTS = """int64[1] seven = {7}, int64[1] fourteen = {14}, int64[1] axis = {1},
    int64[2] huge = {60000, 60000}, int64 many = {4000000000000},
    int64[2] row = {1, 7}, bool yes = {1}, float high = {100}"""
INFINITE_LOOP = """forecast = Loop (many, yes, week) <body = step (int64 i, bool go, float[1,7] x)
    => (bool on, float[1,7] y) { on = Identity(go)  y = Sin(x) }>"""


def build_model(body, functions=""):
    return serialize_graph("float[1,14] context", f"{WEEK} {body}", functions)


def serialize_graph(inputs, body, functions=""):
    """Return the model as untrusted bytes, as if read from a file."""
    header = '<ir_version: 8, opset_import: ["" : 17, "own" : 1, "com.microsoft" : 1]>'
    text = f"{header} m ({inputs}) => (float[?,?] forecast) <{CONSTANTS}> {{ {body} }} {functions}"
    return onnx.parser.parse_model(text).SerializeToString()


def build_nested_functions(depth):
    """Return `depth` functions that each call the previous one twice."""
    heading = '<domain: "own", opset_import: ["" : 17, "own" : 1]>'
    calls = (f"f{n + 1} (x) => (y) {{ t = own.f{n}(x)  y = own.f{n}(t) }}" for n in range(depth))
    return " ".join(f"{heading} {text}" for text in ("f0 (x) => (y) { y = Sin(x) }", *calls))


def build_external_data_model(path, body):
    """Return a model whose Constant node, not an initializer, refers to `path`."""
    proto = onnx.load_model_from_string(build_model("c = Constant <value = float {1}> () " + body))
    tensor = proto.graph.node[1].attribute[0].t
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value=path)
    return proto.SerializeToString()


SUM_LARGE_TENSOR = "s = ReduceSum <keepdims = 0> (big)  forecast = Add(week, s)"
MALICIOUS_MODELS = {
    "a loop": (build_model(INFINITE_LOOP), "computed for over"),
    "functions": (
        build_model("forecast = own.f40(week)", build_nested_functions(40)),
        "and was ended",
    ),
    "a constant": (
        build_model(f"big = ConstantOfShape <value = float[1] {{1}}> (huge) {SUM_LARGE_TENSOR}"),
        "took over",
    ),
    "an expansion": (
        build_model(f"one = ReduceSum(week)  big = Expand(one, huge) {SUM_LARGE_TENSOR}"),
        "took over",
    ),
    "a long forecast": (
        build_model("n = Constant <value = int64[2] {2000000, 7}> ()  forecast = Expand(week, n)"),
        "over 10,000,000 values",
    ),
    "weights elsewhere": (
        build_external_data_model("x.bin", "forecast = Add(week, c)"),
        "other files",
    ),
    "a context file": (
        build_model('forecast = com.microsoft.EPContext <ep_cache_context = "x.bin"> (week)'),
        "can open other files",
    ),
}


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(sandbox, "BASE_CPU_SECONDS", 2)
    monkeypatch.setattr(sandbox, "BASE_MEMORY_BYTES", 600_000_000)
    sandbox.stop_process()


def install_model(tmp_path, content):
    (tmp_path / "theirs.onnx").write_bytes(content)
    return model_installer.add_model(tmp_path / "theirs.onnx")


@pytest.mark.slow
@pytest.mark.parametrize("name", MALICIOUS_MODELS)
def test_a_malicious_model_is_rejected_and_other_sessions_still_run(name, tmp_path):
    content, message = MALICIOUS_MODELS[name]
    other = runtime.open_session(build_model("forecast = Identity(week)"))
    with pytest.raises(InvalidInputError, match=message):
        install_model(tmp_path, content)
    assert not model_store.list_model_names()
    assert other.run(None, {"context": np.ones((1, 14), np.float32)})[0].sum() == 7


@pytest.mark.slow
def test_a_model_that_passes_validation_is_still_limited_on_real_data(tmp_path):
    body = f"""top = ReduceMax <keepdims = 0> (context)  real = Greater(top, high)
        times = Cast <to = 7> (real)  count = Mul(times, many)
        {INFINITE_LOOP.replace("many", "count")}"""
    problem = make_sales_problem()
    problem.dataset.columns["y"] += 200
    assert install_model(tmp_path, build_model(body)) == "theirs"
    with pytest.raises(InvalidInputError, match="computed for over 2 seconds"):
        predict_model(problem, "theirs")


def test_a_busy_worker_exits_when_its_parent_is_killed(tmp_path):
    (tmp_path / "m.onnx").write_bytes(build_model(INFINITE_LOOP))
    code = """import sys, numpy, pathlib
from castclaw_gui.forecasting.onnx import runtime
model = runtime.open_session(pathlib.Path(sys.argv[1]))
print(flush=True)
model.run(None, {"context": numpy.ones((1, 14), "f4")})"""
    command = [sys.executable, "-c", code, tmp_path / "m.onnx"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = psutil.Process(parent.pid).children()
        while child.cpu_percent(0.05) < 5:
            pass
        parent.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert child.cpu_times().user < 20
