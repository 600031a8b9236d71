"""Sayso's settings, with the demo's pages added."""

from approvals.settings import *  # noqa: F403

SAYSO_DEMO = True
ROOT_URLCONF = "approvals.standalone.demo.urls"
# Its own names, so that the demo and a real server can be open in one browser.
SESSION_COOKIE_NAME = "sayso_demo_session"
CSRF_COOKIE_NAME = "sayso_demo_csrf"
