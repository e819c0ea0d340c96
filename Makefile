PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Features tagged @extra need programs beyond those of `make run`. Those tagged @dashboard need builds of KueueViz,
# and those tagged @later-release a later release than a component's default.
BEHAVE := .venv/bin/behave --format progress2 -D unsupported=fail

.PHONY: run test test-features test-all lint bench pins

run: .venv/installed
	.venv/bin/behave features/tas.feature; status=$$?; .venv/bin/rackproof report && exit $$status

test: lint
	.venv/bin/rackproof install
	.venv/bin/pytest -m "not extra"
	$(BEHAVE) --tags "not @extra"

test-features: .venv/installed-codeflare
	$(BEHAVE) --tags "@extra and not @dashboard and not @later-release and not @kai and not @volcano"
	$(BEHAVE) features/scale.feature

test-all: test-features
	$(BEHAVE) features/twin/devices.feature --tags @later-release -D kubernetes=1.37
	$(BEHAVE) features/schedulers/kai.feature -D scheduler=kai
	$(BEHAVE) features/schedulers/volcano.feature -D scheduler=volcano
	.venv/bin/rackproof matrix features/resize.feature
	.venv/bin/rackproof matrix features/portable -D scheduler=kueue,kai,volcano,kube-scheduler,yunikorn
	.venv/bin/pytest -m "extra and not alone"
	.venv/bin/pytest -m alone -n 0

lint: .venv/installed-dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/rackproof check

bench: .venv/installed-dev
	.venv/bin/python -m benchmarks $(BENCH)

pins: .venv/installed-dev
	.venv/bin/uv pip compile -q pyproject.toml --universal --python-version 3.14 --no-header --no-annotate -o requirements.txt
	echo "-e ." >> requirements.txt
	.venv/bin/uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.14 --no-header --no-annotate -o requirements-dev.txt

.venv/installed: requirements.txt pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
	.venv/bin/python -m compileall -q rackproof rackproof/steps/
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

.venv/installed-codeflare: .venv/installed-dev
	.venv/bin/pip install --quiet --disable-pip-version-check -e ".[codeflare]"
	touch $@
