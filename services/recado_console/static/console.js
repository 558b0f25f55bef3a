// Comforts only: every page also works without this file.

const POLL_MS = 2000;
const IDLE_POLL_MS = 10000;

// A region marked data-live follows the server. A page whose data-stage has changed is loaded anew.
async function follow() {
  const stage = document.querySelector("[data-stage]");
  const pageIsLive = document.querySelector("main [data-live], [data-stage]");
  if (!document.hidden) {
    let isCurrent = false;
    try {
      const response = await fetch(pageIsLive ? location.href : "/more", { headers: { "X-Recado-Live": "1" } });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      const moved = stage && fresh.querySelector("[data-stage]")?.dataset.stage !== stage.dataset.stage;
      if (!document.querySelector("form[aria-busy]")) {
        // A redirect means that this browser was signed out, or that the page no longer applies.
        if (response.ok && (response.redirected || moved)) return reload(stage?.dataset.next);
        for (const region of document.querySelectorAll("[data-live]")) update(region, fresh.getElementById(region.id));
      }
      isCurrent = response.ok;
    } catch {
      // The banner says so.
    }
    document.getElementById("out-of-reach").hidden = isCurrent;
  }
  clearTimeout(timer);
  timer = setTimeout(follow, document.querySelector("[data-stage], [data-live=fast], [data-live=append]") ? POLL_MS : IDLE_POLL_MS);
}
let timer;
if (document.querySelector(".menu")) {
  timer = setTimeout(follow, POLL_MS);
  document.addEventListener("visibilitychange", follow);
}

function update(region, next) {
  if (!next) return;
  if (region.dataset.live === "append") {
    // Nothing may move under a finger, so what has gone stays in its place, disabled.
    for (const card of region.children) card.inert = !next.querySelector(`#${CSS.escape(card.id)}`);
    region.append(...[...next.children].filter((card) => !document.getElementById(card.id)));
    return;
  }
  const isPlaying = [...region.querySelectorAll("audio")].some((audio) => !audio.paused);
  if (isPlaying || region.querySelector(":is(input, select, textarea):focus")) return;
  if (next.innerHTML !== region.innerHTML) region.replaceChildren(...next.childNodes);
  if (!("live" in next.dataset)) delete region.dataset.live;
}

function reload(url) {
  keepUnsaved();
  if (url) location.replace(url);
  else location.reload();
}

// What was typed into a form outlives the posting of another form on its page. The server keeps the posted one's.
const valueOf = (field) => (field.type === "checkbox" ? (field.checked ? "on" : "") : field.value);
const storageKey = (form) => `${location.pathname} ${form.elements.form_id.value}`;
const ourForms = () => [...document.forms].filter((form) => form.elements.form_id && !form.elements.result_key);

function keepUnsaved(except) {
  for (const form of ourForms().filter((form) => form !== except)) {
    const edits = [...form.querySelectorAll("[name^='original:']")].flatMap((original) => {
      const name = original.name.slice("original:".length);
      const typed = form.elements[name] && valueOf(form.elements[name]);
      return typed === undefined || typed.trim() === original.value ? [] : [[name, typed, original.value]];
    });
    if (edits.length) sessionStorage.setItem(storageKey(form), JSON.stringify(edits));
  }
}

for (const form of ourForms()) {
  const edits = JSON.parse(sessionStorage.getItem(storageKey(form)) ?? "[]").filter(([name]) => form.elements[name]);
  sessionStorage.removeItem(storageKey(form));
  for (const [name, typed, original] of edits) {
    const field = form.elements[name];
    if (field.type === "checkbox") field.checked = Boolean(typed);
    else field.value = typed;
    form.elements[`original:${name}`].value = original;
  }
  if (edits.length && !form.querySelector(".unsaved")) form.prepend(document.getElementById("unsaved").content.cloneNode(true));
}

// Over plain HTTP browsers withhold navigator.clipboard, but still copy a selection.
for (const button of document.querySelectorAll("[data-copied]")) {
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    if (document.execCommand("copy")) button.textContent = button.dataset.copied;
    setTimeout(() => (button.textContent = label), POLL_MS);
  });
}

// A second tap must not repeat a slow action.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || "download" in form.dataset) return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  keepUnsaved(form);
  if (event.submitter?.dataset.busy) event.submitter.textContent = event.submitter.dataset.busy;
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

// The first run suggests the browser's time zone. A browser that hides its own says UTC.
const zones = document.querySelector("select[name=timezone]");
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zones) {
  const clock = zones.parentElement.querySelector(".hint");
  const showTime = () => {
    clock.hidden = !zones.value;
    const format = { timeZone: zones.value || undefined, timeStyle: "short", hourCycle: "h23" };
    clock.textContent = clock.textContent.replace(/\d\d:\d\d/, new Date().toLocaleTimeString("en-GB", format));
  };
  zones.addEventListener("change", showTime);
  const isOffered = ownZone !== "UTC" && [...zones.options].some((option) => option.value === ownZone);
  if (document.getElementById("suggest-zone") && isOffered && !zones.disabled && !document.querySelector(".unsaved")) {
    zones.value = ownZone;
    showTime();
  }
}

// One voice note at a time.
document.addEventListener("play", (event) => {
  for (const audio of document.querySelectorAll("audio")) if (audio !== event.target) audio.pause();
}, true);

if (!location.hash && !document.querySelector("main > [role]")) document.getElementById("newest")?.scrollIntoView({ block: "end" });
