from approvals.management.subcommands import pause
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, pause.Command):
    pass
