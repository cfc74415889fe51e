// What every page does. It runs before the first paint, so that a chosen theme does not flash.
"use strict";

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

// The half of the session's secret that its cookie lacks.
const sessionKey = () => localStorage.getItem(`key:${document.documentElement.dataset.root}`) ?? "none";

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
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
});

// A form that waits for a verdict shows it, and is not sent twice.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  for (const field of form.querySelectorAll("[data-key]")) field.value = sessionKey();
  if (form.action.endsWith("/sign-out")) sessionStorage.clear();
  if (form.querySelector("[aria-busy]")) event.preventDefault();
  else event.submitter?.setAttribute("aria-busy", "true");
});

addEventListener("DOMContentLoaded", () => {
  // No page is cached, so a long text would not survive Back or a reload.
  for (const field of document.querySelectorAll("[data-draft]")) {
    if (performance.getEntriesByType("navigation")[0].type !== "navigate") field.value ||= sessionStorage.getItem(field.name) ?? "";
    field.addEventListener("input", () => sessionStorage.setItem(field.name, field.value));
  }
  // The server renders a dialog open, with what is true at that moment.
  for (const dialog of document.querySelectorAll("dialog[data-over]")) {
    dialog.open = false;
    dialog.showModal();
    history.replaceState(null, "", dialog.dataset.over);
  }
});

addEventListener("pageshow", () => {
  document.querySelector("[aria-busy]")?.removeAttribute("aria-busy");
  // After this, a reload neither repeats a notice nor sends a form again.
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
});
