// Makes a part of the page equal to a fresh copy by changing only what differs, so that focus,
// selection, scroll positions and typed text stay as they are.
export function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "style") node.removeAttribute(name); // only scripts set a style
  }
  // An input that was once typed in no longer shows its value attribute. It takes a new value here, unless
  // someone is typing in it now.
  if (node instanceof HTMLInputElement && node.defaultValue !== fresh.defaultValue) {
    if (node !== document.activeElement || node.value === node.defaultValue) node.value = fresh.defaultValue;
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, fresh);
}

const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;

function morphChildren(parent, fresh) {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
  for (const node of [...unused.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const [old, child] of pairs) {
    const node = old ?? child;
    if (old?.contains(document.activeElement)) {
      // Moving it would drop the focus, so what stands before it moves instead.
      while (next !== node) {
        const passed = next;
        next = next.nextSibling;
        passed.remove();
      }
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (old) morph(old, child);
  }
}
