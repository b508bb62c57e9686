"""Reading a report back: from its HTML, or from paper."""

import json
import re
import subprocess
from html.parser import HTMLParser
from itertools import combinations
from xml.etree import ElementTree


class Report(HTMLParser):
    """A model's report: its words, tags, scripts and data, and the labels of each chart."""

    def __init__(self, client, model):
        super().__init__()
        self.reply = client.get(f"/models/{model['model_id']}/report").raise_for_status()
        self.tags, self.scripts, self._words = [], [], []
        self.feed(self.reply.text)
        self.text = " ".join(" ".join(self._words).split())
        self.data = json.loads(self.scripts[0])
        charts = map(ElementTree.fromstring, re.findall(r"<svg(?= [^>]*xmlns).*?</svg>", self.reply.text, re.DOTALL))
        self.charts = [{label.text: label.attrib for label in chart.iterfind(".//{*}text")} for chart in charts]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem != "style":
            (self.scripts if self.cdata_elem == "script" else self._words).append(data)


def printed_words(pdf):
    """The words in a PDF file, of which none may be printed over another."""
    markup = subprocess.run(["pdftotext", "-bbox", "-", "-"], input=pdf, capture_output=True, check=True).stdout
    document = ElementTree.fromstring(markup)
    for page in document.iterfind(".//{*}page"):
        boxes = [(word.text, *(float(word.get(edge)) for edge in ("xMin", "xMax", "yMin", "yMax"))) for word in page]
        for (one, left, right, top, bottom), (other, *box) in combinations(boxes, 2):
            across, down = min(right, box[1]) - max(left, box[0]), min(bottom, box[3]) - max(top, box[2])
            assert min(across, down) < 3, f"{one} is printed over {other}"
    return {word.text for word in document.iterfind(".//{*}word")}
