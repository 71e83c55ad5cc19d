name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu that is supported, so that its binary runs on the newer ones.
          - { os: ubuntu-22.04, name: linux-x86_64, binary: kernelscope }
          - { os: macos-latest, name: macos-arm64, binary: kernelscope }
          - { os: windows-latest, name: windows-x86_64, binary: kernelscope.exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy && rustup default 1.95
      - uses: Swatinem/rust-cache@v2

      - if: runner.os == 'Linux'
        run: scripts/setup
      - if: runner.os == 'macOS'
        run: brew install ffmpeg
      - if: runner.os == 'Windows'
        run: choco install ffmpeg --no-progress

      - run: cargo clippy --locked --all-targets -- -D warnings
      - if: runner.os == 'Linux'
        run: scripts/test
      # The rest of the suite builds its kernels with a Unix C compiler, or holds pictures to Mesa's.
      - if: runner.os != 'Linux'
        run: |
          cargo test --locked --lib
          cargo test --locked --test suite -- cameras:: conformance:: files:: known_answers:: sources::

      - name: Pack the binary
        env:
          BINARY: ${{ matrix.binary }}
          NAME: kernelscope-${{ matrix.name }}
        run: |
          cargo build --locked --release
          mkdir "$NAME"
          cp "target/release/$BINARY" README.md LICENSE-MIT LICENSE-APACHE "$NAME"
          cp assets/fonts/LICENSE.txt "$NAME/LICENSE-FONT"
          "$NAME/$BINARY" bench stencil --variants cpu-bound,cpu-simd --size 320x180 --seconds 2
          tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: kernelscope-${{ matrix.name }}.tar.gz

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
      - run: gh release upload "$GITHUB_REF_NAME" --clobber kernelscope-*.tar.gz
