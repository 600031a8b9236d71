from approvals.features.erasure import command as erase
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, erase.Command):
    pass
