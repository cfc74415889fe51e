name: hello_world
version: 1.0.0
description: Greets the world.
entrypoint: ["python", "agents/hello.py"]
outputs:
  type: string
requires: ["python>=3.9"]
tags: [greeting]
