// The wizard's forms work as plain posts. This makes them save and redraw as each answer is given, without losing what
// is typed or clicked in the meantime.
(() => {
  "use strict";

  const on = (name, listener) => document.addEventListener(name, listener);
  const form = () => document.querySelector("form[data-step]");
  const inStep = (event) => event.target.closest?.("form[data-step]");

  // A redraw moves things, so it waits until a click has landed.
  let pressing = false;
  let wanted = false;
  const refresh = () => {
    wanted = pressing;
    if (!pressing && form()) htmx.trigger(form(), "refresh");
  };
  const release = () => setTimeout(() => {
    pressing = false;
    if (wanted) refresh();
  });
  on("pointerdown", (event) => { pressing = !event.target.closest("select"); });
  for (const name of ["pointerup", "pointercancel", "keydown"]) on(name, release);

  on("change", (event) => {
    if (inStep(event) && !event.target.selectedOptions?.[0]?.matches("[data-other]")) refresh();
  });

  // What was entered after a request left is newer than its answer.
  const entered = new Map();
  const ticks = (control) => control.type === "checkbox" || control.type === "radio";
  let pause;
  on("input", (event) => {
    const control = event.target;
    if (!inStep(event)) return;
    entered.delete(control);
    entered.set(control, ticks(control) ? control.checked : control.value);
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
  let waiting = 0;
  on("htmx:config:request", (event) => {
    if (!inStep(event)) return;
    clearTimeout(pause);
    waiting++;
    document.documentElement.dataset.saving = "";
  });
  on("htmx:before:request", (event) => {
    if (!inStep(event)) return;
    const { request } = event.detail.ctx;
    request.body = new URLSearchParams(new FormData(form()));
    if (request.submitter) request.body.append(pressed.name, pressed.value);
    entered.clear();
  });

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
  const typing = (control) => control === document.activeElement && control.selectionStart != null;

  on("htmx:finally:request", (event) => {
    if (!inStep(event)) return;
    const { request, status, response } = event.detail.ctx;
    if (request.submitter) pressed = null;
    if (status === "swapped" && (response.status === 200 || response.status === 422)) {
      for (const control of form().elements) {
        if (!entered.has(control) && (request.submitter || !typing(control))) redraw(control);
      }
      for (const [control, value] of entered) {
        if (ticks(control)) control.checked = value;
        else if (control.value !== value) control.value = value;
      }
      for (const fold of form().querySelectorAll("details[data-opens]")) fold.open = true;
      form().querySelector("[autofocus]")?.focus();
    }
    if (--waiting === 0 && !response?.headers.has("HX-Redirect")) delete document.documentElement.dataset.saving;
  });

  // The review's YAML is the one answer that is not saved until a button is pressed.
  addEventListener("beforeunload", (event) => {
    const yaml = form()?.elements.yaml;
    if (yaml && yaml.value !== yaml.defaultValue && !("saving" in document.documentElement.dataset)) event.preventDefault();
  });

  // The browser's own copy of a page would show answers that have been changed since.
  addEventListener("pageshow", (event) => { if (event.persisted && form()) location.reload(); });
})();
