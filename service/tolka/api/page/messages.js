// Messages that stay in view, one for each topic.
import { $, element } from "./dom.js";

const shown = new Map();

// What stands `between backticks` is a command.
export const worded = (text) => text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));

export function say(topic, text, isWarning = true) {
  if (shown.get(topic)?.text === text) return;
  shown.get(topic)?.line.remove();
  shown.delete(topic);
  if (!text) return;
  const line = element("p", { className: isWarning ? "warning" : "" }, ...worded(text));
  shown.set(topic, { text, line });
  $("messages").append(line);
}
