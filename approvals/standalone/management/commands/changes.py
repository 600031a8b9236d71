from approvals.management.subcommands import changes
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, changes.Command):
    pass
