from approvals.management.subcommands import unpause
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, unpause.Command):
    pass
