"""A real MCP server, in memory, behind LangChain's adapter."""

from contextlib import asynccontextmanager

from langchain.agents import create_agent

from tests.graphs.plain import Scripted
from tests.support.api import only
from tests.support.graphs import transfers
from tests.support.rules import TRANSFER, set_rules


@asynccontextmanager
async def with_a_bank():
    from langchain_mcp_adapters.tools import load_mcp_tools
    from mcp.server.fastmcp import FastMCP
    from mcp.shared.memory import create_connected_server_and_client_session

    def transfer(to: str, amount: int) -> str:
        raise ValueError("The account is frozen.")

    (bank := FastMCP()).add_tool(transfer)
    async with create_connected_server_and_client_session(bank) as session:
        yield create_agent(Scripted(), await load_mcp_tools(session))


def test_the_servers_own_error_is_shown_when_the_outcome_is_asked_about(host, api, signed_in):
    host(agent=with_a_bank)
    set_rules(TRANSFER)
    review = only(api.start("agent", transfers(5)))
    (effect,) = api.effects(api.decide(review))
    said = "The MCP server answered: Error executing tool transfer: The account is frozen."
    assert (effect["status"], effect["error"]) == ("unknown", said)
    assert said in signed_in.get(f"/reviews/{review['id']}/").text
