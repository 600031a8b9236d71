"""A thread's id in a path. It may hold slashes, which servers decode before Django sees them."""

from django.urls import register_converter
from django.urls.converters import StringConverter

ROUTE_WORDS = ("commands", "copy", "history", "runs", "state", "stream")
"""What may follow an id in a route, and so ends it."""
THREAD_ID = rf"(?=.)[^/]*(?:/(?!(?:{'|'.join(ROUTE_WORDS)})(?:/|$))[^/]*)*"


class ThreadIdConverter(StringConverter):
    regex = THREAD_ID


register_converter(ThreadIdConverter, "sayso_thread")
