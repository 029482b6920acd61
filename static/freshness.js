// A page that shows the cloud goes by the age of its data, so it warns whatever has fallen silent: Google, Drover, the
// stream or htmx. A page that has no stream, such as a preview, also reads itself again here.
(() => {
  "use strict";

  const on = (name, listener) => document.addEventListener(name, listener);
  const byId = (id) => document.getElementById(id);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const write = (element, text) => { if (element.textContent !== text) element.textContent = text; };

  // The times in a page are the server's. Each drawing says when it was made, which tells how this clock differs.
  let drawnAt = 0;
  let ahead = 0;
  const setClock = (arrivedAt) => {
    const newest = Math.max(0, ...all("[data-now]").map((element) => Number(element.dataset.now)));
    if (newest > drawnAt) [drawnAt, ahead] = [newest, arrivedAt - newest];
  };
  const now = () => Date.now() - ahead;

  const ago = (time) => {
    const seconds = Math.floor((now() - time) / 1000);
    if (seconds < 5) return "just now";
    if (seconds < 60) return `${seconds}s ago`;
    if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
    return `${Math.floor(seconds / 3600)} hours ago`;
  };

  // A reading gets a second more than the server allows it, and a tab that was hidden a moment to catch up.
  const slack = 1000;
  let quietUntil = 0;
  // fault is why the page could not be read again, and offer shows the answer that may not replace it unasked.
  let fault = "";
  let offer = null;

  const tick = () => {
    setClock(Date.now());
    for (const time of all("time[data-now]")) write(time, ago(Date.parse(time.dateTime)));
    const expiries = all("[data-stale-at]").map((element) => element.dataset);
    const overdue = expiries.filter(({ staleAt }) => fault || now() > Number(staleAt) + slack);
    const old = overdue.length > 0 && Date.now() >= quietUntil;
    if (old) {
      const readAt = new Date(Math.min(...overdue.map(({ readAt }) => Number(readAt))));
      const frozen = document.documentElement.classList.contains("updates-paused");
      const next = frozen ? "Unfreeze the view to catch up." : "Drover keeps trying, and this page will follow.";
      write(byId("old-text"), `It shows Google Cloud as of ${readAt.toISOString().slice(11, 19)} UTC. ${fault} ${next}`);
    }
    byId("main").classList.toggle("out-of-date", old || Boolean(offer));
    byId("old").hidden = !old || !byId("stale").hidden;
    byId("changed").hidden = old || !offer;
  };

  const page = (within = document) => within.querySelector("main > .page");
  const ticks = (control) => control.type === "checkbox" || control.type === "radio";
  const touched = (control) => {
    if (ticks(control)) return control.checked !== control.defaultChecked;
    if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
    return control.value !== control.defaultValue;
  };
  const controls = () => all("input[name]:not([type=hidden]), textarea[name], select[name]", page());
  const keyOf = (control) => (ticks(control) ? `${control.name}=${control.value}` : control.name);

  // A morph keeps most controls as they are. Those that it makes anew get back what was entered.
  const redraw = async (answer) => {
    const entered = new Map(controls().filter(touched).map((control) => [keyOf(control), [control.value, control.checked]]));
    for (const element of all("[autofocus]", answer)) element.removeAttribute("autofocus");
    await htmx.swap({ text: page(answer).innerHTML, target: page(), sourceElement: page(), swap: "innerMorph" });
    for (const control of controls().filter((control) => entered.has(keyOf(control)))) {
      const [value, checked] = entered.get(keyOf(control));
      if (ticks(control)) control.checked = checked;
      else if (control.value !== value) control.value = value;
    }
    document.title = answer.title;
  };

  // Hidden fields tie a form to what was shown, so they change only at a person's word. Else a click could consent to
  // steps that nobody has read.
  const ties = (within) => all("form[method=post] input[type=hidden]:not([name=once])", page(within)).map(({ name, value }) => `${name}=${value}`);

  // seen is the last answer. It is null while the page holds the reply to a form, which stays until the cloud changes.
  let seen = byId("reading")?.matches("[data-posted]") ? null : "";
  const take = async (answer) => {
    const [mine, theirs, text] = [ties(document), ties(answer), page(answer).innerHTML];
    const failed = byId("reading").matches("[data-failed]");
    if (mine.some((tie) => !theirs.includes(tie))) {
      offer = () => {
        seen = text;
        return redraw(answer);
      };
    } else {
      if (failed || theirs.length > mine.length || (seen !== null && seen !== text)) await redraw(answer);
      seen = text;
    }
    byId("reading").replaceWith(answer.getElementById("reading") ?? "");
  };

  // A page that stands in for another has nothing to keep, and all of it gives way.
  const becomePage = (answer) => {
    document.title = answer.title;
    document.body.replaceChildren(...answer.body.childNodes);
    htmx.process(document.body);
  };

  // This is always a GET, so no form is ever sent again. The answer is dropped if the person has asked for another since.
  let requests = 0;
  let failures = 0;
  const reread = async () => {
    const reading = byId("reading");
    const [address, before] = [reading.dataset.address || location.pathname + location.search, requests];
    const response = await fetch(address, { headers: { "HX-Request": "true", "Drover-Reread": "true" }, signal: AbortSignal.timeout(60000) });
    const text = await response.text();
    if (before !== requests) return;
    failures = response.status >= 500 ? failures + 1 : 0;
    const type = response.headers.get("Content-Type") ?? "";
    const redirect = response.headers.get("HX-Redirect");
    const answer = new DOMParser().parseFromString(text, "text/html");
    const drawn = type.startsWith("text/html") && page(answer);
    [fault, offer] = ["", null];
    if (reading.matches("[data-stands-in]")) {
      if (response.status >= 500) return;
      if (drawn) return becomePage(answer);
      reading.remove();
      location.replace(redirect ?? address);
    } else if (redirect) {
      offer = () => location.assign(redirect);
      if (!controls().some(touched)) offer();
    } else if (drawn) {
      await take(answer);
    } else if (response.status === 401) {
      fault = "You have been signed out.";
    } else {
      fault = type.startsWith("text/plain") ? text.trim().replace(/\.?$/, ".") : `Drover answered with status ${response.status}.`;
    }
  };

  let rereadAt = Date.now();
  let rereading = false;
  const rereadIfDue = async () => {
    const every = Number(byId("reading")?.dataset.every);
    const busy = rereading || document.querySelector("form.htmx-request");
    const pause = every + 2000 * Math.min(failures, 5); // Google may be refusing because it is asked too often
    if (!every || busy || document.hidden || !window.htmx || Date.now() < rereadAt + pause) return;
    rereading = true;
    await reread().catch(() => { fault = "Drover cannot be reached."; });
    [rereading, rereadAt] = [false, Date.now()];
    tick();
  };

  on("htmx:before:request", (event) => { if (event.target.matches?.("form")) requests++; });
  on("htmx:after:request", (event) => {
    const { response, text } = event.detail.ctx;
    const reading = byId("reading") && new DOMParser().parseFromString(text, "text/html").getElementById("reading");
    if (!reading || response.status >= 500) return;
    [seen, fault, offer, rereadAt] = [reading.matches("[data-posted]") ? null : "", "", null, Date.now()];
    byId("reading").replaceWith(reading);
  });
  on("htmx:after:swap", tick);
  on("click", async (event) => {
    if (!offer || !event.target.closest("#changed button")) return;
    const show = offer;
    offer = null;
    await show();
    byId("main").focus();
    tick();
  });
  on("visibilitychange", () => { if (byId("old").hidden) quietUntil = Date.now() + 3000; });

  setClock(Date.now() - (performance.now() - (performance.getEntriesByType("navigation")[0]?.responseStart ?? 0)));
  tick();
  setInterval(() => {
    tick();
    rereadIfDue();
  }, 500);
})();
