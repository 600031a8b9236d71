"""What a model is told where there is no result of the tool's own, or beside one."""

from mcp import types

from sayso_client import notices
from sayso_client.asking import was_edited
from sayso_client.shared.values import JsonObject

_AGAIN = "Make the same call again later, with exactly the same arguments."


def error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def not_run(why: object) -> types.CallToolResult:
    return error(f"This call has not run. {why}")


def without_sayso(why: object) -> types.CallToolResult:
    return not_run(f"{why} Nothing runs without Sayso's word.")


def not_yet(url: str) -> types.CallToolResult:
    return error(f"Not run yet: this call waits for a person's approval at {url}\n{_AGAIN}")


def still_running(url: str) -> types.CallToolResult:
    return error(f"The same call has been started, and has not ended yet: {url}\n{_AGAIN}")


def unknown(url: str) -> types.CallToolResult:
    return error(
        "The outcome of this call is unknown: it was started, and may or may not have acted. "
        f"Do not try to do it another way. A person has been asked at {url}\n{_AGAIN}"
    )


def refusal(review: JsonObject) -> types.CallToolResult:
    reason = review["decisions"][-1]["message"] if review["decisions"] else ""
    if review["sent_back"]:
        words = "If the call is still right, or once you have changed it, make it again."
        return not_run(f"A reviewer has a request first: {reason}\n{words}")
    if review["status"] == "rejected":
        return error(notices.rejection_notice(review["name"], reason))
    return not_run(review["not_run"] or f"Its request for approval is {review['status']}.")


def with_edit(result: types.CallToolResult, review: JsonObject) -> types.CallToolResult:
    if not was_edited(review):
        return result
    notice = notices.edit_notice(review["summary"], review["args"], "").rstrip()
    return result.model_copy(update={"content": [types.TextContent(text=notice), *result.content]})


def recorded(effect: JsonObject, review: JsonObject) -> types.CallToolResult:
    """Give what Sayso has on record, to a caller that missed it."""
    if effect["resolution"] == "abandon":
        return error("This call may or may not have acted. A person has said not to try it again.")
    stored, is_error = effect["result"], effect["status"] != "succeeded"
    if effect["resolution"] or not stored:
        said = "A person has confirmed that this call ran." if effect["resolution"] else "It ended."
        text = " ".join(filter(None, [said, effect["error"], stored and f"Result: {stored}"]))
        result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
    else:
        result = types.CallToolResult.model_validate(stored | {"isError": is_error})
    note = "This is the result of the same call, made earlier. It was not run again."
    result.content = [*result.content, types.TextContent(text=note)]
    return with_edit(result, review)
