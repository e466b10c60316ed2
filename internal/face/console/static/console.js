// @ts-check
// What the pages need beyond htmx. It is type-checked as it is, and has no build step.

/**
 * @template {Element} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {E[]}
 */
const all = (selector, root = document) => /** @type {E[]} */ ([...root.querySelectorAll(selector)]);

/**
 * @template {Element} [E=HTMLElement]
 * @param {string} selector
 * @param {ParentNode | null} [root]
 * @returns {E | null}
 */
const one = (selector, root = document) => /** @type {E | null} */ (root?.querySelector(selector) ?? null);

/**
 * Handles an event on any element that matches, now or later.
 * @template {Element} [E=HTMLElement]
 * @param {string} type
 * @param {string} selector
 * @param {(element: E, event: CustomEvent) => void} handle
 */
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) handle(/** @type {E} */ (element), /** @type {CustomEvent} */ (event));
  });
}

// Toasts

const toast = /** @type {HTMLElement} */ (one("#toast"));
let toastTimer = 0;

function fadeToast() {
  clearTimeout(toastTimer);
  if (!one(".bad", toast)) toastTimer = setTimeout(() => toast.replaceChildren(), 5000);
}

/** @param {string} text @param {"good" | "bad"} tone */
function say(text, tone) {
  const note = document.createElement("div");
  note.className = `note ${tone}`;
  note.textContent = text;
  toast.replaceChildren(note);
  fadeToast();
}

const flash = one("[data-flash]")?.textContent;
if (flash) say(flash, "good");
on("htmx:afterSwap", "#toast", fadeToast);
on("click", "#toast", () => toast.replaceChildren());
on("htmx:sendError", "form, button, input, select", () => say("Toolwicket cannot be reached. Nothing you typed is lost: try again.", "bad"));

// Times

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto", style: "short" });

function showTimes() {
  for (const time of /** @type {HTMLTimeElement[]} */ (all("time"))) {
    const date = new Date(time.dateTime);
    const minutes = Math.trunc((date.getTime() - Date.now()) / 60000);
    time.title = date.toLocaleString();
    if (minutes === 0) time.textContent = "just now";
    else if (Math.abs(minutes) < 60) time.textContent = relative.format(minutes, "minute");
    else if (Math.abs(minutes) < 24 * 60) time.textContent = relative.format(Math.trunc(minutes / 60), "hour");
    else time.textContent = date.toLocaleDateString(undefined, { dateStyle: "medium" });
  }
}

showTimes();
setInterval(showTimes, 30000);
document.addEventListener("htmx:afterSettle", showTimes);

// Forms

on("submit", "[data-no-submit]", (_, event) => event.preventDefault());
on("paste", "[data-submit-on-paste]", (/** @type {HTMLFormElement} */ form) => setTimeout(() => form.requestSubmit()));
on("click", "[data-check-all]", () => all("[data-check]").forEach((button) => button.click()));

on("htmx:afterRequest", "[data-keep-url]", (/** @type {HTMLFormElement} */ form) => {
  const filled = [...new FormData(form)].flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  history.replaceState(null, "", filled.length ? `?${new URLSearchParams(filled)}` : location.pathname);
});

// A control that saves itself goes back to its stored value if that fails.
on("htmx:afterRequest", "[data-saves]", (control, event) => {
  const saved = event.detail.xhr.status === 200;
  if (control instanceof HTMLSelectElement) {
    for (const option of control.options) {
      if (saved) option.defaultSelected = option.selected;
      else option.selected = option.defaultSelected;
    }
  } else if (control instanceof HTMLInputElement && control.type === "checkbox") {
    const checked = saved ? control.checked : control.defaultChecked;
    for (const twin of /** @type {HTMLInputElement[]} */ (all("[data-twin]"))) {
      if (twin.dataset.twin === control.dataset.twin) twin.checked = twin.defaultChecked = checked;
    }
  }
});

// Fields appear when a check asks for them.
on("htmx:afterSwap", "form.server", (form, event) => {
  const answer = /** @type {HTMLElement} */ (event.target);
  const code = one("[data-code]", answer)?.dataset.code;
  if (code === "needs_sign_in") one("[value=sign_in]", form)?.click();
  if (code === "needs_token") {
    one("[value=bearer]", form)?.click();
    one("[name=bearer]", form)?.focus();
  } else {
    one("[data-focus]", answer)?.focus();
  }
});
on("htmx:oobAfterSwap", "#servers", (servers) => one("[data-check]", servers)?.focus());

