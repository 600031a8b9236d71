// The same with the official TypeScript clients: SERVER VERSION CALLS.
const [server, version, calls] = process.argv.slice(-3).map((each) => JSON.parse(each));
const from = (one, two) => import(`@modelcontextprotocol/${version === 1 ? `sdk/client/${one}.js` : two}`);
const { Client } = await from("index", "client");
const { StdioClientTransport } = await from("stdio", "client/stdio");
const { StreamableHTTPClientTransport } = await from("streamableHttp", "client");

const client = new Client({ name: "test", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${server.token}` } };
await client.connect(
  server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit })
    : new StdioClientTransport(server),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, args] of calls) {
  const result = await client.callTool({ name, arguments: args });
  results.push([Boolean(result.isError), result.content.at(-1).text]);
}
console.log(JSON.stringify({ tools, results }));
await client.close();
