// Keeps each `data-live` part of the page equal to what the server would render now.
// It asks for the page again, so the cost is the same whether one agent changed or ten thousand.

const LEAST_PAUSE = 1000;
const PAUSE_PER_WAIT = 10; // a slow registry is asked less often
const TYPING_PAUSE = 120;
const ROW = ":is(tr, li)[id]";

const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
const trouble = document.getElementById("trouble");
const paused = document.getElementById("paused");
let timer, request, pressed;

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
    if (reply.ok) show(page, asked);
    // The session has ended, or the agent is gone.
    else if (reply.type === "opaqueredirect" || reply.status === 404) return location.reload();
    complain(reply.ok ? "" : (page.getElementById("cause")?.textContent ?? `The registry answered ${reply.status}.`));
  } catch {
    if (signal.aborted) return;
    complain("The registry does not answer. This is what it last said; trying again.");
  }
  refreshIn(Math.min(30_000, Math.max(LEAST_PAUSE, (performance.now() - started) * PAUSE_PER_WAIT)));
}

function complain(text) {
  if (trouble.textContent !== text) trouble.textContent = text;
}

function show(page, asked) {
  const selection = getSelection();
  const isSelected = (part) => !selection.isCollapsed && selection.containsNode(part, true);
  const isPaused = !asked && [...shown.keys()].some((id) => isSelected(document.getElementById(id)));
  const words = isPaused ? "Updates are paused while text is selected." : "";
  if (paused.textContent !== words) paused.textContent = words;
  if (isPaused) return;
  for (const [id, before] of shown) {
    const part = document.getElementById(id);
    const fresh = page.getElementById(id);
    if (!fresh) return location.reload(); // the viewer's rights have changed
    if (fresh.innerHTML === before || (!asked && inUse(part))) continue;
    shown.set(id, fresh.innerHTML);
    if (!asked) markChangedRows(fresh);
    const focused = part.contains(document.activeElement) && selectorOf(document.activeElement);
    part.replaceChildren(...fresh.childNodes);
    if (focused) part.querySelector(focused)?.focus({ preventScroll: true });
  }
  if (asked) document.getElementById("said").textContent = document.querySelector("[data-summary]")?.textContent;
}

// Replacing it would lose a click, a question or a form's progress.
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
  return `${element.closest(ROW) ? `#${element.closest(ROW).id} ` : ""}${link ? `[href="${CSS.escape(link)}"]` : element.localName}`;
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
    if (isComposing) return; // pinyin is not yet the word
    if (target.list) suggest(target);
    // A skill or a tag is matched whole, so half of one would only empty the list.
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

addEventListener("pointerdown", ({ target }) => (pressed = target));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(name, () => (pressed = null));
addEventListener("visibilitychange", () => refreshIn(0));
refreshIn(LEAST_PAUSE);
