// Says so while the server installs a model that a request waits for.
import { pause } from "./dom.js";
import { nameOf, toInstall } from "./languages.js";
import { say } from "./messages.js";
import { readSettings, settings } from "./server.js";

let watching = false;

export async function watchInstalling(source, target) {
  if (watching || !toInstall(source, target).length) return;
  watching = true;
  try {
    for (let quiet = 0; quiet < 3 && toInstall(source, target).length; await pause(500)) {
      await readSettings();
      const model = settings.notInstalled.find(({ installing }) => installing);
      quiet = model ? 0 : quiet + 1;
      const pair = model && `${nameOf(model.source)} → ${nameOf(model.target)}`;
      say("installing", model && `Installing the model for ${pair}. This happens only once…`, false);
    }
  } finally {
    watching = false;
    say("installing");
  }
}