// A local server's start is followed for as long as a request beside it waits.
setInterval(() => {
  for (const progress of all("[data-starts]")) {
    const around = progress.closest("form") ?? one(".heading");
    if (around?.matches(".htmx-request, :has(.htmx-request:not([data-starts]))")) progress.dispatchEvent(new Event("poll"));
    else progress.replaceChildren();
  }
}, 1000);

on("click", "[data-add-host]", (button) => {
  const form = button.closest("form");
  const hosts = /** @type {HTMLInputElement} */ (one("[name=hosts]", form));
  hosts.value = [hosts.value.trim(), button.dataset.addHost].filter(Boolean).join(", ");
  one("[data-check]", form)?.click();
});

// In a review, unticking a tool chooses Off, and the reverse.
on("change", ".reviewed li", (item, event) => {
  const tick = /** @type {HTMLInputElement} */ (one("[data-tick]", item));
  const mode = /** @type {HTMLSelectElement} */ (one("[name=mode]", item));
  const off = mode.length - 1;
  if (event.target === mode) tick.checked = mode.selectedIndex !== off;
  if (event.target === tick) {
    const proposed = [...mode.options].findIndex((option) => option.defaultSelected);
    mode.selectedIndex = tick.checked ? Math.min(proposed, off - 1) : off;
  }
});

on("change", "[data-select-all]", (/** @type {HTMLInputElement} */ box) => {
  for (const row of /** @type {HTMLInputElement[]} */ (all("[name=selected]"))) row.checked = box.checked;
});

on("click", "[data-repeat]", (button) => {
  const row = /** @type {HTMLElement} */ (button.previousElementSibling?.cloneNode(true));
  for (const input of /** @type {HTMLInputElement[]} */ (all("input", row))) input.value = "";
  button.before(row);
  one("input", row)?.focus();
});

// A chosen file goes into the form's text area. Unlike File.text, a FileReader heeds a byte order mark.
on("change", "[data-fills]", (/** @type {HTMLInputElement} */ chooser) => {
  const reader = new FileReader();
  reader.onload = () => {
    /** @type {HTMLTextAreaElement} */ (one("textarea", chooser.form)).value = String(reader.result);
    chooser.value = ""; // The same file may be chosen again after an edit.
    chooser.form?.requestSubmit();
  };
  if (chooser.files?.[0]) reader.readAsText(chooser.files[0]);
});
// A plan is of the text that it was made from.
on("input", "[data-planned]", (text) => one(".outcome", text.closest("form"))?.replaceChildren());

on("click", "[data-copy]", async (button) => {
  const text = /** @type {HTMLElement} */ (button.previousElementSibling);
  getSelection()?.selectAllChildren(text); // Plain http has no clipboard, and then this helps.
  await navigator.clipboard?.writeText(text.textContent ?? "");
  if (navigator.clipboard) button.textContent = "Copied";
});

// Rows that open in place

/** @param {HTMLElement} opener @param {boolean} open */
function setOpen(opener, open) {
  const panel = /** @type {HTMLElement} */ (opener.closest("tr")?.nextElementSibling);
  if (open && panel.hidden) opener.dispatchEvent(new Event("opened"));
  panel.hidden = !open;
  opener.ariaExpanded = String(open);
}

on("click", ".opener", (opener) => setOpen(opener, opener.ariaExpanded !== "true"));
on("marked", ".opener", (opener) => setOpen(opener, true));

// An answered call keeps its height, so that no other call's button moves under the pointer.
let answerHeight = 0;
on("htmx:oobBeforeSwap", ".answer", (area) => (answerHeight = area.getBoundingClientRect().height));
on("htmx:oobAfterSwap", ".answer", (area) => (area.style.minHeight = `${answerHeight}px`));

// Focus

