// Keeps each `data-live` part of the page equal to what the server would render now.
// It asks for the page again, so the cost is the same whether one agent changed or ten thousand.

const LEAST_PAUSE = 1000;
const PAUSE_PER_WAIT = 10; // times the last request's duration, so a slow registry is asked less often
const TYPING_PAUSE = 120;
const AIMING = 2500; // a list's rows stay in place for this long after the pointer moves over it
const ROW = ":is(tr, li, .webhook)[id]";

const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
const trouble = document.getElementById("trouble");
const paused = document.getElementById("paused");
let timer, request, pressed, pointed, pointedAt;

function refreshIn(delay, options) {
  clearTimeout(timer);
  request?.abort();
  timer = setTimeout(refresh, delay, options);
}

function get(url, signal) {
  return fetch(url, { headers: { "X-CSRF-Token": sessionKey() }, redirect: "manual", signal });
}

async function refresh({ asked = false } = {}) {
  if (document.hidden) return;
  const { signal } = (request = new AbortController());
  const started = performance.now();
  try {
    const reply = await get(location, AbortSignal.any([signal, AbortSignal.timeout(20_000)]));
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const hasEnded = reply.type === "opaqueredirect";
    if (reply.ok) show(page, asked);
    // The session has ended, or the agent is gone. A reload would lose what has been typed in a dialog.
    else if ((hasEnded || reply.status === 404) && !document.querySelector("dialog[open]")) return location.reload();
    const cause = hasEnded ? "Your session has ended." : page.getElementById("cause")?.textContent;
    complain(reply.ok ? "" : (cause ?? `The registry answered ${reply.status}.`));
  } catch {
    if (signal.aborted) return;
    complain("The registry does not answer. This is what it last said; trying again.");
  }
  refreshIn(Math.min(30_000, Math.max(LEAST_PAUSE, (performance.now() - started) * PAUSE_PER_WAIT)));
}

function complain(text) {
  if (trouble.textContent !== text) guardingClicks(() => (trouble.textContent = text));
}

function show(page, asked) {
  const words = asked ? "" : reasonToPause(page);
  if (paused.textContent !== words) paused.textContent = words;
  if (words) return;
  if (!asked) return guardingClicks(() => replaceParts(page, false));
  replaceParts(page, true);
  document.getElementById("said").textContent = document.querySelector("[data-summary]")?.textContent;
}

function reasonToPause(page) {
  const selection = getSelection();
  const parts = [...shown.keys()].map((id) => document.getElementById(id));
  if (!selection.isCollapsed && parts.some((part) => selection.containsNode(part, true))) {
    return "Updates are paused while text is selected.";
  }
  const target = pointed && document.elementFromPoint(...pointed);
  const part = target?.closest(ROW)?.closest("[data-live]");
  const isAiming = part && (target.closest("button, .button") || performance.now() - pointedAt < AIMING);
  const rowsOf = (within) => [...(within?.querySelectorAll(ROW) ?? [])].map((row) => row.id).join();
  return isAiming && rowsOf(part) !== rowsOf(page.getElementById(part.id)) ? "Updates are paused while you point at a row." : "";
}

function replaceParts(page, asked) {
  for (const [id, before] of shown) {
    const part = document.getElementById(id);
    const fresh = page.getElementById(id);
    if (!fresh) return location.reload(); // the viewer's rights have changed
    if (fresh.innerHTML === before || (!asked && inUse(part))) continue;
    shown.set(id, fresh.innerHTML);
    showLocalTimes(fresh);
    if (!asked) markChangedRows(fresh);
    for (const opened of part.querySelectorAll("details[id][open]")) page.getElementById(opened.id)?.toggleAttribute("open", true);
    const focused = part.contains(document.activeElement) && selectorOf(document.activeElement);
    part.replaceChildren(...fresh.childNodes);
    if (focused) part.querySelector(focused)?.focus({ preventScroll: true });
  }
}

// Makes a change to the page, and briefly disables each button that it has added or moved.
function guardingClicks(change) {
  const controls = () => [...document.querySelectorAll("main :is(button, .button)")];
  const placeOf = (control) => {
    const { x, y } = control.getBoundingClientRect();
    return [control.closest(ROW)?.id, control.value, x >> 3, y >> 3].join();
  };
  const before = new Set(controls().map(placeOf));
  change();
  holdOff(controls().filter((control) => !before.has(placeOf(control))));
}

// Whether replacing the part now would lose a click, an open confirmation or a form's progress.
function inUse(part) {
  return part.contains(pressed) || part.querySelector("[aria-busy], :popover-open");
}

function markChangedRows(fresh) {
  for (const row of fresh.querySelectorAll("[data-status]")) {
    row.classList.toggle("changed", document.getElementById(row.id)?.dataset.status !== row.dataset.status);
  }
}

function selectorOf(element) {
  if (element.id) return `#${CSS.escape(element.id)}`;
  const link = element.getAttribute("href");
  const row = element.closest(ROW);
  return `${row ? `#${CSS.escape(row.id)} ` : ""}${link ? `[href="${CSS.escape(link)}"]` : element.localName + (row ? "" : ":not(button)")}`;
}

function filter(form) {
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim())));
  history.replaceState(null, "", form.action + (query && `?${query}`));
  refreshIn(TYPING_PAUSE, { asked: true });
}

async function suggest(field) {
  const typed = field.value;
  const query = new URLSearchParams({ of: field.dataset.suggest, q: typed });
  const names = await get(`${document.documentElement.dataset.root}/suggestions?${query}`)
    .then((reply) => reply.json())
    .catch(() => []); // the next refresh says what is wrong
  if (field.value === typed) field.list.replaceChildren(...names.map((name) => new Option(name)));
}

for (const form of document.querySelectorAll("[data-as-you-type]")) {
  const typed = ({ target, isComposing }) => {
    if (isComposing) return; // an input method is still composing the word
    if (target.list) suggest(target);
    // A skill or a tag is matched whole, so filtering by half of one would only empty the list.
    if (!target.list || !target.value || [...target.list.options].some(({ value }) => value === target.value)) filter(form);
  };
  form.addEventListener("input", typed);
  form.addEventListener("compositionend", typed);
  form.addEventListener("change", ({ target }) => target.list && filter(form));
  form.addEventListener("focusin", ({ target }) => target.list && suggest(target));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    filter(form);
  });
}

addEventListener("pointermove", ({ clientX, clientY, pointerType }) => {
  pointed = pointerType === "touch" ? null : [clientX, clientY];
  pointedAt = performance.now();
});
document.documentElement.addEventListener("pointerleave", () => (pointed = null));
addEventListener("pointerdown", ({ target }) => (pressed = target));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(name, () => (pressed = null));
addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(LEAST_PAUSE);
