# Each target first sets up whatever it needs. `make help` lists them.

PYTHON ?= python3
MODEL ?= tests/archives/torch-2.13/conv_bn.pt2
JOBS ?= $(shell nproc)

VENV := .venv
BIN := $(VENV)/bin
# PyTorch 2.13, for whatever has to write TorchScript.
OLD_VENV := .venv-torchscript
# transformers 4, for optimum.
OPTIMUM_VENV := .venv-optimum
BUILD := build/release
PORTS ?= aarch64 libcxx windows
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pt2onnx
SOURCES := $(CACHE)/sources
export PT2ONNX := $(CURDIR)/$(BUILD)/pt2onnx
export ORT_DISABLE_TELEMETRY := 1

# Runs a program of an environment: $(call in,ENVIRONMENT) PROGRAM
in = env PATH="$(CURDIR)/$(1)/bin:$$PATH" PYTHONPATH="$(CURDIR)/python"
# What the newest PyTorch has to skip then runs on the old one; see tests/python/two_pytorches.py.
define pytest
$(call in,$(VENV)) pytest -q -n $(JOBS) --note-skipped=build/skipped.txt $(1)
$(call in,$(OLD_VENV)) pytest -q -n $(JOBS) --only-noted=build/skipped.txt $(1)
endef

.PHONY: setup help demo test sweep sanitize fuzz lint format bench growth examples wheel ports clean
.NOTPARALLEL:

setup: $(VENV)/build.installed ## Install system libraries, make .venv, and build pt2onnx into it
	@test -f $(BUILD)/build.ninja || cmake --preset release
	cmake --build $(BUILD) -j $(JOBS) --target all python
	@ln -sf ../../$(BUILD)/pt2onnx $(BIN)/pt2onnx
	@$(BIN)/python -c 'import os, site; print(os.path.abspath("python"), file=open(site.getsitepackages()[0] + "/pt2onnx.pth", "w"))'

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "%-10s %s\n", $$1, $$2 }' Makefile

demo: setup ## Convert a small model, or your own with MODEL=path (and ARGS='--input ...')
	$(BIN)/pt2onnx convert "$$MODEL" -o build/demo.onnx $(ARGS)
demo: export MODEL := $(MODEL)

test: setup $(VENV)/test.installed $(OLD_VENV)/test.installed ## Run the C++ and Python tests
	scripts/install-system-packages clang-format
	cmake --build $(BUILD) -j $(JOBS) --target tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(call pytest)

sweep: $(PORTS:%=port-%)
sweep: setup $(VENV)/sweep.installed $(OLD_VENV)/sweep.installed $(OPTIMUM_VENV)/optimum.installed ## Run the long tests
	$(call pytest,-m sweep)

sanitize: setup $(OLD_VENV)/test.installed build/sanitize/build.ninja ## Run the tests under the sanitizers
	cmake --build build/sanitize -j $(JOBS) --target cli tests
	ctest --test-dir build/sanitize -j $(JOBS) --output-on-failure
	$(call in,$(OLD_VENV)) PT2ONNX="$(CURDIR)/build/sanitize/pt2onnx" pytest -q -n $(JOBS)
# By default a finding exits with 1, which is also the status of a refusal.
sanitize: export ASAN_OPTIONS := abort_on_error=1:hard_rss_limit_mb=2048
sanitize: export UBSAN_OPTIONS := abort_on_error=1:print_stacktrace=1

fuzz: build/sanitize/build.ninja ## Fuzz each reader for ten minutes under the sanitizers (ARGS=--help for options)
	cmake --build build/sanitize -j $(JOBS) --target fuzzers
	$(BIN)/python fuzz/run.py $(ARGS)

lint: $(VENV)/build.installed $(VENV)/lint.installed ## Check formatting, types and clang-tidy's rules
	scripts/install-system-packages clang lld clang-format clang-tidy
	git ls-files -z '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	rm -rf build/lint
	cmake --preset lint >/dev/null
	find build/lint -name 'unity_*.cxx' -print0 | xargs -0 -P $(JOBS) -n 1 clang-tidy --quiet -p build/lint
	git ls-files -z 'fuzz/*.cc' 'examples/*.cc' | xargs -0 -P $(JOBS) -I{} clang-tidy --quiet {} -- -std=c++20 -Isrc -Iinclude -Ifuzz

