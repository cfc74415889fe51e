import json

import pytest
from yarl import URL

from registry.crawler.ard import read_catalog
from registry.settings import Settings

AGENT = {"type": "application/a2a-agent-card+json", "url": "/tax.json"}


@pytest.mark.parametrize(
    ("document", "urls"),
    [
        ({"entries": [AGENT]}, ["https://a.example/tax.json"]),
        ({"entries": [{"mediaType": AGENT["type"], "url": "tax"}]}, ["https://a.example/tax"]),
        ({"entries": [{"type": "application/mcp-server+json"}]}, []),
        ({"entries": []}, []),
        ({"entries": [{"type": "post", "url": "/hello"}]}, None),
        ({"entries": "none"}, None),
    ],
)
def test_a_catalog_needs_no_spec_version(document, urls):
    listed = read_catalog(json.dumps(document).encode(), URL("https://a.example/catalog"), Settings())

    assert (listed and [str(entry.url) for entry in listed]) == urls
