"""What the agents share: their URL, and a model that answers "You said: TEXT" a word at a time."""

import os
import re

PORT = int(os.environ["PORT"])
URL = f"http://127.0.0.1:{PORT}"
DESCRIPTION = "Repeats the text it is sent."


def words(text):
    print("The model ran.", flush=True)
    return re.findall(r"\S+\s*", f"You said: {text}")
