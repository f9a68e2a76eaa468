# Every target sets up what it needs. Without uv on the PATH, one is installed in .tools/.
UV := $(shell command -v uv 2>/dev/null || echo .tools/bin/uv)
RUN := $(UV) run --locked

.PHONY: demo up test lint bench recordings

demo: | $(UV)
	$(RUN) --no-dev tracewatch up --demo $(ARGS)

up: | $(UV)
	$(RUN) --no-dev tracewatch up $(ARGS)

test: | $(UV)
	$(RUN) pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: | $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) buf lint
	$(RUN) buf breaking protos --against protos/released.binpb
	$(RUN) buf format --diff --exit-code protos

bench: | $(UV)
	$(RUN) python -m bench $(ARGS)

recordings: | $(UV)
	$(RUN) python -m tests.senders.record $(ARGS)

# Debian's Python may lack pip or venv, but seldom both.
.tools/bin/uv:
	python3 -m pip install --quiet --target .tools uv \
		|| { python3 -m venv .tools && .tools/bin/pip install --quiet uv; }
