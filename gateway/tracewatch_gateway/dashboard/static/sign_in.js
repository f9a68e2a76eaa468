import { Refusal, post, prefix } from "./api.js";
import { attempt } from "./notices.js";

const form = document.querySelector("form");

async function signIn(secret) {
  if (!/^[ -~]+$/.test(secret)) throw new Refusal("That is not an API key");
  await post(`${prefix}/sign-in`, {}, { Authorization: `Bearer ${secret}` });
  location.replace(form.dataset.destination);
}

function useLink() {
  const token = location.hash.slice(1);
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  attempt(form, () =>
    signIn(token).catch(async (error) => {
      if (error.status !== 401) throw error;
      // The link was used before, perhaps by this browser, which is then still signed in.
      const { url } = await fetch(form.dataset.destination, { method: "HEAD" });
      if (new URL(url).pathname !== location.pathname) return location.replace(url);
      throw new Refusal("That link was already used or has expired. Sign in with an API key");
    }),
  );
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(form, () => signIn(form.elements.key.value.trim()));
});
addEventListener("hashchange", useLink);
useLink();
