// Every change goes through here. A refusal is thrown, in the service's own words.

import { parse } from "./dom.js";

export const prefix = new URL("..", import.meta.url).pathname.slice(0, -1);

export class Refusal extends Error {
  constructor(reason, status) {
    super(reason);
    this.status = status;
  }
}

export async function post(path, body = {}, headers = {}) {
  const token = document.querySelector("meta[name=csrf-token]").content;
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": token, ...headers },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Refusal("Tracewatch is not answering; try again shortly");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `HTTP ${response.status}` }));
  throw new Refusal(detail, response.status);
}

// A part of a page that the page can do without: null when it cannot be had.
export async function optionalHtml(path, signal) {
  try {
    const response = await fetch(path, { signal, redirect: "manual" });
    return response.ok ? parse(await response.text()).body : null;
  } catch {
    return null;
  }
}

export async function call(method, request) {
  return (await post(`${prefix}/calls/${method}`, request)).json();
}
