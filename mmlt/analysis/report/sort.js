const byName = new Intl.Collator(undefined, { numeric: true }).compare;
for (const heading of document.querySelectorAll('.classes th')) {
  heading.addEventListener('click', () => {
    const sign = heading.ariaSort === 'ascending' ? -1 : 1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? 'ascending' : 'descending';
    const body = heading.closest('table').tBodies[0];
    const rows = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
    // A class with no figure goes last, either way.
    const byNumber = (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0;
    rows.sort(([a], [b]) => (heading.cellIndex ? byNumber(a, b) : sign * byName(a, b)));
    body.replaceChildren();
    for (const [, row] of rows) body.append(row);
  });
}
