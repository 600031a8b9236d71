from typing import Any

from django.db import migrations


def fill_in(apps: Any, schema_editor: Any) -> None:
    """Name the node of each waiting question, and warn where answering it runs that node again."""
    Review = apps.get_model("approvals", "Review")
    questions = Review.objects.filter(kind="question", pause__superseded=False)
    for review in questions.filter(status="pending").select_related("pause"):
        review.pause.node = review.name
        review.pause.save(update_fields=["node"])
        # Two calls of one `ToolNode` share a task, but not a slot.
        answered = questions.filter(
            run=review.run_id, status="answered", pause__task=review.pause.task
        )
        alike = answered.filter(pause__slot__startswith=review.pause.slot.partition("#")[0])
        review.reruns = {str(each.pk): review.name for each in alike}
        review.save(update_fields=["reruns"])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0015_answers")]

    operations = [migrations.RunPython(fill_in, migrations.RunPython.noop)]
