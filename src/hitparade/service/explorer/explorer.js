// The API's reference. Where reads are private, it first asks for the read token.

import { byId } from "./dom.js";
import { askForToken, authorization, readToken } from "./token.js";

const DOCUMENT = "openapi.json";

async function isRefused() {
  const { status } = await fetch(DOCUMENT, { method: "HEAD", headers: authorization() });
  return status === 401 || status === 403;
}

while (await isRefused()) await askForToken(byId("explorer"));

const explorer = SwaggerUIBundle({
  url: DOCUMENT,
  dom_id: "#explorer",
  validatorUrl: null, // the validator is a service on the internet
  requestInterceptor(request) {
    if (request.loadSpec) Object.assign(request.headers, authorization());
    return request;
  },
  onComplete: () => readToken() && explorer.preauthorizeApiKey("read", readToken()),
});
