name: translate_en2zh
version: 1.0.0
description: 把英文翻译成中文。只按一份小词表逐词替换，词表以外的词保持原样。
entrypoint: ["python", "agents/glossary_translator.py"]
inputs:
  text: {type: string, description: 英文原文, required: true}
outputs:
  type: string
tags: [翻译, 词表]
