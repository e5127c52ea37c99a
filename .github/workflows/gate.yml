name: Accuracy gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      SUBLEARN_DATA: ${{ github.workspace }}/data
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup override set 1.95
      - uses: actions/cache@v4
        with:
          path: data
          key: data-${{ hashFiles('data-fetch/catalogue.toml') }}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: build-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
      - run: cargo run --release --locked -- run gate
      - if: ${{ !cancelled() }}
        run: cargo run --release --locked -- check gate
      - if: ${{ !cancelled() }}
        run: cat results/check.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate
          path: |
            results/check.xml
            results/index.html
            results/results.csv
