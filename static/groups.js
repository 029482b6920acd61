// A menu is a <details>. This closes it on a click elsewhere or on Escape, as people expect of a menu.
(() => {
  "use strict";

  const open = () => document.querySelector("details.menu[open]");
  document.addEventListener("click", (event) => {
    if (open() && !open().contains(event.target)) open().open = false;
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !open()) return;
    open().querySelector("summary").focus();
    open().open = false;
  });
})();
