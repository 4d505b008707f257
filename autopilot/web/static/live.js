// Keeps the page fresh and sends its forms. The server draws everything.
const PAUSE = 1000;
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
    if (name === "open" || value === old.getAttribute(name)) continue;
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
  for (const parent of [root, ...root.querySelectorAll("main, section, div, ul, article")]) {
    for (const child of [...parent.childNodes]) {
      if (child.nodeType === Node.TEXT_NODE && !child.nodeValue.trim()) child.remove();
    }
  }
  return root;
}

function showLog(root) {
  for (const log of root.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
}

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
      morph(document.getElementById("page"), stripWhitespace(fresh.getElementById("page")));
      if (!log?.isConnected) showLog(document);
    } else if (response.status !== 304) problem = text;
  } catch {
    problem = "Is `autopilot ui` still running?";
  }
  if (request !== latest) return;
  const banner = document.getElementById("stale");
  const warning = problem && `This page is not being updated. ${problem}`;
  if (banner.textContent !== warning) banner.textContent = warning;
  // A large plan is asked for less often, so that watching never slows the work down.
  if (!document.hidden) timer = setTimeout(refresh, Math.max(PAUSE, 5 * (performance.now() - began)));
}

function showToast(text, failed = false) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  toast.classList.toggle("failed", failed);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.sending) return;
  form.sending = true;
  const body = JSON.stringify(Object.fromEntries(new FormData(form, event.submitter)));
  showToast("Working on it…");
  try {
    const response = await fetch(document.body.dataset.steer, { method: "POST", body });
    showToast(await response.text(), !response.ok);
    if (response.ok) form.reset();
  } catch {
    showToast("No answer came. Is `autopilot ui` still running?", true);
  }
  form.sending = false;
  await refresh();
  // The form may have gone, and taken the focus with it.
  if (document.activeElement === document.body) document.getElementById("main").focus({ preventScroll: true });
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("keydown", (event) => event.key === "Escape" && showToast(""));
document.getElementById("toast").addEventListener("click", () => showToast(""));
showLog(stripWhitespace(document.getElementById("page")));
timer = setTimeout(refresh, PAUSE);
