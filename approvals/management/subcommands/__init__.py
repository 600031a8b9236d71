"""What `manage.py sayso NAME` runs. None takes a name from the project's own commands."""
