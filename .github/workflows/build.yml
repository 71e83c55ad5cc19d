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
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container has the oldest glibc that is supported, so that its binary runs on the newer ones.
          - { name: linux-x86_64, os: ubuntu-24.04, container: "ubuntu:22.04", binary: kernelscope }
          - { name: linux-arm64, os: ubuntu-24.04-arm, container: "ubuntu:22.04", binary: kernelscope }
          - { name: macos-arm64, os: macos-latest, binary: kernelscope }
          # Without the flag, it needs Visual C++'s runtime to be installed.
          - { name: windows-x86_64, os: windows-latest, binary: kernelscope.exe, rustflags: -C target-feature=+crt-static }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    env:
      RUSTFLAGS: ${{ matrix.rustflags }}
    steps:
      - if: runner.os == 'Linux'
        name: Install Git and rustup in the container
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates curl git python3-venv
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: Swatinem/rust-cache@v2

      - if: runner.os == 'Linux'
        run: scripts/setup
      - if: runner.os == 'macOS'
        run: brew install ffmpeg
      - if: runner.os == 'Windows'
        run: choco install ffmpeg --no-progress

      # Linux's tests run in the job `test`, outside the container and its old Mesa.
      - if: runner.os != 'Linux'
        run: scripts/test-portable

      - name: Pack the binary
        env:
          BINARY: ${{ matrix.binary }}
          NAME: kernelscope-${{ matrix.name }}
        run: |
          cargo build --locked --release
          mkdir "$NAME"
          cp "target/release/$BINARY" README.md LICENSE-MIT LICENSE-APACHE "$NAME"
          cp assets/fonts/LICENSE.txt "$NAME/LICENSE-FONT"
          "$NAME/$BINARY" check stencil --variants cpu-simd,cpu-threads
          tar --create --gzip --file "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.name }}
          path: kernelscope-${{ matrix.name }}.tar.gz

      - name: Build the wheel, and race with it in a new environment
        run: |
          if [[ $RUNNER_OS == Windows ]]; then python=python bin=Scripts; else python=python3 bin=bin; fi
          "$python" -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/$bin/pip" install maturin
          "$RUNNER_TEMP/tools/$bin/maturin" build --release --out dist
          "$RUNNER_TEMP/tools/$bin/pip" install dist/*.whl
          cd "$RUNNER_TEMP"
          "tools/$bin/python" -c 'import numpy as np, kernelscope as ks; ks.assert_matches(np.fabs, np.abs, {"x": np.random.rand(32, 32)})'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.name }}
          path: dist/*.whl

      - name: See what works on this machine
        continue-on-error: true
        run: target/release/${{ matrix.binary }} doctor --out doctor.json
      - uses: actions/upload-artifact@v4
        with:
          name: doctor-${{ matrix.name }}
          path: doctor.json

  test:
    name: tests on ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, os: ubuntu-24.04, script: scripts/test }
          - { name: linux-arm64, os: ubuntu-24.04-arm, script: scripts/test-portable }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: scripts/setup --tests
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: ${{ matrix.script }}
      - run: touch passed
      - uses: actions/upload-artifact@v4
        with:
          name: passed-${{ matrix.name }}
          path: passed

  # One system's failure does not withhold the others' binaries.
  release:
    if: github.ref_type == 'tag' && !cancelled()
    needs: [build, test]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
      - name: Leave out a Linux binary whose tests failed
        run: |
          for name in linux-x86_64 linux-arm64; do
            [[ -d passed-$name ]] || rm -rf "binary-$name" "wheel-$name"
          done
          ls binary-*/*.tar.gz
      - run: gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
      - run: gh release upload "$GITHUB_REF_NAME" --clobber binary-*/*.tar.gz wheel-*/*.whl
