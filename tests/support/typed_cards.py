"""Cards whose skills have schemas, in A2A's draft extension."""

from registry.protocol.skill_schemas import MEDIA_TYPE_SCHEMAS


def record(*required, **properties):
    """An object's schema. A property is a schema, or the name of a type."""
    schemas = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def mode_of(skill_id, side):
    return f"application/vnd.test.{skill_id.encode().hex()}.{side}+json"


def typed_skills(*skills):
    """A card's `skills` and `capabilities`. Each skill is a dict with an `id`, and any of `input` and `output`."""
    listed, schemas, canonical = [], [], []
    for skill in skills:
        fields = {"name": skill["id"], "description": f"Does {skill['id']}.", "tags": ["test"], **skill}
        entry = {"skillId": skill["id"]}
        for side in ("input", "output"):
            modes = fields[f"{side}Modes"] = [*fields.get(f"{side}Modes", ["text/plain"])]
            if side in fields:
                modes.append(mode_of(skill["id"], side))
                schemas.append({"mediaType": modes[-1], "schema": fields.pop(side)})
                entry[f"canonical{side.title()}Mode"] = modes[-1]
        listed.append(fields)
        canonical += [entry] * (len(entry) > 1)
    extension = {"uri": MEDIA_TYPE_SCHEMAS, "params": {"schemas": schemas, "skills": canonical}}
    return {"skills": listed, "capabilities": {"streaming": True, "extensions": [extension]}}