// When a swap removes the control in focus, the nearest thing around it takes over. That is never a button.
/** @type {HTMLElement[]} */
let aroundFocus = [];
document.addEventListener("htmx:beforeSwap", () => {
  aroundFocus = [];
  for (let e = one(":focus"); e; e = e.parentElement) aroundFocus.push(e);
});
document.addEventListener("htmx:afterSwap", () => {
  if (aroundFocus[0]?.isConnected !== false || one(":focus")) return;
  const heir = aroundFocus.slice(1).map((e) => (e.isConnected ? e : document.getElementById(e.id))).find((e) => e?.checkVisibility());
  if (heir && !heir.hasAttribute("tabindex")) heir.tabIndex = -1;
  heir?.focus({ preventScroll: true });
});

// A form that reloads its page gets the focus back.
/** @param {HTMLElement} control */
const describe = (control) => [control.closest("form")?.getAttribute("action"), control.getAttribute("name"), control.getAttribute("value"), control.textContent].join("\n");

document.addEventListener("htmx:beforeOnLoad", (event) => {
  const focused = one("form :focus");
  if (focused && /** @type {CustomEvent} */ (event).detail.xhr.getResponseHeader("HX-Refresh")) sessionStorage.setItem("focus", describe(focused));
});
const lastFocus = sessionStorage.getItem("focus");
sessionStorage.removeItem("focus");
if (lastFocus) all("form :is(input, select, button)").find((control) => describe(control) === lastFocus)?.focus({ preventScroll: true });

// Keys

document.addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.closest("input:not([type=checkbox], [type=radio]), textarea, select");
  if (event.key === "Escape") one(".menu[open]")?.removeAttribute("open");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && one("[type=search]")) {
    event.preventDefault();
    one("[type=search]")?.focus();
  } else if (event.key === "?") {
    /** @type {HTMLDialogElement | null} */ (one("#keys"))?.showModal();
  } else if (event.key === "j" || event.key === "k") {
    const rows = all("[data-row]");
    const at = rows.findIndex((row) => row.contains(document.activeElement));
    const row = rows[Math.max(0, Math.min(rows.length - 1, at + (event.key === "j" ? 1 : -1)))];
    // Never a button that answers a call.
    if (row) one("a[href], .opener, [data-tick]", row)?.focus();
  }
});

document.addEventListener("click", (event) => {
  const menu = one(".menu[open]");
  if (menu && !event.composedPath().includes(menu)) menu.removeAttribute("open");
});

// Calls that wait

/** @typedef {{count: number, id?: string, text?: string, path?: string}} Waiting */

/** @param {Waiting} waiting */
function showWaiting({ count }) {
  const badge = /** @type {HTMLElement} */ (one("#waiting"));
  badge.textContent = String(count);
  badge.hidden = count === 0;
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  document.body.dispatchEvent(new Event("live"));
}

/**
 * Browsers allow few connections to one host, so one tab listens for all.
 * @param {string} path
 */
function listen(path) {
  const tabs = new BroadcastChannel(path);
  tabs.onmessage = (event) => showWaiting(event.data);
  const told = new Set();
  const stream = () =>
    new Promise((release) => {
      let first = true;
      const source = new EventSource(path);
      const stop = () => release(source.close());
      addEventListener("pagehide", stop, { once: true });
      source.onerror = () => source.readyState === EventSource.CLOSED && setTimeout(stop, 5000);
      source.onmessage = (event) => {
        const waiting = /** @type {Waiting} */ (JSON.parse(event.data));
        if (!first && waiting.id && !told.has(waiting.id)) notify(waiting);
        first = false;
        told.add(waiting.id);
        showWaiting(waiting);
        tabs.postMessage(waiting);
      };
    });
  const again = () => (navigator.locks ? navigator.locks.request(path, stream) : stream()).then(() => setTimeout(again, 100));
  again();
}

/** @param {Waiting} waiting */
function notify({ id, text, path }) {
  if (!("Notification" in window) || Notification.permission !== "granted" || document.hasFocus()) return;
  try {
    new Notification("A call needs you", { body: text, tag: id }).onclick = () => window.open(path);
  } catch {
    // Browsers on phones show notifications only from a service worker.
  }
}

const live = one("[data-live]")?.dataset.live;
if (live) listen(live);

const notifyButton = one("[data-notify]");
if (notifyButton && "Notification" in window && Notification.permission === "default") {
  notifyButton.hidden = false;
  notifyButton.onclick = () => Notification.requestPermission().then(() => (notifyButton.hidden = true));
}
