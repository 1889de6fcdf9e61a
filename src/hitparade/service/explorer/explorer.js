// The validator is a service on the internet.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#explorer", validatorUrl: null });
