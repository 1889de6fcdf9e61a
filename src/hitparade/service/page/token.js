// The token that a page sends, and the form that asks for it. A page names its kind of token on its body.

import { byId } from "./dom.js";

// Deployments under different prefixes share an origin, and must not get each other's tokens.
// The charts page and the API's reference share a prefix, so a token is entered once for both.
const KEY = `hitparade ${document.body.dataset.token ?? "read"} token ${new URL(".", location.href).pathname}`;

let token = withStorage((storage) => storage.getItem(KEY));

export const readToken = () => token;

export const authorization = () => (token ? { Authorization: `Bearer ${token}` } : {});

export function keepToken(text) {
  token = text;
  withStorage((storage) => storage.setItem(KEY, token));
}

/** Shows the form in place of `content`, until a token is entered. `reason` says why none can be right. */
export function askForToken(content, reason) {
  const [form, input] = [byId("unlock"), byId("token")];
  byId("refusal").textContent = reason ?? (token ? "That token was not accepted." : "");
  token = null;
  withStorage((storage) => storage.removeItem(KEY));
  [form.hidden, content.hidden] = [false, true];
  input.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      keepToken(input.value.trim());
      form.reset();
      [form.hidden, content.hidden] = [true, false];
      resolve();
    };
  });
}

/** Where storage is blocked, the token lasts until the next reload. */
function withStorage(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null;
  }
}
