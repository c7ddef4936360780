// Calls to the server. They are tried again for as long as it is away or busy.
import { pause } from "./dom.js";
import { askForKey, key } from "./key.js";
import { say } from "./messages.js";

const AWAY = "The server cannot be reached. Trying again…";
const BUSY = "The server is busy. Trying again…";
const LONGEST_PAUSE = 4000;

export const settings = {};
export const changes = new EventTarget(); // "settings", when they have been read again.

export class Refusal extends Error {
  constructor(message, status = 0, code = "") {
    super(message);
    Object.assign(this, { status, code });
  }
}

export async function readSettings(signal) {
  const [own, languages] = await Promise.all([call("frontend/settings", { signal }), call("languages", { signal })]);
  Object.assign(settings, own, { languages });
  askForKey(settings.keyRequired && !key());
  changes.dispatchEvent(new Event("settings"));
}

export function post(path, fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: key() });
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}

export async function call(path, options = {}, read = (reply) => reply.json()) {
  for (let wait = 500, wasAway = false; ; wait = Math.min(2 * wait, LONGEST_PAUSE)) {
    const { value, refusal, after } = await attempt(path, options, read);
    const trouble = refusal && troubleIn(refusal, after);
    say("server", trouble);
    if (!trouble && wasAway && !["frontend/settings", "languages"].includes(path)) await readSettings();
    if (!refusal) return value;
    if (refusal.code === "key") askForKey(true);
    if (!trouble) throw refusal;
    wasAway ||= trouble === AWAY;
    try {
      await pause(refusal.status === 429 ? 1000 * after : wait, options.signal);
    } catch (error) {
      say("server");
      throw error;
    }
  }
}

async function attempt(path, options, read) {
  try {
    const reply = await fetch(path, options);
    if (reply.ok) return { value: await read(reply) };
    const { error = "", code } = await reply.json().catch(() => ({})); // A proxy answers in HTML.
    return { refusal: new Refusal(error, reply.status, code), after: Number(reply.headers.get("Retry-After")) || 5 };
  } catch {
    options.signal?.throwIfAborted();
    return { refusal: new Refusal("") };
  }
}

function troubleIn({ status, message }, seconds) {
  const wait = seconds < 90 ? `${seconds} seconds` : `${Math.round(seconds / 60)} minutes`;
  if (status === 429) return `You have reached this server's limit for now. Trying again in ${wait}…`;
  if (status === 503 && message) return BUSY;
  return [0, 502, 503, 504].includes(status) ? AWAY : undefined;
}
