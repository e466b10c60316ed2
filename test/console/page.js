// What the tests ask of a page. The browser evaluates it beside each question.

const squeeze = (/** @type {string | null | undefined} */ text) => (text ?? "").replace(/\s+/g, " ").trim();

/** Returns what a person would call a control. @param {HTMLElement} control */
function nameOf(control) {
  const label = control.closest("label");
  return squeeze(control.ariaLabel ?? (label?.querySelector(":scope > span > code") ?? label?.querySelector(":scope > span") ?? label ?? control).textContent);
}

/** Reports whether the page has loaded, and has no request under way. */
const idle = () => document.readyState === "complete" && !document.querySelector(".htmx-request, .htmx-swapping, .htmx-settling");

/** Returns the text that shows in a part of the page, with its opening toast, which fades. @param {string} scope */
const textOf = (scope) =>
  squeeze([...document.querySelectorAll(`${scope}, :is(${scope}) [data-flash]`)].map((part) => /** @type {HTMLElement} */ (part).innerText).join(" "));

/** Returns the first control on show that has a name. @param {string} scope @param {string} name */
function find(scope, name) {
  const controls = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(`:is(${scope}) :is(a, button, summary, input, select, textarea)`)]);
  return controls.find((control) => nameOf(control) === name && control.checkVisibility());
}

/** Scrolls to a control, and returns its middle if nothing covers that. @param {HTMLElement | undefined} control */
function reach(control) {
  if (!control) return null;
  control.scrollIntoView({ block: "center" });
  const box = control.getClientRects()[0];
  if (!box) return null;
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  return control.contains(document.elementFromPoint(x, y)) ? { x, y } : null;
}

/** Chooses an option by its words. @param {HTMLElement | undefined} select @param {string} words */
function choose(select, words) {
  const option = [...(select?.querySelectorAll("option") ?? [])].find((option) => squeeze(option.text) === words);
  if (!select || !option) return false;
  select.focus();
  option.selected = true;
  for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, { bubbles: true }));
  return true;
}

/** Returns the placeholders and chosen options that do not fit their controls. */
function clipped() {
  const pen = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  return [...document.querySelectorAll("input, select")].flatMap((control) => {
    const text = control instanceof HTMLSelectElement ? control.selectedOptions[0]?.text : control.matches(":placeholder-shown") && control.getAttribute("placeholder");
    if (!text || !control.checkVisibility()) return [];
    const style = getComputedStyle(control);
    pen.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
    return pen.measureText(text).width > control.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight) + 1 ? [text] : [];
  });
}
