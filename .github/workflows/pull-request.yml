# Times each strategy beside itself as it is on the base branch, and fails on a regression. See docs/nightly.md.
name: Pull request

on:
  pull_request:

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      # This checks out the pull request merged into its base, whose first parent is that base as it is now.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      # The install is editable, so that the strategies' files are those that git holds.
      - run: pip install --constraint constraints.txt --editable .

      - name: Measure against the base
        run: dropbench run --against "$(git rev-parse --short HEAD^1)" --max-time 180 --out "$RUNNER_TEMP/run"

      - name: Write the job's summary
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/run/summary.md" ]; then cat "$RUNNER_TEMP/run/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: run
          path: ${{ runner.temp }}/run
          if-no-files-found: ignore
