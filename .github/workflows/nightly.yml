# Records each new release of a toolchain or a library, and leaves a pull request to merge. It also
# tries new seeds of generated kernels, and publishes the report. docs/ci.md says how to set it up.
name: Nightly matrix

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
  push:  # Only publishes.
    branches: [main]
    paths: [reports/**]

permissions: {}

# Two runs at once would record the same releases.
concurrency: nightly-${{ github.event_name == 'push' }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    if: vars.GPU_RUNNER && github.event_name != 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: read
    outputs:
      branch: ${{ steps.open.outputs.branch }}
      commit: ${{ steps.checkout.outputs.commit }}
      tasks: ${{ steps.plan.outputs.tasks }}
    steps:
      # An open change is continued, so that its records are not made again. A fork's is not ours.
      - name: Find the open change
        id: open
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh pr list --repo "$GITHUB_REPOSITORY" --base "$GITHUB_REF_NAME" --limit 1000 \
            --json headRefName,isCrossRepository |
            jq -r 'map(select(.isCrossRepository | not).headRefName | select(test("^nightly/[0-9-]+$")))
              | "branch=\(first // "")"' >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@v4
        id: checkout
        with:
          ref: ${{ steps.open.outputs.branch }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -q .
      # A package that cannot be listed fails this job, and the others are still recorded.
      - name: List the new releases
        id: plan
        run: |
          kernelgate nightly plan > "$RUNNER_TEMP/tasks" || status=$?
          echo "tasks=$(jq -Rnc '[inputs][:12]' < "$RUNNER_TEMP/tasks")" >> "$GITHUB_OUTPUT"
          exit "${status:-0}"

  record:
    needs: plan
    if: ${{ !cancelled() && needs.plan.outputs.tasks && needs.plan.outputs.tasks != '[]' }}
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        task: ${{ fromJSON(needs.plan.outputs.tasks) }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ needs.plan.outputs.commit }}
          persist-credentials: false
      - name: Record and bisect
        timeout-minutes: 110  # Leaves time to upload the record, if a bisection takes too long.
        env:
          TASK: ${{ matrix.task }}
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/kernelgate"
          "$RUNNER_TEMP/kernelgate/bin/pip" install -q .
          "$RUNNER_TEMP/kernelgate/bin/kernelgate" nightly record "$TASK" --require run
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: record-${{ strategy.job-index }}
          path: |
            reports/local/nightly/*.gz
            reports/local/nightly/*.json
          overwrite: true

  # A job of its own, so that the token which can write never meets the releases under test.
  change:
    needs: [plan, record]
    if: ${{ !cancelled() && needs.record.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
      pull-requests: write
    env:
      OPEN: ${{ needs.plan.outputs.branch }}
      TASKS: ${{ needs.plan.outputs.tasks }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ needs.plan.outputs.branch }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -q .
      - uses: actions/download-artifact@v4
        with:
          pattern: record-*
          merge-multiple: true
          path: ${{ runner.temp }}/records
      - name: Add the records, extend the known issues and make the report
        run: |
          mapfile -t tasks < <(jq -r '.[]' <<< "$TASKS")
          kernelgate nightly collect --results "$RUNNER_TEMP/records" "${tasks[@]}" > "$RUNNER_TEMP/body.md"
      - name: Open the change, or add to it
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [ -s "$RUNNER_TEMP/body.md" ] || exit 0
          branch=${OPEN:-nightly/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT}
          git add matrix reports tox.ini
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit -qm "Record new releases" -m "$(git diff --cached --name-only --diff-filter=A matrix)"
          gh auth setup-git
          git push origin "HEAD:refs/heads/$branch"
          if [ -n "$OPEN" ]; then
            gh pr comment "$branch" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr create --base "$GITHUB_REF_NAME" --head "$branch" --title "Record new releases" \
              --body-file "$RUNNER_TEMP/body.md"
          fi

  fuzz:
    if: vars.GPU_RUNNER && github.event_name != 'push'
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        pin: [triton, tilelang, nvidia-cutlass-dsl]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Try new seeds
        env:
          PIN: ${{ matrix.pin }}
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/kernelgate"
          "$RUNNER_TEMP/kernelgate/bin/pip" install -q .
          "$RUNNER_TEMP/kernelgate/bin/kernelgate" fuzz "$PIN>0" --require run --seconds 600
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fuzz-${{ matrix.pin }}
          path: reports/local/fuzz

  # The site has only what a person has merged.
  site:
    if: vars.PUBLISH_REPORT == 'true' && github.event_name != 'schedule' && github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/upload-pages-artifact@v3
        with:
          path: reports
      - uses: actions/deploy-pages@v4
        id: deploy
