from approvals.management.subcommands import pause


class Command(pause.Command):
    help = "Let a paused agent go on. With --all, end a stop of everything."
    paused = False
