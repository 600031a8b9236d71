"""Logs as JSON Lines, with nothing in them that a user or an agent wrote."""

import json
import logging
import traceback
from datetime import UTC, datetime

_FIELDS = ("run", "review", "actor", "status_code")


class JsonFormatter(logging.Formatter):
    """Leaves out the text of errors, and other libraries' arguments: either may quote a payload."""

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.partition(".")[0] == "approvals"
        has_template = isinstance(record.msg, str) and bool(record.args)
        line: dict[str, object] = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage() if is_ours else record.msg if has_template else None,
            "source": f"{record.module}:{record.lineno}",
            **{name: vars(record)[name] for name in _FIELDS if vars(record).get(name)},
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["frames"] = [f"{each.filename}:{each.lineno} in {each.name}" for each in frames]
        return json.dumps(line, default=str)
