// The job being written. It outlives its page, and a reload too: by then its files are on the farm.

const KEY = "rayfarm.draft";

let current = null;
let isStored = true;

export const newDraft = (owner, text, fields = {}) => ({
  owner,
  text,
  originalText: text, // As it was opened, before any edit.
  drops: [],
  choices: [], // The dropped files that could be opened in place of `opened`.
  opened: null,
  source: null, // The dropped file that the scene's file names are relative to.
  assets: {}, // What was added to the scene's `assets` for the latest check.
  restoredAssets: {}, // The same from before a reload, after which the browser has no files.
  submitted: false,
  ...fields,
});

export function saveDraft(draft) {
  current = draft;
  const { owner, text, assets, restoredAssets, submitted } = draft;
  try {
    const stored = { owner, text, submitted, restoredAssets: { ...restoredAssets, ...assets } };
    sessionStorage.setItem(KEY, JSON.stringify(stored));
    isStored = true;
  } catch {
    sessionStorage.removeItem(KEY); // The text is past the browser's quota of a few megabytes.
    isStored = false;
  }
}

export function loadDraft(owner) {
  const stored = JSON.parse(sessionStorage.getItem(KEY));
  current ??= stored && newDraft(stored.owner, null, stored);
  return current?.owner === owner ? current : null;
}

export function discardDraft() {
  [current, isStored] = [null, true];
  sessionStorage.removeItem(KEY);
}

addEventListener("beforeunload", (event) => {
  if (!isStored && !current.submitted) event.preventDefault();
});
