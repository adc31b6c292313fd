import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from castclaw_gui.llm import language_model as model_module
from castclaw_gui.llm import ollama_server as transport
from castclaw_gui.llm import prompts
from castclaw_gui.llm.language_model import LanguageModel
from castclaw_gui.system import paths
from castclaw_gui.system.errors import InvalidInputError
from castclaw_gui.system.settings import Settings


def request_value(model, cancel=None):
    return model.request_json("Hello", {"type": "object"}, lambda reply: reply["a"], cancel)


def test_a_reply_is_parsed_and_recorded_with_the_models_name_and_digest(server, model):
    server.reply = {"a": 1}
    value, (exchange,) = request_value(model)
    assert value == 1
    assert (exchange.model, exchange.digest, exchange.prompt) == ("small:latest", "abc123", "Hello")
    assert server.requests[0]["format"] == {"type": "object"}
    assert model.take_notices() == ()


def test_creating_a_model_does_not_import_the_http_client():
    code = (
        "import sys; import castclaw_gui.llm.model_interpreter;"
        "from castclaw_gui.llm import advice, answer_wording, language_model;"
        "language_model.LanguageModel(None);"
        "assert not {'ollama', 'httpx'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_server_that_is_down_gives_a_remedy_and_one_notice():
    model = LanguageModel(None)
    for _ in range(3):
        status = model.get_status()
        assert request_value(model) == (None, ())
    assert (status.is_ready, status.text) == (False, "Rules only: Ollama is not running")
    assert "start" in status.remedy
    assert len(model.take_notices()) == 1
    assert model.list_installed_models() == ()


def test_disabled_model_sends_no_request_and_no_notice(server):
    model = LanguageModel("off")
    assert not model.get_status().is_ready
    assert request_value(model) == (None, ())
    assert (server.paths, model.take_notices()) == ([], ())


def test_a_missing_model_names_the_command_that_fetches_it(server):
    assert "ollama pull other:3b" in LanguageModel("other:3b").get_status().remedy
    assert LanguageModel("small").get_status().is_ready


@pytest.mark.parametrize(
    "lines",
    [
        [b"<html>\n"],
        [[1, 2]],
        [{"error": "out of memory"}],
        [{"message": {"role": "assistant", "content": '{"a": 1}'}}],
        [{"message": {"role": "assistant", "content": "nonsense"}, "done": True}],
        [{"message": {"role": "assistant", "content": "[]"}, "done": True}],
    ],
)
def test_invalid_or_truncated_reply_gives_one_notice(server, model, lines):
    server.lines = lines
    assert [request_value(model)[0] for _ in range(3)] == [None] * 3
    assert len(model.take_notices()) == 1


def test_timeout_starts_a_backoff(server, model, monkeypatch):
    monkeypatch.setattr(model_module, "REPLY_TIMEOUT_SECONDS", 0.5)
    server.silent = True
    assert request_value(model) == request_value(model) == (None, ())
    assert len(server.requests) == 1
    assert "too slow" in model.take_notices()[0]


def test_status_check_ends_the_backoff(server, model):
    server.lines = [{"error": "restarting"}]
    assert request_value(model)[0] is None
    server.lines, server.reply = None, {"a": 2}
    assert model.get_status().is_ready
    assert request_value(model)[0] == 2


def test_cancellation_closes_the_connection_before_the_first_chunk(server, model):
    server.silent = True
    assert request_value(model, cancel=server.reached) == (None, ())
    assert server.hung_up.wait(10)
    assert model.take_notices() == ()


def test_cloud_and_embedding_models_are_never_offered_and_the_best_comes_first(server, model):
    server.models += [
        {"model": "big:cloud", "size": 1},
        {"model": "big:120b-cloud", "size": 1},
        {"model": "renamed:latest", "size": 1, "remote_host": "elsewhere"},
        {"model": "nomic-embed-text:latest", "size": 1},
        {"model": "huge:70b", "size": 4 * 10**10},
        {"model": "medium:7b", "size": 4 * 10**9},
    ]
    assert model.list_installed_models() == ("medium:7b", "small:latest", "huge:70b")
    assert not LanguageModel("renamed").get_status().is_ready


def test_another_machine_is_used_only_if_the_settings_name_it(server, model, monkeypatch):
    monkeypatch.setattr(transport, "is_loopback", lambda host: False)
    assert "another machine" in model.get_status().text
    assert server.paths == []
    Settings(ollama_host=f"127.0.0.1:{server.server_port}").save()
    assert "is sent your messages" in model.get_status().text
    server.reply = {"a": 1}
    assert request_value(model)[0] == 1
    assert "is sent your messages" in model.take_notices()[0]


@pytest.mark.parametrize(
    ("host", "local"),
    [
        ("localhost:1", True),
        ("http://127.0.0.1:1", True),
        ("[::1]:1", True),
        ("example.invalid", False),
        ("127.0.0.1.example.invalid", False),
        ("localhost@example.invalid", False),
    ],
)
def test_only_this_machine_counts_as_loopback(host, local):
    assert transport.is_loopback(host) == local


def test_proxies_and_redirects_are_not_followed(server, model, monkeypatch, closed_port):
    for name in ("HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{closed_port}")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert model.get_status().is_ready
    server.redirect = True
    assert not model.get_status().is_ready
    assert set(server.paths) == {"/api/tags", "/api/version"}


def test_a_pull_reports_progress_over_all_layers_and_a_failure_in_a_sentence(server, model):
    server.lines = [
        {"status": "pulling manifest"},
        {"digest": "a", "total": 100, "completed": 100},
        {"digest": "b", "total": 10, "completed": 5},
    ]
    progress_calls = []
    model.pull_model("small", lambda *sizes: progress_calls.append(sizes), threading.Event())
    assert progress_calls == [(100, 100), (105, 110)]
    server.lines = [{"error": "no such model"}]
    with pytest.raises(InvalidInputError, match="no such model"):
        model.pull_model("none", print, None)


def test_warming_up_loads_the_model_with_the_context_that_replies_use(server, model):
    model.warm_up()
    assert server.requests[0]["options"]["num_ctx"] == prompts.CONTEXT_TOKENS


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text(max_size=30), st.integers(0, 2000), st.integers(0, 2000))
def test_a_prompt_fits_however_long_the_record(text, repeats, count):
    prompt = prompts.render_prompt("answer", question="Why?", facts=[text * repeats] * count)
    assert len(prompt.encode()) <= prompts.MAX_PROMPT_BYTES
    assert '"Why?"' in prompt
    assert prompt.endswith("facts.")


def test_settings_survive_a_restart_and_a_damaged_file_gives_the_defaults():
    saved = Settings(llm="off", recent=("a.castclaw",), paper="Letter")
    saved.save()
    assert Settings.load() == saved
    assert "is off" in LanguageModel(None).get_status().text
    (paths.get_home_directory() / "settings.json").write_text("{")
    assert Settings.load() == Settings()
