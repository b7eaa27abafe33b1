# A thin front to the CMake presets. Each target installs what it needs and lacks.

PYTHON ?= python3
VENV := .venv
IN_VENV := $(VENV)/bin/python -m
WITH_PYTHON := PYTHONPATH=build/python $(IN_VENV)

# Lets builds of the same sources in other folders share the compiler's cache.
export CCACHE_BASEDIR ?= $(CURDIR)

BUILD_PACKAGES := cmake ninja-build ccache clang-22 lld-22 llvm-22-dev libfmt-dev \
  libprotozero-dev libcli11-dev nlohmann-json3-dev libzip-dev libzstd-dev zlib1g-dev \
  libre2-dev libstb-dev libturbojpeg0-dev libwebp-dev libxxhash-dev
TEST_PACKAGES := catch2 g++ python3-venv python3-dev
EMULATION_PACKAGES := qemu-user libc6-dev-arm64-cross libstdc++-12-dev-arm64-cross
DEB_PACKAGES := dpkg-dev file
LINT_PACKAGES := clang-format-22 clang-tidy-22 git

FORMATTED_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.h' '*.js'))

.PHONY: run build test test-models test-ptxas bench operators lint format clean
.PHONY: gpu-check gpu-check-light
.PHONY: test-threads test-memory test-tensorflow bench-tensorflow test-torch bench-torch
.PHONY: test-page
.PHONY: sanitize fuzz configure-sanitize
.PHONY: deb wheel test-emulated test-packaging
.PHONY: build-packages test-packages lint-packages configure-dev build-dev build-python
.NOTPARALLEL:

run: build
ifdef MODEL
	build/bin/braze run "$(MODEL)" --random-inputs
else
	@examples/digits/run
endif

build: build-packages
	@test -f build/build.ninja || cmake --preset default -DBRAZE_BUILD_TESTS=OFF
	cmake --build --preset default --target braze_products

test: build-dev
	ctest --preset default --parallel 2
	$(WITH_PYTHON) pytest --numprocesses 2

test-models: build-python $(VENV)/models.installed
	$(WITH_PYTHON) pytest tests/models

test-tensorflow: build-python $(VENV)/tensorflow.installed
	$(WITH_PYTHON) pytest --numprocesses 2 tests/tensorflow

# PyTorch's whole OpInfo database, and whole networks. make test takes a sample of the ops.
test-torch: build-python $(VENV)/models.installed
	$(WITH_PYTHON) pytest --numprocesses 2 tests/torch

# The page of a dump in headless Chromium, and its Graphviz file.
test-page: build-python $(VENV)/page.installed
	@tools/install_packages chromium graphviz
	cmake --build --preset default --target braze_sim_cuda
	$(WITH_PYTHON) pytest tests/page

# Object files and artifacts on AArch64 and on old x86-64 CPUs.
test-emulated: build-python
	@tools/install_packages $(EMULATION_PACKAGES)
	cmake --preset aarch64
	cmake --build build-aarch64
	$(WITH_PYTHON) pytest tests/emulated

# Each way to install Braze, from the last commit.
test-packaging: build-python $(VENV)/packaging.installed
	@tools/install_packages $(DEB_PACKAGES) git pkg-config
	$(WITH_PYTHON) pytest tests/packaging

