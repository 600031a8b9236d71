"""Calls tools with the official client: SERVER MODE CALLS, of which the first and last are JSON."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth


async def main(server, mode, calls):
    over_http = {"auth": BearerAuth(server["token"])} if "url" in server else {}
    where = server["url"] if over_http else StdioServerParameters(**server)
    async with Client(where, mode=mode, **over_http) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(name, args) for name, args in calls]
        texts = [[each.is_error, each.content[-1].text] for each in results]
        print(json.dumps({"revision": client.protocol_version, "tools": tools, "results": texts}))


asyncio.run(main(json.loads(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])))
