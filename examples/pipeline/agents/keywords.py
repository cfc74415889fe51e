"""Finds the keywords of Chinese text with no dictionary: they are the longest runs of characters that repeat."""

import argparse
import json
import re
from collections import Counter

LONGEST = 6


def keywords(text):
    counts = Counter(
        clause[start : start + length]
        for clause in re.findall(r"[\u4e00-\u9fff]+", text)
        for length in range(2, LONGEST + 1)
        for start in range(len(clause) - length + 1)
    )
    # A run that occurs only inside a longer one is a fragment of it.
    fragments = {part for run, count in counts.items() for part in (run[1:], run[:-1]) if counts[part] == count}
    repeated = [run for run, count in counts.items() if count > 1 and run not in fragments]
    return sorted(repeated, key=lambda run: (-counts[run], -len(run)))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--text", required=True)
parser.add_argument("--limit", type=int, required=True)
arguments = parser.parse_args()
print(json.dumps(keywords(arguments.text)[: arguments.limit], ensure_ascii=False))
