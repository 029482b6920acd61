// The wizard's forms work as plain posts. This makes them save and redraw as each answer is given, without losing what
// is typed or clicked in the meantime.
//
// A post names its fields and says what they showed, so it can be sent late. Until Drover has answered one, the tab keeps
// a copy, and whichever page it opens next sends that.
(() => {
  "use strict";

  const on = (name, listener) => document.addEventListener(name, listener);
  const form = () => document.querySelector("form[data-step]");
  const inStep = (event) => event.target.closest?.("form[data-step]");
  const ticks = (control) => control.type === "checkbox" || control.type === "radio";
  const retryAfter = 3000;

  // ---- What is not saved yet ----

  // Each holds entries by their control's id. Those that were entered after a request left are newer than its answer.
  let sent = new Map();
  let entered = new Map();
  const unsaved = () => [...sent.values(), ...entered.values()].filter((entry) => entry.seal !== undefined);

  const enter = (control) => {
    const field = control.name.replace(/^other:/, "");
    const { id, value, checked } = control;
    entered.delete(id);
    entered.set(id, { field, value, checked, seal: form().elements[`was:${field}`]?.value });
  };

  // An entry whose field a redraw has taken away is sent all the same, for Drover to place it or say that it cannot.
  const body = () => {
    const values = new URLSearchParams(new FormData(form()));
    for (const { field, value, seal } of unsaved()) {
      values.append("edited", field);
      if (values.has(`was:${field}`)) continue;
      values.set(`was:${field}`, seal);
      values.set(field, value);
    }
    return values;
  };
  const quietPost = () => ({ url: form().getAttribute("action"), body: `${body()}&quiet=` });

  // A browser may refuse storage, or have too little. The page then still holds the answers, and still sends them.
  const stored = (use) => {
    try {
      return use(sessionStorage);
    } catch {
      return undefined;
    }
  };
  const ownCopy = `unsent ${Date.now()}`;
  const earlierCopies = (stored(Object.keys) ?? []).filter((key) => key.startsWith("unsent ")).sort();

  let waiting = 0;
  let leaving = false;
  const note = () => {
    const any = unsaved().length > 0;
    stored((storage) => (any ? storage.setItem(ownCopy, JSON.stringify(quietPost())) : storage.removeItem(ownCopy)));
    document.documentElement.toggleAttribute("data-unsaved", any || earlierCopies.length > 0);
    document.documentElement.toggleAttribute("data-saving", waiting > 0 || leaving);
  };

  const mayPass = (status) => !status || status >= 500 || status === 429;
  const sendEarlierCopies = async () => {
    waiting++;
    note();
    let status;
    while (earlierCopies.length > 0) {
      const { url, body } = JSON.parse(sessionStorage.getItem(earlierCopies[0]));
      status = await fetch(url, { method: "POST", headers: { "HX-Request": "true" }, body: new URLSearchParams(body) })
        .then((response) => response.status, () => 0);
      if (mayPass(status) || status === 401) break;
      sessionStorage.removeItem(earlierCopies.shift());
    }
    if (earlierCopies.length === 0) refresh();
    else if (status !== 401) setTimeout(sendEarlierCopies, retryAfter);
    setTimeout(() => { // By then the refresh has been counted.
      waiting--;
      note();
    });
  };
  addEventListener("load", () => { if (earlierCopies.length > 0) sendEarlierCopies(); });

  // A tab that is closed opens no next page.
  addEventListener("pagehide", () => {
    if (unsaved().length === 0) return;
    const { url, body } = quietPost();
    navigator.sendBeacon(url, new URLSearchParams(body));
  });

  // ---- When to save ----

  // A redraw moves things, so it waits until a click has landed.
  let pressing = false;
  let wanted = false;
  const refresh = () => {
    wanted = pressing;
    if (!pressing && form() && earlierCopies.length === 0) htmx.trigger(form(), "refresh");
  };
  const release = () => setTimeout(() => {
    pressing = false;
    if (wanted) refresh();
  });
  on("pointerdown", (event) => { pressing = !event.target.closest("select"); });
  for (const name of ["pointerup", "pointercancel", "keydown"]) on(name, release);

  // The review waits for a button, since a redraw would change what that button agrees to.
  on("change", (event) => {
    if (inStep(event) && !form().elements.yaml && !event.target.selectedOptions?.[0]?.matches("[data-other]")) refresh();
  });
  // Text that was typed and taken back makes no change event.
  on("focusout", (event) => {
    if (!inStep(event) || form().elements.yaml || !entered.has(event.target.id) || event.target.selectionStart == null) return;
    if (event.target.value === event.target.defaultValue) refresh();
  });

  let pause;
  on("input", (event) => {
    const control = event.target;
    if (!inStep(event)) return;
    enter(control);
    note();
    // A search shows its rows as it is typed, and a long text is saved at each pause.
    if (!control.matches("[data-filter], [data-long]")) return;
    clearTimeout(pause);
    pause = setTimeout(refresh, control.matches("[data-long]") ? 2000 : 150);
  });
  on("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-filter]")) event.preventDefault();
  });

  // One button at a time, so that a double click removes one card.
  let pressed = null;
  document.addEventListener("submit", (event) => {
    if (!inStep(event)) return;
    if (pressed) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      pressed = { name: event.submitter?.name, value: event.submitter?.value };
    }
  }, true);

  // A request may have waited in the queue, so it takes the form as it is now.
  on("htmx:config:request", (event) => {
    if (!inStep(event)) return;
    clearTimeout(pause);
    waiting++;
    note();
  });
  on("htmx:before:request", (event) => {
    if (!inStep(event)) return;
    const { request } = event.detail.ctx;
    request.body = body();
    if (request.submitter) request.body.append(pressed.name, pressed.value);
    [sent, entered] = [entered, new Map()];
  });

  // ---- Taking the answer ----

  // A morph leaves a control that the user has touched as it is, even where a fix has changed its value.
  const redraw = (control) => {
    if (ticks(control)) {
      control.checked = control.defaultChecked;
    } else if (control.options) {
      control.selectedIndex = Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
    } else if ("defaultValue" in control && control.value !== control.defaultValue) {
      control.value = control.defaultValue;
    }
  };
  // Text that was saved at a pause is still being typed, and must not be tidied under the cursor.
  const typing = (control) => control === document.activeElement && control.selectionStart != null && sent.has(control.id);

  const leftOut = () => document.querySelectorAll(".left-out").length;
  let leftOutBefore = 0;
  on("htmx:before:response", () => { leftOutBefore = leftOut(); });

  const takeRedraw = (byButton) => {
    for (const control of form().elements) {
      if (!entered.has(control.id) && (byButton || !typing(control))) redraw(control);
    }
    for (const [id, { value, checked }] of entered) {
      const control = document.getElementById(id);
      if (control && ticks(control)) control.checked = checked;
      else if (control && control.value !== value) control.value = value;
    }
    for (const fold of form().querySelectorAll("details[data-opens]")) fold.open = true;
    form().querySelector("[autofocus]")?.focus();
    if (leftOut() > leftOutBefore) document.getElementById("left-out").scrollIntoView({ block: "nearest" });
  };

  on("htmx:finally:request", (event) => {
    if (!inStep(event)) return;
    const { request, status, response } = event.detail.ctx;
    if (request.submitter) pressed = null;
    leaving ||= Boolean(response?.headers.has("HX-Redirect"));
    if (status === "swapped" && (response.status === 200 || response.status === 422)) {
      takeRedraw(request.submitter);
    } else if (!response?.headers.has("HX-Redirect")) {
      entered = new Map([...sent].filter(([id]) => !entered.has(id)).concat([...entered]));
      if (entered.size > 0 && (mayPass(response?.status) || response.ok)) pause = setTimeout(refresh, retryAfter);
    }
    sent = new Map();
    waiting--;
    note();
  });

  // The browser's own copy of a page would show answers that have been changed since.
  addEventListener("pageshow", (event) => { if (event.persisted && form()) location.reload(); });
})();
