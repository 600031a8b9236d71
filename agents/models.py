"""Which chat model the bundled agents use."""

import os
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from .offline import OfflineModel

DEFAULT_MODEL = "gpt-6-luna"
_TIMEOUT = 60
"""Seconds. ChatOpenAI has no timeout unless it is given one."""


def chat_model(stand_in: type[OfflineModel] = OfflineModel) -> BaseChatModel:
    """Give OpenAI, or any server that speaks its API, if one is configured."""
    key = os.environ.get("OPENAI_API_KEY")
    base_url = os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL")
    if not (key or base_url):
        return stand_in()
    from langchain_openai import ChatOpenAI  # Slow to import, and the demo does without it.

    is_custom = base_url and urlsplit(base_url).hostname != "api.openai.com"
    return ChatOpenAI(
        model=os.environ.get("SAYSO_MODEL") or DEFAULT_MODEL,
        api_key=SecretStr(key or "none"),  # Local servers need no key, but the client does.
        base_url=base_url or None,
        timeout=float(os.environ.get("SAYSO_MODEL_TIMEOUT") or _TIMEOUT),
        # Some of OpenAI's models need this API for tools, and other servers do not have it.
        use_responses_api=not is_custom,
    )


def notice_for(model: BaseChatModel) -> str:
    if isinstance(model, OfflineModel):
        return (
            "This agent runs on a small rule-based stand-in. It is not an LLM. "
            f"{model.can_do} Set OPENAI_API_KEY to use a real model."
        )
    return ""
