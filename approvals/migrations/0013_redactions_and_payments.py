"""Lets an erasure change an event's details, once, if it lists that event. Fills in payments."""

from typing import Any

from django.db import migrations
from django.db.models import F

from approvals.domain.previews import payment_in

_FIXED = [
    "number",
    "at",
    "action",
    "actor",
    "groups",
    "channel",
    "run_id",
    "review_id",
    "previous_hash",
    "hash",
]


def _is_listed(same: str, find: str) -> str:
    unchanged = " AND ".join(f'NEW."{name}" {same} OLD."{name}"' for name in _FIXED)
    return f"""{unchanged} AND EXISTS (
        SELECT 1 FROM approvals_auditevent AS erasure
        WHERE erasure.number = NEW.erased_by AND erasure.action = 'data.erased'
            AND erasure.number > coalesce(OLD.erased_by, OLD.number)
            AND {find}(erasure.details, '"hash": "' || OLD.hash || '"') > 0
    )"""


_STATEMENTS = {
    "sqlite": [
        "DROP TRIGGER approvals_auditevent_no_update",
        f"""CREATE TRIGGER approvals_auditevent_no_update BEFORE UPDATE ON approvals_auditevent
        WHEN NOT ({_is_listed("IS", "instr")})
        BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only.'); END""",
    ],
    "postgresql": [
        "DROP TRIGGER approvals_auditevent_is_append_only ON approvals_auditevent",
        """CREATE TRIGGER approvals_auditevent_is_append_only BEFORE DELETE OR TRUNCATE
        ON approvals_auditevent EXECUTE FUNCTION approvals_refuse()""",
        f"""CREATE FUNCTION approvals_redact() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF {_is_listed("IS NOT DISTINCT FROM", "strpos")} THEN RETURN NEW; END IF;
            RAISE integrity_constraint_violation USING MESSAGE = 'The audit trail is append-only.';
        END $$""",
        """CREATE TRIGGER approvals_auditevent_is_only_redacted BEFORE UPDATE
        ON approvals_auditevent FOR EACH ROW EXECUTE FUNCTION approvals_redact()""",
    ],
}


def replace_triggers(apps: Any, schema_editor: Any) -> None:
    for statement in _STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, None)


def fill_in_payments(apps: Any, schema_editor: Any) -> None:
    reviews = apps.get_model("approvals", "Review").objects.using(schema_editor.connection.alias)
    current = reviews.filter(kind="action", revisions__number=F("revision"))
    found = current.values_list("pk", "revisions__content", "schema").iterator(500)
    payments = [(pk, p.stored()) for pk, args, schema in found if (p := payment_in(args, schema))]
    for pk, payment in payments:
        reviews.filter(pk=pk).update(payment=payment)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0012_proof")]
    operations = [migrations.RunPython(replace_triggers), migrations.RunPython(fill_in_payments)]
