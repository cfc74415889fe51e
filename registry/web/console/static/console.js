// The script of every page. It runs before the first paint, so that a chosen theme does not flash.
"use strict";

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

// The half of the session's secret that its cookie lacks.
const sessionKey = () => localStorage.getItem(`key:${document.documentElement.dataset.root}`) ?? "none";

const HOLD_OFF = 900; // about the time that it takes to see that a page has changed, and to stop a click
const TIME_FORMATS = {
  clock: { hour: "2-digit", minute: "2-digit" },
  day: { month: "short", day: "numeric" },
  minute: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" },
  second: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" },
  full: { dateStyle: "medium", timeStyle: "long" },
};
const timeFormats = {};

function localTime(moment, format) {
  timeFormats[format] ??= new Intl.DateTimeFormat(undefined, TIME_FORMATS[format]);
  return timeFormats[format].format(new Date(moment));
}

// The server writes times in UTC, since it does not know the viewer's zone.
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = localTime(time.dateTime, "full");
    if (time.dataset.format) time.textContent = localTime(time.dateTime, time.dataset.format);
  }
  for (const bar of root.querySelectorAll("[data-from]")) {
    bar.title = `${localTime(bar.dataset.from, "minute")}: ${bar.dataset.tip}`;
  }
}

// Ignores clicks on controls for a moment, since one that has just moved under the pointer was not aimed at.
function holdOff(controls) {
  for (const control of controls) control.classList.add("held-off");
  setTimeout(() => controls.forEach((control) => control.classList.remove("held-off")), HOLD_OFF);
}

// Puts the cursor at a line and a column, which count from 1 and in code points.
function goTo(field, line, column) {
  const lines = field.value.split("\n");
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n");
  field.focus();
  field.setSelectionRange(before.length, before.length + 1);
  field.scrollTop = (line - 4) * parseFloat(getComputedStyle(field).lineHeight);
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = document.documentElement.dataset.theme ? "" : system === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

async function copy(button) {
  const code = button.closest("figure").querySelector("pre");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // over plain HTTP, a page has no clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
  const place = target.closest("[data-line]")?.dataset;
  if (place) goTo(document.querySelector("textarea"), place.line, place.column);
});

// The second click of a double click may land on the page that the first one opened.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault(), true);

// A field for a time shows the viewer's zone, and the hidden field after it holds the same moment in UTC.
addEventListener("input", ({ target }) => {
  if (target.type === "datetime-local") target.nextElementSibling.value = target.value && new Date(target.value).toISOString();
}, true);

addEventListener("keydown", (event) => {
  const search = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
});

// Marks a submitted form as busy, so that it shows that it is waiting and cannot be sent twice.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  for (const field of form.querySelectorAll("[data-key]")) field.value = sessionKey();
  sessionStorage.setItem("submitted", "true");
  if (form.action.endsWith("/sign-out")) sessionStorage.clear();
  if (form.querySelector("[aria-busy]")) event.preventDefault();
  else event.submitter?.setAttribute("aria-busy", "true");
});

addEventListener("DOMContentLoaded", () => {
  showLocalTimes(document);
  for (const field of document.querySelectorAll("[type=datetime-local]")) {
    const moment = new Date(field.nextElementSibling.value);
    if (+moment) field.value = new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  }
  // After a form removes a row, the next row moves up under the pointer.
  if (sessionStorage.getItem("submitted")) holdOff([...document.querySelectorAll(":is(tr, li, .webhook) button")]);
  sessionStorage.removeItem("submitted");
  // Save drafts: no page is cached, so a long text would not survive Back, a reload or signing in again.
  for (const field of document.querySelectorAll("[data-draft]")) {
    field.value ||= sessionStorage.getItem(`draft:${field.name}`) ?? "";
    field.addEventListener("input", () => sessionStorage.setItem(`draft:${field.name}`, field.value));
  }
  document.querySelector("[data-line]")?.click();
  // The server renders a dialog already open, so that its content is current. Make it modal.
  for (const dialog of document.querySelectorAll("dialog[data-over]")) {
    dialog.open = false;
    dialog.showModal();
    history.replaceState(null, "", dialog.dataset.over);
  }
});

addEventListener("pageshow", () => {
  document.querySelector("[aria-busy]")?.removeAttribute("aria-busy");
  // Replace the history entry, so that a reload neither repeats a notice nor sends a form again.
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
});
