import json
import logging

from approvals.standalone.logs import JsonFormatter


def test_neither_an_error_s_text_nor_a_library_s_arguments_are_logged():
    secret = "DE89 3704"
    try:
        raise ValueError(secret)
    except ValueError as error:
        failure = (ValueError, error, error.__traceback__)
    records = [
        logging.LogRecord("approvals.x", logging.ERROR, "", 1, "Run %s failed.", ("r1",), failure),
        logging.LogRecord("library", logging.WARNING, "", 1, "Cannot send %s", (secret,), None),
        logging.LogRecord("library", logging.WARNING, "", 1, f"Cannot send {secret}", (), None),
    ]
    lines = [json.loads(JsonFormatter().format(record)) for record in records]
    assert [line["message"] for line in lines] == ["Run r1 failed.", "Cannot send %s", None]
    assert (lines[0]["error"], secret in str(lines)) == ("ValueError", False)
