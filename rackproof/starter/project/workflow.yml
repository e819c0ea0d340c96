name: Rackproof
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  # The files and directories that describe the cluster. A pull request is compared on these.
  CLUSTER_PATHS: queues nodes.yaml
defaults:
  run:
    shell: bash
jobs:
  features:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          # A pull request is checked out as a merge commit, whose first parent is the base branch.
          fetch-depth: 2
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      # The first run builds the lab's programs, which takes minutes.
      - id: restore
        uses: actions/cache/restore@v6
        with:
          path: ~/.cache/rackproof/programs
          key: rackproof-${{ runner.arch }}
          restore-keys: rackproof-${{ runner.arch }}-
      - id: install
        name: Install Rackproof
        run: |
          pip install -r requirements.txt
          # Some operators run in a user namespace, which Ubuntu restricts.
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Check the feature files
        run: rackproof check --github
      - name: Run the features
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: behave --tags "not @extra" -D unsupported=fail
      - name: Report
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          rackproof report || status=$?
          cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      - name: Compare with the base branch
        if: ${{ !cancelled() && steps.install.outcome == 'success' && github.event_name == 'pull_request' }}
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/checkout" HEAD^1
          mkdir "$RUNNER_TEMP"/{base,head}
          for path in $CLUSTER_PATHS; do
            if [ -e "$RUNNER_TEMP/checkout/$path" ]; then ln -s "$RUNNER_TEMP/checkout/$path" "$RUNNER_TEMP/base/${path//\//-}"; fi
            if [ -e "$path" ]; then ln -s "$PWD/$path" "$RUNNER_TEMP/head/${path//\//-}"; fi
          done
          printf '\n# Changes from the base branch\n\n' >> "$GITHUB_STEP_SUMMARY"
          if [ -z "$(ls "$RUNNER_TEMP/base")" ]; then
            echo "Nothing was compared: the base branch has none of CLUSTER_PATHS ($CLUSTER_PATHS)." >> "$GITHUB_STEP_SUMMARY"
            exit
          fi
          # A difference does not fail the check. Add --exit-code to make it.
          rackproof diff "$RUNNER_TEMP/base" "$RUNNER_TEMP/head" --markdown 2> "$RUNNER_TEMP/stderr" | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
          cat "$RUNNER_TEMP/stderr" >&2
          if [ "${status:-0}" -gt 1 ]; then
            { printf '\nThe comparison failed:\n\n'; sed 's/^/    /' "$RUNNER_TEMP/stderr"; } >> "$GITHUB_STEP_SUMMARY"
          fi
          exit "${status:-0}"
      - name: Upload the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: rackproof-report
          path: reports
      # A cache entry cannot be updated, so its key names its contents. It is saved even if a check has failed.
      - id: programs
        name: Compute the cache key
        if: always()
        run: |
          if [ -d ~/.cache/rackproof/programs ]; then
            checksum=$(cd ~/.cache/rackproof/programs && printf '%s\n' * | sha256sum)
            echo "key=rackproof-$RUNNER_ARCH-${checksum:0:16}" >> "$GITHUB_OUTPUT"
          fi
      - name: Save the cache
        if: always() && steps.programs.outputs.key && steps.programs.outputs.key != steps.restore.outputs.cache-matched-key
        uses: actions/cache/save@v6
        with:
          path: ~/.cache/rackproof/programs
          key: ${{ steps.programs.outputs.key }}
