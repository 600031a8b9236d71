from approvals.management.subcommands import prune
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, prune.Command):
    pass