format: $(VENV)/lint.installed ## Format the C++ and Python sources
	git ls-files -z '*.cc' '*.h' | xargs -0 clang-format -i
	$(BIN)/ruff format

bench: setup $(VENV)/bench.installed $(OLD_VENV)/bench.installed ## Measure time and memory beside PyTorch's exporters (ARGS=--help for options)
	$(call in,$(VENV)) python benchmarks/export.py $(ARGS)
	$(call in,$(OLD_VENV)) python benchmarks/run.py $(ARGS)
	$(call in,$(VENV)) python benchmarks/pretrained.py
	$(call in,$(VENV)) python benchmarks/fusions.py
	$(call in,$(VENV)) python benchmarks/transformers_speed.py bert
	$(call in,$(VENV)) python benchmarks/transformers_speed.py decoder
	$(call in,$(VENV)) python benchmarks/quantization.py

growth: setup $(OLD_VENV)/test.installed ## Measure what ten times the nesting, weights or dynamic axes cost
	$(call in,$(OLD_VENV)) python benchmarks/growth.py

examples: setup $(VENV)/examples.installed ## Download pretrained models, convert them and compare with PyTorch
	for example in pretrained detector half_precision; do $(BIN)/python examples/$$example.py || exit; done

wheel: ## Build the source distribution and a manylinux_2_28 wheel in dist/
	scripts/install-system-packages dpkg-dev
	scripts/fetch-sources "$(SOURCES)"
	PT2ONNX_SOURCES="$(SOURCES)" PT2ONNX_MANYLINUX="$(CACHE)/manylinux" scripts/build-distributions $(ARGS)

ports: setup $(VENV)/test.installed $(PORTS:%=port-%) ## Build for Arm, libc++ and Windows, and run the tests there
	$(call in,$(VENV)) pytest -q -n $(JOBS) -m sweep tests/python/ports -k '$(subst $() , or ,$(PORTS))'

port-aarch64: PACKAGES := g++-aarch64-linux-gnu qemu-user
port-libcxx: PACKAGES := clang-19 libc++-19-dev libc++abi-19-dev
port-windows: PACKAGES := g++-mingw-w64-x86-64-posix clang lld llvm wine wine64
port-%: $(VENV)/build.installed
	scripts/install-system-packages dpkg-dev $(PACKAGES)
	scripts/fetch-sources "$(SOURCES)"
	@test -f build/ports/$*/build.ninja || cmake --preset $* -DPT2ONNX_SOURCES="$(SOURCES)"
	cmake --build build/ports/$* -j $(JOBS) --target cli tests

clean: ## Remove what was built, but not the environments
	rm -rf build dist python/pt2onnx/*.so

build/sanitize/build.ninja: | $(VENV)/build.installed
	scripts/install-system-packages clang lld libclang-rt-dev
	cmake --preset sanitize >/dev/null

$(BIN)/pip $(OLD_VENV)/bin/pip $(OPTIMUM_VENV)/bin/pip:
	scripts/install-system-packages
	$(PYTHON) -m venv $(@:/bin/pip=)

define install
scripts/install-system-packages
$(@D)/bin/pip install --quiet --constraint $(1) --requirement requirements/build.txt --requirement $<
@touch $@
endef
INSTALLS := $(wildcard requirements/*.txt) scripts/install-system-packages

$(VENV)/%.installed: requirements/%.txt $(INSTALLS) | $(BIN)/pip
	$(call install,requirements/newest-torch.txt)

$(OLD_VENV)/%.installed: requirements/%.txt $(INSTALLS) | $(OLD_VENV)/bin/pip
	$(call install,requirements/oldest-torch.txt)

$(OPTIMUM_VENV)/%.installed: requirements/%.txt $(INSTALLS) | $(OPTIMUM_VENV)/bin/pip
	$(call install,requirements/oldest-torch.txt)
