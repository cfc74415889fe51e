// An agent on @a2a-js/sdk. It signs its card, as the SDK does anew for each request.
import { generateKeyPairSync } from "node:crypto";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent, generateAgentCardSignature } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const description = "Repeats the text it is sent.";
const card = AgentCard.fromJSON({
  name: "echo",
  description,
  version: "1.0.0",
  supportedInterfaces: [{ url: `http://127.0.0.1:${process.env.PORT}/`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "bearer" } } },
  defaultInputModes: ["text"],
  defaultOutputModes: ["text"],
  skills: [{ id: "echo", name: "echo", description, tags: ["echo"] }],
});

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    console.log("The model ran.");
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })));
    for (const [index, text] of `You said: ${userMessage.parts[0].content.value}`.match(/\S+\s*/g).entries()) {
      const artifact = { artifactId: "answer", parts: [{ text }] };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append: index > 0 })));
    }
    const status = { state: "TASK_STATE_COMPLETED" };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    bus.finished();
  },
  async cancelTask() {},
};

const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const sign = generateAgentCardSignature(privateKey, { alg: "ES256", kid: "key", typ: "JOSE" });
const handler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor, ...Array(4), sign);

const app = express();
app.get("/.well-known/jwks.json", (_, reply) => reply.json({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "key" }] }));
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: handler }));
app.use(jsonRpcHandler({ requestHandler: handler, userBuilder: UserBuilder.noAuthentication }));
const server = app.listen(process.env.PORT, "127.0.0.1");
