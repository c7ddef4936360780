// A text's translation, a few paragraphs at a time. Only those that have changed are sent.
import { post, settings } from "./server.js";

// A blank line, or a line break after a sentence's end. Any other may be within a sentence that was wrapped.
const BREAK = /(\n\s*\n|(?<=\p{Sentence_Terminal}[^\p{L}\p{N}\n]{0,4})\n)/u;
const FIRST_BATCH = 300; // Characters. Each next batch is twice as large.
const LARGEST_BATCH = 5000;
const REMEMBERED = 5000; // Paragraphs.

const answers = new Map();
const corrections = new Map(); // The user's own translations of sentences, which outlast their paragraphs.

const keyOf = (fields, text) => JSON.stringify([fields, text]);
const correctionKey = ({ target }, source) => keyOf(target, source);

export function noteCorrection(fields, sentence) {
  if (sentence.source && sentence.text.trim()) corrections.set(correctionKey(fields, sentence.source), sentence.text);
}

function sentencesOf(fields, text) {
  if (!text.trim()) return [{ text }];
  return answers.get(keyOf(fields, text))?.map((sentence) => {
    const own = sentence.source && corrections.get(correctionKey(fields, sentence.source));
    return own ? { ...sentence, text: own, isEdited: true } : { ...sentence };
  });
}

// Each has its `sentences` if they are known. One that is among the `earlier` is taken over, with its edits.
export function paragraphsOf(text, fields, earlier) {
  const spare = new Map();
  const settingsKey = JSON.stringify(fields);
  for (const paragraph of earlier.toReversed()) {
    if (paragraph.settingsKey !== settingsKey || !paragraph.sentences) continue;
    if (!spare.has(paragraph.text)) spare.set(paragraph.text, []);
    spare.get(paragraph.text).push(paragraph);
  }
  return text.split(BREAK).map((own) => spare.get(own)?.pop() ?? { text: own, settingsKey, sentences: sentencesOf(fields, own) });
}

// Yields after each batch.
export async function* translated(paragraphs, fields, signal) {
  for (let size = FIRST_BATCH; ; size = Math.min(2 * size, LARGEST_BATCH)) {
    const waiting = paragraphs.filter(({ sentences }) => !sentences);
    if (!waiting.length) return;
    const q = batchOf(waiting, Math.min(size, settings.maxBodyBytes / 8));
    const reply = await post("translate", { ...fields, q, sentences: true }, signal);
    q.forEach((text, index) => answers.set(keyOf(fields, text), reply.sentences[index]));
    for (const paragraph of waiting) if (q.includes(paragraph.text)) paragraph.sentences = sentencesOf(fields, paragraph.text);
    for (const key of answers.keys()) if (answers.size <= REMEMBERED || !answers.delete(key)) break;
    yield;
  }
}

function batchOf(paragraphs, size) {
  const texts = new Set();
  for (const { text } of paragraphs) {
    size -= text.length + 20;
    if (texts.size && (size < 0 || texts.size >= settings.maxTexts)) break;
    texts.add(text);
  }
  return [...texts];
}
