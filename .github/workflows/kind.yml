name: kind
on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
jobs:
  features:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # 1.32 needs the resize gate, and 1.37 does not.
        kubernetes: ["1.32", "1.37"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-go@v7
        with:
          go-version: stable
          cache: false
      - run: go install sigs.k8s.io/kind@v0.33.0
      # Nine nodes use more file watches than the runner allows.
      - run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      - run: pip install -r requirements.txt
      - run: rackproof doctor -D cluster=kind -D kubernetes=${{ matrix.kubernetes }}
      # An unsupported scenario fails the job. resize.feature needs a runner with 4 CPUs.
      - run: >-
          behave -D cluster=kind -D kubernetes=${{ matrix.kubernetes }} -D unsupported=fail
          --tags "not @extra and not @lab-only"
          features/tas.feature features/heterogeneous.feature features/resize.feature
      - run: rackproof sweep -D cluster=kind
        if: always()
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: allure-results-${{ matrix.kubernetes }}
          path: reports/allure-results
