// Keeps the page fresh and sends its forms. The server draws everything.
const PAUSE = 1000;
const SETTLE = 600; // how long a button must have stood still before it can be pressed
const GONE = "If `autopilot ui` was restarted, open the new address that it printed. If it has stopped, start it again.";
const unsent = document.getElementById("unsent");
let tag = "";
let latest = 0;
let timer;

// Changes only what differs, so that focus, scrolling, open sections and typed notes all stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // A log that only grew keeps what is selected in it.
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-disabled" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const atEnd = old.matches(".log") && old.scrollHeight - old.scrollTop - old.clientHeight < 24;
  morphChildren(old, fresh);
  if (atEnd) old.scrollTop = old.scrollHeight;
}

// A child with an id is only ever matched by that id: a note stays with its question.
function morphChildren(old, fresh) {
  const kind = (node) => node.getAttribute?.("id") ?? node.nodeName;
  const spare = new Map();
  for (const child of old.childNodes) {
    if (!spare.has(kind(child))) spare.set(kind(child), []);
    spare.get(kind(child)).push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(kind(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) gone.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

// A browser keeps the white space between tags, which would be matched out of order.
function stripWhitespace(root) {
  for (const parent of [root, ...root.querySelectorAll("main, section, div, ul, article, form, .choices > *")]) {
    for (const child of [...parent.childNodes]) {
      if (child.nodeType === Node.TEXT_NODE && !child.nodeValue.trim()) child.remove();
    }
  }
  return root;
}

function showLog(root) {
  for (const log of root.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
}

// Nothing is pressed that the person has not had a look at.
const unsettled = new Map(); // each button that has just changed or moved, with its timer
const changed = new WeakSet(); // forms that are about something else than when they were entered
let pointer = null;
let slidUnder = null; // the button that came to a pointer at rest

const buttonAt = (point) => point && document.elementFromPoint(point.x, point.y)?.closest("button");
const versionOf = (form) => form.elements.seen?.value;
const notes = () => [...document.querySelectorAll("textarea")].filter((note) => note.value.trim());

function placeOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return [Math.round(x), Math.round(y), button.textContent, versionOf(button.form)].join();
}

function unsettle(button) {
  clearTimeout(unsettled.get(button));
  button.setAttribute("aria-disabled", "true");
  const settle = () => unsettled.delete(button) && button.removeAttribute("aria-disabled");
  unsettled.set(button, setTimeout(settle, SETTLE));
}

// Makes a change to the page, and notes what that does under the pointer and the focus.
function guarded(change) {
  const buttons = () => [...document.querySelectorAll("button")];
  const places = new Map(buttons().map((button) => [button, placeOf(button)]));
  const typed = notes();
  const entered = [document.activeElement, ...typed].map((field) => field?.form).filter((form) => form && !form.sending);
  const versions = entered.map(versionOf);
  const under = buttonAt(pointer);
  const wasUnder = under && versionOf(under.form);
  change();
  typed.filter((note) => !note.form?.sending).forEach(rescue);
  for (const button of buttons()) if (places.get(button) !== placeOf(button)) unsettle(button);
  entered.forEach((form, n) => versionOf(form) === versions[n] || changed.add(form));
  const nowUnder = buttonAt(pointer);
  if (nowUnder && (nowUnder !== under || versionOf(nowUnder.form) !== wasUnder)) slidUnder = nowUnder;
}

// A note whose form has gone is kept in a box that only the person empties.
function rescue(note) {
  if (note.isConnected || !note.value.trim()) return;
  const box = unsent.querySelector("textarea");
  box.value = `${box.value}\n\n${note.value}`.trim();
  unsent.hidden = false;
}

function whyNot(button, click) {
  if (changed.delete(button.form)) {
    unsettle(button);
    return "This changed while you were on it, so nothing was done. Read it, then press again.";
  }
  if (unsettled.has(button)) return "That has only just moved or changed, so nothing was done. Look, then press again.";
  if (click.detail && button === slidUnder) return "That came under the pointer, so nothing was done. Move the pointer, then press again.";
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail > 1 || button.form.sending) return event.preventDefault();
  const refusal = whyNot(button, event);
  if (!refusal) return;
  event.preventDefault();
  showToast(refusal, true);
});

document.addEventListener("pointermove", ({ clientX: x, clientY: y, pointerType }) => {
  if (pointerType === "touch" || (pointer && Math.hypot(x - pointer.x, y - pointer.y) < 4)) return;
  pointer = { x, y };
  slidUnder = null;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") showToast("");
  if (event.key !== "Enter" || event.target.matches("textarea")) return;
  // A held key would go on pressing. And a browser takes Enter in a checkbox for the first button.
  if (event.repeat || event.target.matches("input")) event.preventDefault();
});

async function refresh() {
  clearTimeout(timer);
  const request = ++latest;
  const began = performance.now();
  let problem = "";
  try {
    const response = await fetch(location.href, { headers: { "If-None-Match": tag } });
    const text = await response.text();
    if (request !== latest) return;
    if (response.headers.get("Content-Type")?.startsWith("text/html")) {
      const fresh = new DOMParser().parseFromString(text, "text/html");
      const log = document.querySelector(".log");
      tag = response.headers.get("ETag") ?? "";
      document.title = fresh.title;
      guarded(() => morph(document.getElementById("page"), stripWhitespace(fresh.getElementById("page"))));
      if (!log?.isConnected) showLog(document);
    } else if (response.status !== 304) problem = text;
  } catch {
    problem = GONE;
  }
  if (request !== latest) return;
  const banner = document.getElementById("stale");
  const warning = problem && `This page is not being updated. ${problem}`;
  if (banner.textContent !== warning) guarded(() => (banner.textContent = warning));
  // A large plan is asked for less often, so that watching never slows the work down.
  if (!document.hidden) timer = setTimeout(refresh, Math.max(PAUSE, 5 * (performance.now() - began)));
}

function showToast(text, failed = false) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  toast.classList.toggle("failed", failed);
}

