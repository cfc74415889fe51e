"""Replaces English words from a small glossary, one by one. It knows no grammar, and leaves other words as they are."""

import argparse
import re

GLOSSARY = {
    "a": "",
    "an": "",
    "agent": "智能体",
    "another": "另一个",
    "call": "调用",
    "check": "检查",
    "each": "每个",
    "expire": "过期",
    "find": "查找",
    "lease": "租约",
    "orchestrator": "编排器",
    "registry": "注册中心",
    "renew": "续订",
    "skill": "技能",
    "stop": "停止",
    "the": "",
    "then": "然后",
    ",": "，",
    ".": "。",
}


def translate(word):
    key = word.lower()
    return GLOSSARY.get(key, GLOSSARY.get(key.removesuffix("s"), f" {word} "))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--text", required=True)
words = re.findall(r"\w+(?:[.,']\w+)*|\S", parser.parse_args().text)
print(" ".join("".join(map(translate, words)).split()))
