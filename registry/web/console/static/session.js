// Keeps the session's key in local storage, and opens a page with it. request.py says why a cookie is not enough.
"use strict";

{
  const { key, next, root } = document.currentScript.dataset;
  if (key) {
    localStorage.setItem(`key:${root}`, key);
    location.replace(next);
  } else {
    // Synchronous, so that the page is parsed as the reply to this navigation: focus, anchors and Back work as usual.
    const request = new XMLHttpRequest();
    request.open("GET", location.href, false);
    request.setRequestHeader("Accept", "text/html");
    request.setRequestHeader("X-CSRF-Token", localStorage.getItem(`key:${root}`) ?? "none");
    request.send();
    history.replaceState(null, "", request.responseURL + location.hash);
    const isPage = request.getResponseHeader("Content-Type")?.startsWith("text/html");
    const text = Object.assign(document.createElement("pre"), { textContent: request.responseText });
    document.write(isPage ? request.responseText : text.outerHTML);
  }
}
