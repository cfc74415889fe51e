"""Add the holds on private endpoints, and give each agent that has answered a hold on its own."""

import json
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_ANSWERING = sa.text(
    "SELECT agents.id, owner, labels, endpoints, card_url, card FROM agents JOIN cards ON digest = card_digest "
    "WHERE NOT card_is_public AND agents.id > :after ORDER BY agents.id LIMIT 200"
)


def upgrade() -> None:
    holds = op.create_table(
        "endpoint_holds",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("root", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("binding", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=True),
        sa.Column("card_url", sa.Text(), nullable=True),
        sa.Column("card_name", sa.Text(), nullable=False),
        sa.Column("held_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="endpoint_holds_pkey"),
    )
    op.create_index("endpoint_holds_site_idx", "endpoint_holds", ["site", "root"])
    op.create_index("endpoint_holds_owner_idx", "endpoint_holds", ["owner"])
    after = ""
    while agents := op.get_bind().execute(_ANSWERING, {"after": after}).all():
        op.bulk_insert(holds, [hold for agent in agents for hold in _holds(agent)])
        after = agents[-1].id


def _holds(agent):
    """By host name alone. The agent's next check replaces them, and adds that name's addresses."""
    namespace = json.loads(agent.labels).get("kubernetes/namespace")
    for number, endpoint in enumerate(json.loads(agent.endpoints)):
        try:
            site, path = _site_and_path(endpoint["url"])
            card_site, card_path = _site_and_path(agent.card_url) if agent.card_url else (None, [])
        except ValueError:
            continue
        folder = card_path[:-2] if card_site == site and card_path[-2:-1] == [".well-known"] else path
        root = [] if endpoint["binding"] == "GRPC" else folder if path[: len(folder)] == folder else path
        yield {
            "id": f"{agent.id}.{number}",
            "site": site,
            "root": "/".join(name[:40] for name in root[:12]),
            "owner": agent.owner,
            "holder": f"{agent.owner}\n{namespace}" if namespace else agent.owner,
            "agent_id": agent.id,
            "url": endpoint["url"],
            "binding": endpoint["binding"],
            "tenant": endpoint.get("tenant"),
            "card_url": agent.card_url if card_site == site else None,
            "card_name": json.loads(agent.card)["name"],
            "held_at": 0,
        }


def _site_and_path(text):
    url = urlsplit(text if "://" in text else f"//{text}")
    host = (url.hostname or "").removesuffix(".")
    site = f"{f'[{host}]' if ':' in host else host}:{url.port or (80 if url.scheme == 'http' else 443)}"
    return site, [name for name in unquote(url.path).casefold().replace("\0", "").split("/") if name]
