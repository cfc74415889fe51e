// Sends the form's message through the gateway, and shows the reply as it arrives. A reply is never rendered as HTML.

const form = document.getElementById("call");
const turns = document.getElementById("turns");
const sampleForm = document.getElementById("sample");
const { text: field, data, task, context, send, cancel, restart, csrf } = form.elements;
const { root } = document.documentElement.dataset;
const PROMPT = field.placeholder;
const WAITING = { "input-required": "Waits for your answer", "auth-required": "Asks for credentials" };
const TONES = { completed: "live", failed: "down", rejected: "down", canceled: "stopped", "input-required": "awaiting", "auth-required": "awaiting" };
let latest; // the latest turn

async function* post(body, signal) {
  const reply = await fetch(form.action, { method: "POST", body: new URLSearchParams(body), redirect: "manual", signal });
  if (!reply.ok) throw new Error(await refusalIn(reply));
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

function addTurn(sent, sentData) {
  const item = turns.appendChild(document.getElementById("turn").content.firstElementChild.cloneNode(true));
  const [said, answer, attachments, state, remark, record, save] = item.querySelectorAll("[data-part]");
  said.textContent = `${sent}\n${sentData}`.trim();
  return { sent, sentData, answer, attachments, state, remark, record, save, task: "", request: new AbortController() };
}

function showState(turn, words, tone, remark) {
  Object.assign(turn.state, { textContent: words, className: `status ${tone ?? "pending"}` });
  turn.remark.textContent = remark;
}

function showPiece(turn, piece) {
  if (piece.replaces) turn.answer.textContent = turn.attachments.textContent = "";
  turn.answer.append(piece.text);
  turn.attachments.append(...piece.attachments.map((attachment) => `${attachment}\n`));
  turn.task = piece.task;
  showTaskState(turn, piece);
}

function showTaskState(turn, { state, remark }) {
  const words = WAITING[state] ?? state[0].toUpperCase() + state.slice(1);
  showState(turn, words, TONES[state], turn.answer.textContent.includes(remark) ? "" : remark);
}

// Sets the conversation and the task that the next message continues.
function continueWith(contextId, taskId) {
  context.value = contextId;
  task.value = taskId;
  send.textContent = taskId ? "Answer" : "Send";
  field.placeholder = taskId ? "Your answer" : PROMPT;
  cancel.hidden = !taskId;
}

function offerSample(turn, agentId) {
  turn.save.hidden = false;
  turn.save.addEventListener("click", () => {
    sampleForm.action = `${root}/agents/${agentId}`;
    sampleForm.elements.send.value = turn.sent;
    sampleForm.elements.data.value = turn.sentData;
    sampleForm.elements.contains.value = [...turn.answer.textContent.trim().split("\n")[0]].slice(0, 80).join("");
    sampleForm.showPopover();
    sampleForm.elements.contains.select();
  });
}

async function converse(turn, body) {
  const isFirst = !context.value; // a sample has no earlier turns
  for await (const piece of post(body, turn.request.signal)) {
    if (piece.call) Object.assign(turn.record, { href: `${root}/calls/${piece.call}`, hidden: false });
    if (piece.gone) continueWith("", "");
    if (piece.error) throw new Error(piece.error + (piece.gone ? " Your next message starts a new conversation." : ""));
    if (!piece.state) continue;
    showPiece(turn, piece);
    if (!piece.last) continue;
    if (isFirst && piece.agent && piece.state === "completed") offerSample(turn, piece.agent);
    return continueWith(piece.context, piece.state in WAITING ? piece.task : "");
  }
  throw new Error("The connection broke. The agent may still be at work.");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (send.ariaBusy || !(field.value + data.value).trim()) return;
  const [turn, body] = [(latest = addTurn(field.value, data.value)), new FormData(form)];
  send.ariaBusy = "true";
  cancel.hidden = restart.hidden = false;
  field.value = data.value = "";
  try {
    await converse(turn, body);
  } catch (error) {
    if (!turn.request.signal.aborted) {
      showState(turn, "No whole reply", "down", error.message);
      field.value ||= turn.sent;
      data.value ||= turn.sentData;
      cancel.hidden = !turn.task && !task.value;
    }
  }
  send.ariaBusy = null;
  field.focus();
});

cancel.addEventListener("click", async () => {
  const turn = latest;
  const taskId = turn.task || task.value;
  try {
    if (!taskId) showState(turn, "Left", "stopped", "The agent has named no task to cancel, so it may still be at work.");
    for await (const piece of taskId ? post({ csrf: csrf.value, cancel: taskId }) : []) {
      if (piece.error) throw new Error(piece.error);
      if (piece.state) showTaskState(turn, piece);
    }
    turn.request.abort();
    continueWith(context.value, "");
  } catch (error) {
    turn.remark.textContent = `It was not canceled. ${error.message}`;
  }
});

restart.addEventListener("click", () => {
  latest.request.abort();
  turns.replaceChildren();
  continueWith("", "");
  restart.hidden = true;
  field.focus();
});

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
