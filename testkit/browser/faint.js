// Lists the text on the page whose contrast is under 4.5 to 1, as WCAG 2 reckons it.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  // The canvas resolves any CSS colour, and blends one that is translucent with those beneath it.
  const paint = (colour, opacity) => {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity });
    canvas.fillRect(0, 0, 1, 1);
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const ancestry = (element) => (element ? [...ancestry(element.parentElement), element] : []);
  const contrast = (element) => {
    let back = paint("white", 1);
    let opacity = 1;
    for (const style of ancestry(element).map((e) => getComputedStyle(e))) {
      opacity *= style.opacity;
      back = paint(style.backgroundColor, opacity);
    }
    const text = paint(getComputedStyle(element, element.placeholder && "::placeholder").color, opacity);
    return (Math.max(back, text) + 0.05) / (Math.min(back, text) + 0.05);
  };
  const hasText = (e) => e.placeholder || [...e.childNodes].some((n) => n instanceof Text && n.data.trim());
  return [...document.querySelectorAll("body *")]
    .filter((e) => e.checkVisibility() && hasText(e) && contrast(e) < 4.5)
    .map((e) => `${e.placeholder || e.textContent.trim().slice(0, 30)}: ${contrast(e).toFixed(2)}`);
})();
