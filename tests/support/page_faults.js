// Runs in a page, and lists the text that a reader could not read.
theme => {
  const SLACK_PX = 1, LEAST_FONT_PX = 10, LEAST_CONTRAST = 4.5;
  const faults = [];

  const luminance = colour => {
    const linear = c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
    const [r, g, b] = colour.match(/[\d.]+/g).map(c => linear(c / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const paper = luminance(getComputedStyle(document.body).backgroundColor);
  if ((paper < 0.5) !== (theme === "dark")) faults.push("wrong background");
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (document.querySelector("img, script")) faults.push("text became markup");

  const isInside = (box, frame) => box.left >= frame.left - SLACK_PX && box.right <= frame.right + SLACK_PX
    && box.top >= frame.top - SLACK_PX && box.bottom <= frame.bottom + SLACK_PX;
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > SLACK_PX
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3 * SLACK_PX;

  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement, text = node.data.trim();
    const range = document.createRange();
    range.selectNodeContents(node);
    if (!text || !range.getClientRects().length) continue;
    const box = range.getBoundingClientRect(), style = getComputedStyle(element), isChart = element.closest("svg");

    if (box.left < 0 || box.right > innerWidth) faults.push(`cut off: ${text}`);
    for (let frame = element; frame !== document.body; frame = frame.parentElement) {
      const holds = frame.matches("td, th") || getComputedStyle(frame).overflow !== "visible";
      if (holds && !isInside(box, frame.getBoundingClientRect())) faults.push(`cut off: ${text}`);
    }
    if (element.matches("td.number") && /^\S+$/.test(text) && range.getClientRects().length > 1) {
      faults.push(`broken number: ${text}`);
    }
    const scale = isChart ? element.getScreenCTM().a : 1;
    if (parseFloat(style.fontSize) * scale < LEAST_FONT_PX) faults.push(`too small: ${text}`);
    const ink = luminance(isChart ? style.fill : style.color);
    const contrast = (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
    if (contrast < LEAST_CONTRAST && !element.closest("[aria-hidden]")) faults.push(`too faint: ${text}`);
  }

  for (const chart of document.querySelectorAll("svg")) {
    const labels = [...chart.querySelectorAll("text")].map(label => [label.textContent, label.getBoundingClientRect()]);
    labels.forEach(([text, box], index) => {
      if (labels.slice(0, index).some(([, other]) => overlap(box, other))) faults.push(`overlaps: ${text}`);
    });
    if (!(chart.closest("[role=img]").ariaLabel?.length > 20)) faults.push("a chart has no description");
  }
  for (const table of document.querySelectorAll("table")) {
    const defined = [...table.nextElementSibling.querySelectorAll("dt")].map(term => term.textContent);
    for (const heading of [...table.querySelectorAll("thead th")].slice(1)) {
      if (!defined.includes(heading.textContent)) faults.push(`undefined column: ${heading.textContent}`);
    }
  }
  return [...new Set(faults)];
}
