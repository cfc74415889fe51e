// Sends the form's message through the gateway, and shows the reply as it arrives. A reply is only ever text.

const form = document.getElementById("call");
const turns = document.getElementById("turns");
const { text: field, task, context, send } = form.elements;
const PROMPT = field.placeholder;
const STATES = { "input-required": "Waits for your answer", "auth-required": "Asks for credentials" };
const TONES = { completed: "live", failed: "down", rejected: "down", canceled: "stopped", "input-required": "awaiting", "auth-required": "awaiting" };

async function* pieces(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function refusalIn(reply) {
  if (reply.type === "opaqueredirect") return "Your session has ended. Reload the page to sign in.";
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  return page.getElementById("cause")?.textContent ?? `The registry answered ${reply.status}.`;
}

async function converse() {
  const turn = turns.appendChild(document.getElementById("turn").content.firstElementChild.cloneNode(true));
  const [said, answer, attachments, state, remark] = turn.querySelectorAll("[data-part]");
  const sent = field.value;
  const showState = (words, tone, more) => {
    Object.assign(state, { textContent: words, className: `status ${tone ?? "pending"}` });
    remark.textContent = more;
  };
  const body = new URLSearchParams(new FormData(form));
  said.textContent = sent;
  field.value = "";
  try {
    const reply = await fetch(form.action, { method: "POST", body, redirect: "manual" });
    if (!reply.ok) throw new Error(await refusalIn(reply));
    for await (const piece of pieces(reply)) {
      if (piece.error) throw new Error(piece.error);
      if (!piece.state) continue;
      if (piece.replaces) answer.textContent = attachments.textContent = "";
      answer.append(piece.text);
      attachments.append(...piece.attachments.map((it) => `${it}\n`));
      const words = STATES[piece.state] ?? piece.state[0].toUpperCase() + piece.state.slice(1);
      showState(words, TONES[piece.state], answer.textContent.includes(piece.remark) ? "" : piece.remark);
      if (!piece.last) continue;
      context.value = piece.context;
      task.value = piece.state in STATES ? piece.task : "";
      send.textContent = task.value ? "Answer" : "Send";
      field.placeholder = task.value ? "Your answer" : PROMPT;
      return;
    }
    throw new Error("The connection broke. The agent may still be at work.");
  } catch (error) {
    showState("No whole reply", "down", error.message);
    field.value ||= sent;
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (send.ariaBusy) return;
  send.ariaBusy = "true";
  await converse();
  send.ariaBusy = null;
  field.focus();
});

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
