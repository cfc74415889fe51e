// Sends a route's form through the console, which adds the session, and shows the reply as it arrives.

const MOST_SHOWN = 200_000;
const relay = `${document.documentElement.dataset.root}/docs/try`;
const { csrf } = document.querySelector("[data-csrf]").dataset;
let request;

function addressOf(form) {
  const query = new URLSearchParams();
  let path = form.dataset.path;
  for (const [name, text] of new FormData(form)) {
    if (path.includes(`{${name}}`)) path = path.replace(`{${name}}`, encodeURIComponent(text.trim()));
    else for (const value of text.split(/\r?\n/).filter(Boolean)) query.append(name, value);
  }
  return `${relay}${path}?${query}`;
}

async function send(form) {
  request?.abort(); // a stream never ends by itself
  const { signal } = (request = new AbortController());
  const [caption, output] = form.querySelector("figure").children;
  const body = form.querySelector("[data-body]");
  caption.parentNode.hidden = false;
  caption.textContent = "Sending…";
  output.textContent = "";
  try {
    const headers = { "X-CSRF-Token": csrf, ...(body && { "Content-Type": body.dataset.body }) };
    const reply = await fetch(addressOf(form), { method: form.dataset.method, headers, body: body?.value, signal, redirect: "manual" });
    if (reply.type === "opaqueredirect") return void (caption.textContent = "Your session has ended. Reload the page to sign in.");
    caption.textContent = `${reply.status} ${reply.statusText}`;
    const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let chunk; reader && !(chunk = await reader.read()).done; ) {
      output.textContent = (text += chunk.value).slice(0, MOST_SHOWN);
      if (text.length > MOST_SHOWN) {
        caption.textContent += ", cut short here";
        return reader.cancel();
      }
    }
    if (text && /[/+]json/.test(reply.headers.get("content-type"))) output.textContent = JSON.stringify(JSON.parse(text), null, 2);
  } catch (error) {
    caption.textContent = signal.aborted ? "Stopped" : `No whole reply: ${error.message}`;
  }
}

for (const form of document.querySelectorAll("form[data-path]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(form);
  });
}

// An expanded route gets a URL of its own, so that it can be shared.
for (const route of document.querySelectorAll(".operation")) {
  route.open ||= location.hash === `#${route.id}`;
  route.addEventListener("toggle", () => route.open && history.replaceState(null, "", `#${route.id}`));
}
