name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests run the released commit
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2 # for the programs that come from conda-forge
      - run: .ci/run

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - name: Build the image
        run: docker build --build-arg COMMIT="$(git describe --always --dirty)" --tag agent-registry .
      - name: Check that it names its commit
        run: docker run --rm agent-registry --version | grep --fixed-strings "(commit $(git describe --always))"
      - name: Run the demo in it
        run: docker run --rm --volume "$PWD/examples/demo:/demo:ro" --entrypoint python agent-registry /demo/demo.py
      - name: Start it with the restrictions of the Helm chart, and stop it
        run: |
          docker run --detach --name registry --publish 127.0.0.1:8420:8420 \
              --read-only --tmpfs /tmp --cap-drop ALL agent-registry serve --model none
          trap 'docker logs registry' EXIT
          curl --fail --retry 60 --retry-delay 1 --retry-all-errors http://127.0.0.1:8420/readyz
          docker exec registry agent-registry list
          docker stop registry
          test "$(docker wait registry)" = 0