deb: build
	@tools/install_packages $(DEB_PACKAGES)
	cpack --config build/CPackConfig.cmake -B build/package
	mkdir -p dist
	mv build/package/*.deb dist

wheel: build-packages $(VENV)/wheel.installed
	tools/build_wheel $(VENV) dist

# Has ptxas assemble the kernels of all op tests; make test gives it a sample.
test-ptxas: build-dev
	BRAZE_TEST_PTXAS=1 build/tests/gpu_tests

# Runs many threads on a session under ThreadSanitizer, in a build of its own.
test-threads: build-packages test-packages
	@tools/install_packages libclang-rt-22-dev
	cmake --preset default -B build-threads -DBRAZE_THREAD_SANITIZER=ON \
	  -DBRAZE_PARSE_HEADERS_ONCE=OFF
	cmake --build build-threads --target stress_tests
	CUDA_VISIBLE_DEVICES= build-threads/tests/stress_tests

# For example: make sanitize GUARD=before
GUARD ?= after
# The others link, measure or cap the libraries, which the sanitizers change.
SANITIZED_PYTHON_TESTS := $(wildcard $(addprefix tests/python/test_,onnx_* tensorflow_* damaged_* updates_* arrays.py))
sanitize: configure-sanitize
	cmake --build build-sanitize
	tools/sanitized $(GUARD) ctest --test-dir build-sanitize --output-on-failure --parallel 2
	tools/sanitized $(GUARD) $(IN_VENV) pytest --numprocesses 2 $(SANITIZED_PYTHON_TESTS)

# For example: make fuzz FUZZERS="onnx text" FUZZ_SECONDS=600
FUZZERS ?= onnx graph_def text artifact numpy
FUZZ_SECONDS ?= 60
fuzz: build-python configure-sanitize
	cmake --build build-sanitize --target fuzzers
	PYTHONPATH=build/python:tests/python $(VENV)/bin/python tests/fuzz/seeds.py build-sanitize/fuzz/seeds
	for name in $(FUZZERS); do tests/fuzz/run build-sanitize/fuzz $$name $(FUZZ_SECONDS) || exit; done

# Checks that many calls and many sessions leave memory flat.
test-memory: build-packages test-packages
	cmake --preset default
	cmake --build --preset default --target stress_tests
	CUDA_VISIBLE_DEVICES= GLIBC_TUNABLES=glibc.malloc.tcache_count=0 build/tests/stress_tests "[memory]"

# For example: make bench ARGS="--workload minilm-16 --threads 2"
bench: build-python $(VENV)/bench.installed
	$(WITH_PYTHON) bench $(ARGS)

bench-tensorflow: build-python $(VENV)/tensorflow.installed
	$(WITH_PYTHON) bench.beside_tensorflow $(ARGS)

bench-torch: build-python $(VENV)/models.installed
	$(WITH_PYTHON) bench.beside_pytorch $(ARGS)

# A bundle for a machine that has a GPU and its driver, and nothing else.
gpu-check: build-packages test-packages
	@tools/install_packages binutils xz-utils
	cmake --preset default
	cmake --build --preset default --target braze braze_sim_cuda cuda_tests gpu_tests
	tests/gpu_check/pack build

# The same without the test programs, for timing kernels and networks.
gpu-check-light: build-packages
	@tools/install_packages binutils xz-utils
	cmake --preset default
	cmake --build --preset default --target braze
	tests/gpu_check/pack build --light

# Rewrites the page that lists the ops.
operators: build-python
	LD_LIBRARY_PATH=build/sim SIM_CUDA_DEVICES=80 CUDA_VISIBLE_DEVICES=0 PYTHONPATH=build/python \
	  $(VENV)/bin/python tests/python/operators_page.py > build/operators.md
	mv build/operators.md docs/operators.md

lint: lint-packages configure-dev
	@clang-format-22 --dry-run --Werror $(FORMATTED_FILES)
	$(IN_VENV) ruff format --check
	$(IN_VENV) ruff check
	$(IN_VENV) mypy
	cmake --build --preset default --target braze_parsed_headers
	$(VENV)/bin/python tools/tidy.py build

format: lint-packages $(VENV)/dev.installed
	@clang-format-22 -i $(FORMATTED_FILES)
	$(IN_VENV) ruff check --fix-only
	$(IN_VENV) ruff format

clean:
	rm -rf build build-aarch64 build-wheel

configure-dev: build-packages $(VENV)/dev.installed
	cmake --preset dev

configure-sanitize: build-packages $(VENV)/dev.installed
	@tools/install_packages libclang-rt-22-dev llvm-22
	cmake --preset sanitize

build-dev: configure-dev
	cmake --build --preset default

build-python: configure-dev
	cmake --build --preset default --target braze_products braze_python

build-packages:
	@tools/install_packages $(BUILD_PACKAGES)

test-packages:
	@tools/install_packages $(TEST_PACKAGES)

lint-packages:
	@tools/install_packages $(LINT_PACKAGES)

$(VENV)/%.installed: $(wildcard requirements/*.txt) | test-packages
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(IN_VENV) pip install --quiet --requirement requirements/$*.txt
	touch $@
