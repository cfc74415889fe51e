name: extract_keywords
version: 1.0.0
description: 从中文文本中提取关键词，即反复出现的词语，按出现次数排序。
entrypoint: ["python", "agents/keywords.py"]
inputs:
  text: {type: string, description: 中文文本, required: true}
  limit: {type: integer, description: 最多返回几个关键词, default: 3}
outputs:
  type: array
tags: [关键词]
