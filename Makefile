PYTHON ?= python3
BIN := .venv/bin
UV := $(shell command -v uv 2>/dev/null)
INSTALL := $(if $(UV),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install) --quiet -c constraints.txt
SPANISH := approvals/locale/es/LC_MESSAGES/django

.PHONY: demo test quick test-core test-lowest check chaos bench wheel-check pins messages

demo: .venv/.installed
	$(BIN)/sayso demo $(if $(PORT),--port $(PORT))

test: .venv/.installed-dev .venv/.installed-gateway
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

# Lint, types and the core's tests.
quick: check
	$(MAKE) test ARGS="-m 'not slow' tests/domain tests/hosting tests/gate tests/rules $(ARGS)"

# The core's tests, in a copy of the project that has no features.
test-core: .venv/.installed-dev
	rm -rf .venv/core && mkdir .venv/core
	git ls-files ':!:approvals/features/*/*' ':!:tests/features' | tar cf - -T - | tar xf - -C .venv/core
	cd .venv/core && echo 'FEATURES = ()' >> approvals/registry.py && \
		PYTHONPATH=$$PWD:$$PWD/client ../bin/pytest -n 3 --dist worksteal -m 'not (slow or uses_features)' \
		--ignore tests/browser --ignore tests/gateway --ignore tests/processes $(ARGS)

# The gate's tests, on the oldest Python, LangGraph and LangChain that pyproject.toml allows. Needs uv.
test-lowest: .venv/.installed-dev
	uv venv --quiet --clear --python 3.11 .venv/lowest
	uv pip install --quiet --python .venv/lowest -c constraints.txt -e '.[dev]'
	grep -oE '"lang[a-z-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' | \
		uv pip install --quiet --python .venv/lowest --no-deps -r -
	.venv/lowest/bin/pytest -n 3 --dist worksteal \
		tests/hosting/test_internals.py tests/hosting/test_same_as_langgraph.py tests/gate $(ARGS)

check: .venv/.installed-dev .venv/.installed-gateway
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd client && ../$(BIN)/mypy --strict --python-executable ../.venv/gateway/bin/python \
		--follow-imports silent sayso_client/gateway
	$(BIN)/lint-imports

chaos: .venv/.installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.installed-dev .venv/.installed-gateway
	$(BIN)/python -m tests.bench $(ARGS)

# Needs uv.
wheel-check: .venv/.installed-dev
	$(BIN)/python .ci/check_wheel.py

# Brings constraints.txt in line with pyproject.toml. Add ARGS=--upgrade for the newest versions. Needs uv.
pins:
	uv pip compile --quiet $(ARGS) --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml -o constraints.txt

# Brings the Spanish catalogue in line with the source, and compiles it. Needs GNU gettext.
messages: .venv/.installed
	$(BIN)/python manage.py makemessages --locale es --no-location --no-obsolete --ignore tests --ignore 'agents/*.*'
	msgattrib --clear-fuzzy --empty --clear-previous --no-wrap $(SPANISH).po -o $(SPANISH).tmp
	grep -v '^"POT-Creation-Date:' $(SPANISH).tmp > $(SPANISH).po && rm $(SPANISH).tmp
	msgfmt --check-format --statistics $(SPANISH).po -o $(SPANISH).mo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sayso needs Python 3.11 or newer. Try: make PYTHON=python3.12 ...")'
	$(if $(UV),uv venv --quiet --seed --python $(PYTHON),$(PYTHON) -m venv) .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Sayso into .venv ..."
	@$(INSTALL) -e .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Sayso and its test tools into .venv ..."
	@$(INSTALL) -e '.[dev]'
	@touch $@ .venv/.installed

# The gateway, and the reference servers and clients that it is tested with. The last need Node.
.venv/.installed-gateway: client/pyproject.toml tests/gateway/requirements.txt tests/gateway/package.json | $(BIN)/python
	@echo "Installing the MCP gateway into .venv/gateway ..."
	@$(BIN)/python -m venv --without-pip .venv/gateway
	@$(if $(UV),uv pip install --compile-bytecode --python,$(BIN)/python -m pip --python) .venv/gateway/bin/python \
		$(if $(UV),,install) --quiet -r tests/gateway/requirements.txt -e './client[mcp]'
	@cp tests/gateway/package.json .venv/gateway/
	@if command -v npm >/dev/null; then cd .venv/gateway && npm install --silent --no-package-lock --no-audit; fi
	@touch $@
