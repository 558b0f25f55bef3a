// Uploads a phone's backup from a folder. The server first picks WhatsApp's files from the list, and only those are sent.

const form = document.querySelector("form.phone-backup");
const picker = form.querySelector("[webkitdirectory]");
const bar = form.querySelector("progress");
const isIndex = (path) => /\/Manifest\.(db|plist)$/.test(path); // an iPhone's list of its files

picker.closest(".field").hidden = false;

// Posts the form with these [path, blob] pairs, as folder_upload.py reads them.
function post(url, files) {
  const index = JSON.stringify(files.map(([path, blob]) => [path, blob.size]));
  const body = new FormData(form);
  body.set("file", new Blob([index, "\n", ...files.map(([, blob]) => blob)]), files[0][0].split("/")[0]);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // fetch reports no upload progress
    request.open("POST", url);
    request.setRequestHeader("X-Recado-Live", "1"); // a refusal then waits for the page that shows it
    request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
    request.upload.onload = () => bar.removeAttribute("value");
    request.onload = () => resolve(request);
    request.onerror = reject;
    request.send(body);
  });
}

// Follows a redirect, or shows a refusal that came as a page of its own.
function leave(request) {
  if (request.status < 400) return location.assign(request.responseURL);
  const page = new DOMParser().parseFromString(request.responseText, "text/html");
  fail((page.querySelector("main") ?? page.body).textContent);
}

function fail(sentence) {
  const note = form.querySelector("[role=alert]");
  note.textContent = sentence || note.dataset.failed;
  note.hidden = false;
  bar.hidden = true;
  form.ariaBusy = null;
}

form.addEventListener("submit", async (event) => {
  if (!picker.files.length) return;
  event.preventDefault();
  if (!bar.hidden) return;
  bar.hidden = false;
  const files = [...picker.files].map((file) => [file.webkitRelativePath, file]);
  try {
    const listing = files.map(([path, file]) => [path, isIndex(path) ? file : new Blob()]);
    const answer = await post("/import/folder/needed", listing);
    if (!answer.getResponseHeader("Content-Type")?.includes("json")) return leave(answer);
    const needed = new Set(JSON.parse(answer.responseText));
    leave(await post("/import/folder", files.filter(([path]) => needed.has(path))));
  } catch {
    fail();
  }
});
