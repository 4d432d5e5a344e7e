// Every page works without this script. It keeps "Now" current, and saves the forms a trip to the server.

const REFRESH_MS = 15_000;
const PATIENCE_MS = 10_000;

// A wall display may be opened with the login in its address, and fetch refuses such an address.
function request(path) {
  const address = new URL(path, location.origin + location.pathname);
  return fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
}

async function latestMain() {
  const response = await request("").catch(() => null);
  const page = new DOMParser().parseFromString(await response?.text().catch(() => "") ?? "", "text/html");
  if (response?.ok && page.getElementById("as-of")) return page.querySelector("main");
  const signedOut = response?.status === 401 ? "The login has changed, so load the page again." : "";
  throw new Error(page.querySelector(".refusal")?.textContent ?? signedOut);
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const main = await latestMain();
    // Most refreshes change nothing, and should not disturb a reader.
    if (!main.isEqualNode(document.querySelector("main"))) document.querySelector("main").replaceWith(main);
    lost.hidden = true;
  } catch (error) {
    document.getElementById("shown-at").textContent = document.getElementById("as-of").textContent;
    document.getElementById("cause").textContent = error.message;
    lost.hidden = false;
  }
}

async function showUsualValues(form) {
  const grade = form.elements.grade.value;
  const signals = await request(`${form.dataset.inputs}?${new URLSearchParams({ grade })}`)
    .then(async (response) => (await response.json()).signals)
    .catch(() => null);
  if (form.elements.grade.value !== grade) return;
  // Without an answer the fields stay empty, since another grade's values would mislead.
  for (const input of form.querySelectorAll("input")) input.placeholder = signals?.[input.name]?.usual ?? "";
}

if (document.getElementById("lost")) {
  setInterval(refresh, REFRESH_MS);
  // A phone stops timers while it sleeps.
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

const plan = document.querySelector("form[data-inputs]");
if (!plan?.elements.heat?.value) plan?.elements.grade?.addEventListener("change", () => showUsualValues(plan));
plan?.addEventListener("input", () => document.getElementById("answers").classList.add("outdated"));

const upload = document.querySelector("input[data-limit]");
upload?.addEventListener("change", () => {
  upload.setCustomValidity(upload.files[0]?.size > upload.dataset.limit ? upload.dataset.tooLarge : "");
  upload.reportValidity();
});
// A download leaves the page as it is, with the reason of an earlier refusal on it.
upload?.form.addEventListener("submit", () => document.querySelector(".refusal")?.remove());
