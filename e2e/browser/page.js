// Runs in every document before the page's own scripts, and finds things the way a person does: by their words.
window.tester = (() => {
  const words = (text) => (text ?? "").replace(/\s+/g, " ").trim();
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const name = (element) => words(element.getAttribute("aria-label") ?? element.innerText);
  const named = (selector, text) => {
    const all = shown(selector);
    return all.find((element) => name(element) === text) ?? all.find((element) => name(element).startsWith(text));
  };
  const field = (label) =>
    named("label, input[aria-label], select[aria-label], textarea[aria-label]", label) ?? shown(`[name="${CSS.escape(label)}"]`)[0];
  const control = (element) => element?.control ?? element;

  let leaving = false;
  addEventListener("submit", (event) => { leaving ||= !event.defaultPrevented; });
  navigation.addEventListener("navigate", (event) => { leaving ||= !event.destination.sameDocument; });

  const press = (element) => {
    if (!element || control(element).disabled) return false;
    element.scrollIntoView({ block: "center" });
    element.focus();
    element.click();
    return true;
  };

  return {
    settled: () => !leaving && document.readyState === "complete" && !document.querySelector(".htmx-request:not([data-live])"),
    shows: (text) => words(document.body.innerText).includes(text),
    click: (text) => press(named("main :is(a, button, summary, label, input[aria-label])", text) ?? named("a, button", text)),
    clickOn: (selector) => press(shown(selector)[0]),
    value: (label) => control(field(label)).value,
    fill(label, value) {
      const input = control(field(label));
      const option = [...(input?.options ?? [])].find((option) => option.value === value || words(option.text) === value);
      if (!input || (input.options && !option)) return false;
      input.focus();
      input.value = option?.value ?? value;
      for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
      return true;
    },
    async faults() {
      const { violations } = await axe.run();
      const faults = violations.flatMap((v) => v.nodes.map((node) => `${v.id} at ${node.target}: ${words(node.failureSummary)}`));
      const { scrollWidth, clientWidth } = document.documentElement;
      for (const button of shown(".table .button").filter((button) => button.getBoundingClientRect().right > clientWidth)) {
        faults.push(`the button "${name(button)}" is off the screen`);
      }
      return scrollWidth > clientWidth ? [...faults, `the page is ${scrollWidth}px wide in a window of ${clientWidth}px`] : faults;
    },
  };
})();
