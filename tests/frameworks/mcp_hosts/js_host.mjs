// The official JavaScript client, with the script of model.py. It prints the text of each result.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode] = process.argv.slice(2);
const client = new Client({ name: "host", version: "1" }, { versionNegotiation: { mode } });
const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const { tools } = await client.listTools();
const results = [];
let name = tools.find((tool) => tool.description.includes("wine")).name;
let args = { wine: "Barolo", cases: 2, files: [{ name: "notes.csv", text: "dry,red" }] };
for (;;) {
  const result = await client.callTool({ name, arguments: args }, { onprogress() {} });
  results.push(result.content.filter((block) => block.type === "text").map((block) => block.text));
  const { state, task_id } = result.structuredContent;
  if (result.isError || state === "completed") break;
  [name, args] = state === "input-required" ? ["reply_to_agent", { task_id, message: "Oslo" }] : ["get_agent_task", { task_id }];
}
console.log(JSON.stringify(results));
await client.close();
