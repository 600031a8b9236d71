import inspect
from importlib import import_module
from typing import get_args

import pytest
from openai.types.shared import chat_model as listed

from tests.support.openai import calls, says

models = import_module("approvals.examples.models")
prompts = import_module("approvals.examples.prompts")
Vote = import_module("approvals.examples.expenses").Vote


def test_the_default_model_is_one_that_openai_s_sdk_lists_as_current():
    _, heading, deprecated = inspect.getsource(listed).partition("Deprecated values")
    assert models.DEFAULT_MODEL in get_args(listed.ChatModel)
    assert heading
    assert f'"{models.DEFAULT_MODEL}"' not in deprecated


@pytest.fixture
def model_for(openai, monkeypatch):
    """Gives the model for a base URL. Whatever that is, its requests go to the fake."""

    def model_for(base_url):
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.delenv("OPENAI_BASE_URL")
        if base_url:
            monkeypatch.setenv("OPENAI_BASE_URL", base_url)
        model = models.chat_model()
        model.root_client.base_url = openai.url
        return model

    return model_for


@pytest.mark.parametrize(("is_custom", "path"), [(False, "responses"), (True, "chat/completions")])
def test_only_a_custom_server_is_kept_off_the_responses_api(model_for, openai, is_custom, path):
    openai.replies.append(calls("Vote", {"kind": "business"}))
    model = model_for(is_custom and openai.url)
    assert prompts.fill_in(model, Vote, "Vote.", purpose="Taxi").kind == "business"
    assert [(r["path"], r["model"]) for r in openai.requests] == [(f"/v1/{path}", "gpt-6-luna")]


def test_a_draft_that_the_responses_api_cut_off_is_refused(model_for, openai, monkeypatch):
    monkeypatch.setenv("SAYSO_MODEL", "gpt-5.2-pro")
    openai.replies += [says("Dear Ada"), says("Dear") | {"finish_reason": "length"}]
    model = model_for(None)
    assert prompts.write(model, "Write.", notes="Hello") == "Dear Ada"
    with pytest.raises(prompts.UnusableReply, match="cut off"):
        prompts.write(model, "Write.", notes="Hello")
    assert {request["path"] for request in openai.requests} == {"/v1/responses"}
