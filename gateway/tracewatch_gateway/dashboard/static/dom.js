// Listens on the document, so a handler also serves elements that arrive with a later update.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

// Makes `shown` like `fresh` in place, which keeps focus, scroll positions and what is being typed.
// What a script has put in a `data-slot` stays too.
export function morph(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.matches("dialog[open], [data-slot]")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  morphChildren(shown, fresh);
}

function morphChildren(shown, fresh) {
  // Text is replaced outright, so that it never forces an element to move and lose its focus.
  const unused = Map.groupBy(shown.children, identity);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = child.nodeType === Node.ELEMENT_NODE && unused.get(identity(child))?.shift();
    if (kept) morph(kept, child);
    return kept || child;
  });
  const staying = new Set(wanted);
  for (const child of [...shown.childNodes]) if (!staying.has(child)) child.remove();
  let place = shown.firstChild;
  for (const child of wanted) {
    if (child === place) place = place.nextSibling;
    else shown.insertBefore(child, place);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.dataset.key ?? node.getAttribute("id")}`;
}
