from approvals.features.autonomy import command as decisions
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, decisions.Command):
    pass
