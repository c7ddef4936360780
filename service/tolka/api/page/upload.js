// One file, from its upload to its translation in this browser, where it cannot expire.
import { pause } from "./dom.js";
import { glossaryFor } from "./glossary.js";
import { watchInstalling } from "./installing.js";
import { key } from "./key.js";
import { Refusal, call, settings } from "./server.js";

const POLL = 400; // Milliseconds.

// Returns the job's last status, with the result as its `blob`.
export async function translateFile(file, { source, target, encoding }, signal, onStatus) {
  if (file.size > settings.maxFileBytes) throw new Refusal("", 413);
  const body = new FormData();
  const fields = { source, target, api_key: key(), glossary: JSON.stringify(glossaryFor(target)), ...(encoding && { encoding }) };
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  body.append("file", await copyOf(file), file.name);
  let job = await call("jobs", { method: "POST", body, signal });
  const remove = () => fetch(`jobs/${job.id}`, { method: "DELETE", keepalive: true }).catch(() => {});
  addEventListener("pagehide", remove);
  try {
    watchInstalling(source === "auto" ? "en" : source, target);
    while (job.status !== "done") {
      if (job.error) throw new Refusal(job.error, 400, job.code);
      onStatus(job);
      await pause(POLL, signal);
      job = await call(`jobs/${job.id}`, { signal });
    }
    return { ...job, blob: await call(`download_file/${job.id}`, { signal }, (reply) => reply.blob()) };
  } catch (error) {
    throw error.status === 404 ? new Refusal("The server no longer has this file. It may have been restarted.") : error;
  } finally {
    removeEventListener("pagehide", remove);
    remove();
  }
}

// A folder, or a file that has changed since it was chosen, would otherwise look like a server that is away.
async function copyOf(file) {
  try {
    return new Blob([await file.arrayBuffer()]);
  } catch {
    throw new Refusal("It cannot be read. If it is a file, choose it again.");
  }
}