function putAway(form, sent) {
  if (form.elements.note?.value !== sent) return; // they have written on
  form.reset();
  form.closest(".choices > details")?.removeAttribute("open");
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.sending) return;
  form.sending = true;
  const fields = Object.fromEntries(new FormData(form, event.submitter));
  const note = form.elements.note?.value;
  showToast("Working on it…");
  let said = `No answer came. ${GONE}`;
  let ok = false;
  try {
    const response = await fetch(document.body.dataset.steer, { method: "POST", body: JSON.stringify(fields) });
    [said, ok] = [await response.text(), response.ok];
  } catch {}
  if (ok) guarded(() => putAway(form, note));
  await refresh();
  form.sending = false;
  if (form.elements.note) guarded(() => rescue(form.elements.note));
  // A preview speaks for itself, and on a phone a message would cover its buttons.
  const preview = ok && ["amend", "revert"].includes(fields.action) && document.getElementById("preview");
  showToast(preview ? "" : said, !ok);
  // The form may have gone, and taken the focus with it. It never passes to another button.
  if (preview) guarded(() => (preview.scrollIntoView(), preview.focus()));
  else if (document.activeElement === document.body) document.getElementById("main").focus({ preventScroll: true });
});

// A link, a reload or the new address of a restarted `ui` would take the notes with it.
window.addEventListener("beforeunload", (event) => notes().length && event.preventDefault());
unsent.addEventListener("input", ({ target }) => target.value || guarded(() => (unsent.hidden = true)));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.getElementById("toast").addEventListener("click", () => getSelection().isCollapsed && guarded(() => showToast("")));
showLog(stripWhitespace(document.getElementById("page")));
document.querySelectorAll("button").forEach(unsettle);
timer = setTimeout(refresh, PAUSE);
