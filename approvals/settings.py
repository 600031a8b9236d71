"""The settings of Sayso as a server of its own, under the name that deployments know."""

from approvals.standalone.settings import *  # noqa: F403
