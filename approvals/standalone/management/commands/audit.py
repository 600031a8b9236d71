from approvals.management.subcommands import audit
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, audit.Command):
    pass
