// The signed-in user's token. A tab keeps its own copy, so that it never mixes two users' data.

const KEY = "rayfarm.token";

const storedToken = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
let current = storedToken();

export const token = () => current;

export function signIn(value, { remember }) {
  signOut();
  (remember ? localStorage : sessionStorage).setItem(KEY, value);
  current = value;
}

export function signOut() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  current = null;
}

/** Forgets this tab's token, but not another that a second tab has stored since. */
export function discardToken() {
  for (const storage of [sessionStorage, localStorage])
    if (storage.getItem(KEY) === current) storage.removeItem(KEY);
  current = null;
}

/** Calls `listener` when another tab has signed in or out for the whole browser. */
export function onTokenChange(listener) {
  const check = () => {
    if (storedToken() === current) return;
    current = storedToken();
    listener();
  };
  addEventListener("storage", check);
  addEventListener("pageshow", check); // A page in the back/forward cache gets no storage events.
}
