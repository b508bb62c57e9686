"""Who may see which page, and what the upload page is made of."""

import re

from service.options import ReadOptions, SqlOptions
from service.server.parsing.requests import FitRequest, PredictRequest
from tests.service.samples import fit, refusal


def test_the_upload_page_is_public_and_a_report_is_its_owners(start_server):
    server = start_server(api_keys="ann:key-of-ann,bob:key-of-bob")
    stranger = server.connect()
    page = stranger.get("/").raise_for_status()
    assert "default-src 'none'" in page.headers["content-security-policy"]
    for link in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        assert ":" not in link
        stranger.get(f"/{link}").raise_for_status()

    report = f"/models/{fit(server.client)['model_id']}/report"
    assert server.client.get(report).headers["content-type"] == "text/html; charset=utf-8"
    refusal(stranger.get(report), 401)
    refusal(server.connect("key-of-bob").get(report), 404)


def test_only_the_pages_own_files_are_served(client):
    for name in ("upload.html", "missing.js", "..%2Fassets.py"):
        refusal(client.get(f"/static/pages/{name}"), 404)


def test_the_page_offers_every_reading_option_and_only_real_ones(client):
    offered = set(re.findall(r'<(?:select|input|textarea)[^>]* name="(\w+)"', client.get("/").text))
    assert (
        ReadOptions.model_fields.keys() - {"columns"}
        <= offered
        <= FitRequest.model_fields.keys() | PredictRequest.model_fields | SqlOptions.model_fields.keys()
    )
