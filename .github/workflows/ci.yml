name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # PyTorch's build without CUDA, for uv and for pip
  UV_TORCH_BACKEND: cpu
  PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/
  UNUSED_TOOLCHAINS: /usr/local/lib/android /usr/share/dotnet /opt/ghc

jobs:
  test:
    runs-on: ubuntu-24.04 # it has Docker and Chrome
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Free disk space for the images
        run: xargs sudo rm -rf <<<"$UNUSED_TOOLCHAINS"
      - name: Install pdflatex
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --yes --no-install-recommends texlive-latex-base texlive-latex-recommended
      - run: make lint test

  laptops:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, ubuntu-24.04-arm]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - run: make demo # from the system's own python3, as a newcomer runs it
      - run: make test-kernels

  plugins:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 180 # repeating a score may first have to make its dataset's features
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # the merge commit and its parents
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Free disk space for the images
        run: xargs sudo rm -rf <<<"$UNUSED_TOOLCHAINS"
      - run: pip install --constraint install/constraints.txt '.[deep]'
      - run: .ci/check-changed HEAD^1

  site:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pages: write
      id-token: write
    concurrency: pages
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install --constraint install/constraints.txt .
      - run: hashbench site --output site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5
