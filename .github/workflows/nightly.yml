# Adds a night to the history on the branch `history`, and publishes its site. See docs/nightly.md.
#
# A night runs the reference code that this branch keeps, in a job that may write to the repository.
# So protect the branch: whoever can push to it can run code here.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

concurrency:
  group: nightly

permissions: {}

jobs:
  measure:
    runs-on: ubuntu-24.04 # Named in full, since another libc marks a break in the history.
    timeout-minutes: 60
    permissions:
      contents: write
    outputs:
      status: ${{ steps.night.outputs.status }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt --editable .

      - name: Fetch the history, or start it
        run: |
          found=0
          git ls-remote --exit-code --heads origin refs/heads/history || found=$?
          case "$found" in
            0) git fetch --depth 1 origin history && git worktree add -B history "$RUNNER_TEMP/history" FETCH_HEAD ;;
            2) git worktree add --orphan -b history "$RUNNER_TEMP/history" ;;
            *) exit "$found" ;;
          esac

      # A regression (1) or a failed cell (3) is a night to keep and publish. The last job reports it.
      - name: Measure
        id: night
        run: |
          status=0
          dropbench nightly --history "$RUNNER_TEMP/history" || status=$?
          case "$status" in 0 | 1 | 3) ;; *) exit "$status" ;; esac
          echo "status=$status" >> "$GITHUB_OUTPUT"
          cat "$RUNNER_TEMP/history/summary.md" >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the night
        working-directory: ${{ runner.temp }}/history
        run: |
          mkdir -p code
          git add nights runs code
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit -m "Add the night of $(date -u +%F)"
          git push origin history

      # Pages serves at most 1 GB. The site has every night's figures, and the pages of the newest nights that fit.
      # The branch keeps everything.
      - name: Gather the site
        working-directory: ${{ runner.temp }}
        env:
          ROOM_KB: 800000
        run: |
          mkdir -p site/runs
          cp -r history/nights site/
          room=$((ROOM_KB - $(du -sk site | cut -f1)))
          while read -r size run; do
            room=$((room - size))
            if [ "$room" -lt 0 ]; then break; fi
            cp -r "$run" site/runs/
          done < <(du -sk history/runs/* | sort -rk2)
          dropbench report site

      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/site

  publish:
    needs: measure
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5

  verdict:
    needs: measure
    runs-on: ubuntu-24.04
    steps:
      - name: Fail on a confirmed regression or a failed cell
        env:
          STATUS: ${{ needs.measure.outputs.status }}
        run: exit "$STATUS"
