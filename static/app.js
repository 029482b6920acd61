// Everything here is delegated from the document, so it also serves what htmx swaps in later.
// Pages work without it, less their live updates.
(() => {
  "use strict";

  const on = (name, listener) => document.addEventListener(name, listener);
  const byId = (id) => document.getElementById(id);
  const isLive = (event) => event.target.matches?.("[data-live]");
  const announce = (text) => {
    if (byId("status").textContent !== text) byId("status").textContent = text;
  };
  const signIn = () => location.assign("/sign-in?next=" + encodeURIComponent(location.pathname + location.search));

  // Silence looks like health, so a stream is stale once it has missed two heartbeats or failed to reconnect.
  const twoHeartbeats = 35000;
  let staleTimer;
  const showStale = () => { byId("stale").hidden = false; };
  const heard = (expectMore) => {
    clearTimeout(staleTimer);
    byId("stale").hidden = true;
    if (expectMore) staleTimer = setTimeout(() => document.hidden || held || showStale(), twoHeartbeats);
  };
  on("htmx:sse:after:connection", () => heard(true));
  on("htmx:sse:close", (event) => {
    heard(false);
    if (event.detail.reason === "message") document.querySelector("[data-pause]")?.remove();
  });
  on("htmx:sse:error", (event) => {
    if (event.detail.status === 401) signIn();
    else if (event.detail.connection?.attempt > 1) showStale();
  });

  // Pausing holds messages back instead of dropping them, so the log has no gap afterwards.
  let held, release;
  const togglePause = () => {
    if (held) release();
    held = held ? null : new Promise((resolve) => { release = resolve; });
    document.documentElement.classList.toggle("updates-paused", Boolean(held));
    announce(held ? "Live updates are paused." : "Live updates are on.");
  };

  // A log follows its end only while the reader is there.
  const logs = () => [...document.querySelectorAll("[data-follow]")];
  const toEnd = (log) => { log.scrollTop = log.scrollHeight; };
  let following = [];
  on("htmx:sse:before:message", (event) => {
    heard(true);
    if (held) event.detail.waitUntil(held);
    following = logs().filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight < 24);
  });
  on("htmx:sse:after:message", (event) => {
    following.forEach(toEnd);
    const milestone = event.target.querySelector("[data-announce]");
    if (milestone) announce(milestone.textContent);
  });

  // A failed htmx request leaves the page as it is and says why in the banner. A stream's first connection is retried,
  // and so is a form that only asks, if the fault may pass. A panel that reads itself again says why it does.
  const asks = (event) => event.target.matches?.("form[hx-get]");
  const isQuiet = (event) => event.target.matches?.("[data-quiet]");
  let retryTimer;
  const failed = (event, message, mayPass) => {
    if (isQuiet(event)) return;
    if (isLive(event)) {
      showStale();
      setTimeout(() => htmx.trigger(event.target, "retry"), 2000);
      return;
    }
    byId("trouble-text").textContent = message;
    byId("trouble").hidden = false;
    if (asks(event) && mayPass) retryTimer = setTimeout(() => htmx.trigger(event.target, "retry"), 3000);
  };
  on("htmx:before:request", (event) => {
    if (asks(event)) clearTimeout(retryTimer);
    else if (!isLive(event) && !isQuiet(event)) byId("trouble").hidden = true;
  });
  on("htmx:after:request", (event) => { if (asks(event)) byId("trouble").hidden = true; });
  on("htmx:error", (event) => failed(event, "Drover cannot be reached. Keep this tab open, and nothing you typed is lost.", true));
  on("htmx:response:error", (event) => {
    const { response, text } = event.detail.ctx;
    const plain = response.headers.get("Content-Type")?.startsWith("text/plain");
    if (response.status === 401) signIn();
    else if (response.status !== 422) failed(event, plain ? text : `Drover answered with status ${response.status}.`, response.status >= 500);
  });

  const copy = async (button) => {
    const source = button.closest(".code").querySelector("pre");
    // Browsers offer the clipboard only over HTTPS and on loopback; elsewhere the text is left selected.
    if (!navigator.clipboard) return getSelection().selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent);
    button.classList.add("copied");
    announce("Copied.");
    setTimeout(() => button.classList.remove("copied"), 1500);
  };

  // A finding's link selects its line in the text that was typed.
  const selectLine = (event, link) => {
    const text = document.querySelector(link.hash);
    if (!text) return;
    event.preventDefault();
    const lines = text.value.split("\n").slice(0, link.dataset.line);
    const end = lines.join("\n").length;
    text.focus();
    text.setSelectionRange(end - lines.at(-1).length, end);
    text.scrollTop = (lines.length - 5) * parseFloat(getComputedStyle(text).lineHeight);
  };

  on("click", (event) => {
    const control = event.target.closest("a, button");
    if (control?.matches('[aria-disabled="true"]')) event.preventDefault();
    else if (control?.matches("[data-copy]")) copy(control);
    else if (control?.matches("[data-pause]")) togglePause();
    else if (control?.matches("[data-back]")) history.back();
    else if (control?.matches("[data-line]")) selectLine(event, control);
  });

  // Without htmx a page would never follow the cloud, so a copy that did not arrive is asked for again.
  const ensureHtmx = () => {
    if (window.htmx) return;
    const script = Object.assign(document.createElement("script"), { src: byId("htmx-script").src });
    script.addEventListener("error", () => {
      script.remove();
      setTimeout(ensureHtmx, 3000);
    });
    document.head.append(script);
  };

  // A form that was drawn into the page later has no key of its own. The page's makes it act once.
  on("submit", ({ target }) => { if (target.elements.once) target.elements.once.value = document.body.dataset.formKey; });

  // A button carries out the preview beside it. It is off while that is not the preview of what has been typed.
  const holdOutdatedButtons = () => {
    const typed = [...document.querySelectorAll("[data-previews] input:not([type=hidden])")];
    for (const button of typed.length ? document.querySelectorAll("main form[method=post] button") : []) {
      const previewed = new URL(button.form.action).searchParams;
      button.disabled = typed.some(({ name, value }) => previewed.get(name) !== value);
    }
  };
  on("input", holdOutdatedButtons);
  on("htmx:after:swap", holdOutdatedButtons);
  addEventListener("pageshow", holdOutdatedButtons);

  // A sign-in link carries the token after "#", which browsers never send, so that no log or proxy sees it. Pasted into
  // the sign-in page, it loads nothing. In a browser that is signed in, it arrives at another page.
  const followSignInLink = () => {
    const token = new URLSearchParams(location.hash.slice(1)).get("token");
    if (!token) return;
    const here = location.pathname + location.search;
    history.replaceState(null, "", here);
    if (!document.querySelector("#sign-in, form[action='/sign-out']")) return;
    const form = Object.assign(document.createElement("form"), { method: "post", action: "/sign-in", hidden: true });
    for (const [name, value] of Object.entries({ token, next: byId("sign-in")?.elements.next.value ?? here })) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    document.body.appendChild(form).submit();
  };
  addEventListener("hashchange", followSignInLink);

  on("DOMContentLoaded", () => {
    ensureHtmx();
    logs().forEach(toEnd);
    followSignInLink();
  });
})();
