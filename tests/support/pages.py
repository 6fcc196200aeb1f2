"""A page as a browser would parse it."""

from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self._tables, self._cell = {}, None
        self.feed(Path(file).read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        if tag == "table":
            self._lines = self._tables[len(" ".join(self.text.split()))] = []
        elif tag == "tr":
            self._lines.append([])
        elif tag == "td":
            self._cell = len(self.text)

    def handle_endtag(self, tag):
        if tag == "td":
            self._lines[-1].append(" ".join(self.text[self._cell :].split()))

    def handle_data(self, data):
        self.text += data

    def table_after(self, words):
        """The cells of each line, without the headings."""
        return next(lines[1:] for start, lines in self._tables.items() if start >= self.text.index(words))
