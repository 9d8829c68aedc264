# Every target installs what it needs. The README describes them.

# Debian's GNU Radio belongs to Debian's Python, and to its NumPy.
SYSTEM_PYTHON ?= /usr/bin/python3
PACKAGES := gnuradio ocl-icd-libopencl1 pocl-opencl-icd python3-venv \
	cmake g++ gnuradio-dev pybind11-dev python3-dev
TEST_PACKAGES := clang-format gr-satellites python3-distributed python3-pil python3-scipy rtl-433 direwolf \
	gr-osmosdr libsoapysdr-dev espeak-ng multimon-ng sox time qemu-user oclgrind mesa-opencl-icd libclc-15 libllvmspirvlib15 clang-15 rocm-device-libs
BIN := .venv/bin
STRICT := CXXFLAGS='-Wall -Wextra -Werror'

# Cargo's profile for the wheel and the C++ module. Tests use `dev`, which is optimised and checks for
# overflow. In that profile every build asks for the same features, so that they share one core.
PROFILE ?= release
test test-all quick test-conda test-oldest test-drivers: PROFILE := dev
WORKSPACE := --workspace --exclude clradio-python --all-features
WHEEL_FEATURES.dev := --features clradio/futuresdr
MODULE_PACKAGES.dev := $(WORKSPACE)
MODULE_PACKAGES.release := --package clradio-gr

.PHONY: demo test test-all test-rust test-python quick test-install test-conda test-oldest test-drivers test-programs test-arm check-systems dist conda-package soak fuzz bench lint wheel gr module packages
ifndef SIDE_BY_SIDE
.NOTPARALLEL:
endif

demo:
	@scripts/install-packages $(PACKAGES) || true
	@if $(SYSTEM_PYTHON) -c 'import ensurepip, gnuradio.gr' 2>/dev/null; then \
		$(MAKE) -s wheel && { $(BIN)/clradio install-gr || true; } && \
		$(BIN)/python flowgraphs/demo.py $(if $(INPUT),"$(INPUT)") $(if $(FORMAT),--format $(FORMAT)); \
	else \
		echo "GNU Radio could not be installed, so the flowgraph runs through the clradio command."; \
		scripts/demo-command $(if $(INPUT),"$(INPUT)") $(if $(FORMAT),--format $(FORMAT)); \
	fi

# PoCL generates each kernel once for its binary, and again for its first launch. This spares the second
# time. The test `as_pocl_generates_them_for_users` runs every block without it.
test quick test-conda test-oldest: export POCL_WORK_GROUP_SPECIALIZATION := 0

# PoCL builds one program at a time in a process, so the suites run side by side. The test of a launch's
# length needs the cores to itself.
ALONE := the_heaviest_blocks
TOGETHER = $(MAKE) --jobs 3 --keep-going --output-sync SIDE_BY_SIDE=1 PROFILE=$(PROFILE)
test: packages
	cargo test --locked $(WORKSPACE) --exclude clradio-blocks --no-run
	+$(TOGETHER) gr module
	+$(TOGETHER) test-rust test-python
	cargo test --locked $(WORKSPACE) --test rust -- $(ALONE)

# In `test`, the tests that compile the most kernels take a part of their cases.
test-all: export CLRADIO_TEST_ALL := 1
test-all: test

# The blocks' unit tests need a build of their own, which is quick only without optimisation. The
# unrolled FFT then needs a large stack.
test-rust:
	cargo test --locked $(WORKSPACE) --exclude clradio-blocks -- --skip $(ALONE) --test-threads 3
	RUST_MIN_STACK=100000000 cargo test --locked --package clradio-blocks --lib \
		--config profile.dev.package.clradio-device.opt-level=0 \
		--config profile.dev.package.clradio-runtime.opt-level=0 \
		--config profile.dev.package.clradio-blocks.opt-level=0
	for example in fm_receiver spectrum; do target/debug/examples/$$example || exit; done

test-python:
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

# One block, by its name in docs/blocks.md: its conformance tests, and its stock constructors beside stock.
quick: gr
	CLRADIO_TEST_BLOCK=$(or $(BLOCK),$(error name a block, as in make quick BLOCK=agc)) \
		CLRADIO_TEST_SEEDS=3 cargo test --locked $(WORKSPACE) --test rust -- conformance::every_block siblings::every_block
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --block=$(BLOCK)

# The Python tests again, on conda-forge's GNU Radio. It needs micromamba. The tests of gr-satellites
# are skipped if the channel has no build of it for that GNU Radio.
GNURADIO ?= 3.10.12
CONDA ?= target/conda-$(GNURADIO)
IN_CONDA := micromamba run -p $(abspath $(CONDA))
test-conda: packages wheel
	test -d $(CONDA) || micromamba create -qy -p $(abspath $(CONDA)) -c conda-forge \
		gnuradio=$(GNURADIO) dask-core distributed pillow scipy pip \
		cxx-compiler cmake make pybind11 libboost-devel pkg-config
	-micromamba install -qy -p $(abspath $(CONDA)) -c conda-forge gnuradio=$(GNURADIO) gnuradio-satellites
	$(CONDA)/bin/python -m pip install --quiet --requirement scripts/requirements.txt
	$(CONDA)/bin/python -m pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
	$(CONDA)/bin/clradio install-gr --into target/definitions
	$(IN_CONDA) $(MAKE) -o packages module PROFILE=$(PROFILE) MODULE=target/module-conda-$(GNURADIO)
	OCL_ICD_VENDORS=$${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} CLRADIO_TEST_MODULE=$(abspath target/module-conda-$(GNURADIO)/installed) \
		$(IN_CONDA) python -m pytest --numprocesses auto --maxprocesses 8 -k 'not example'

# The NumPy tests again, on the oldest Python and NumPy that the package takes. It needs micromamba.
OLDEST := target/oldest
test-oldest: packages wheel
	test -d $(OLDEST) || micromamba create -qy -p $(abspath $(OLDEST)) -c conda-forge python=3.9 pip
	$(OLDEST)/bin/python -m pip install --quiet numpy==1.21.5 scipy pytest pytest-timeout
	$(OLDEST)/bin/python -m pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
	$(OLDEST)/bin/python -m pip check
	$(OLDEST)/bin/python -m pytest tests/python/test_numpy.py tests/python/test_signal.py tests/python/test_warnings.py

# Every block on conda-forge's OpenCL drivers, and on those of newer Debian releases. It needs micromamba.
test-drivers: export CLRADIO_TEST_ALL := 1
test-drivers: packages wheel
	scripts/install-packages iproute2
	scripts/test-newer-drivers $(WORKSPACE)
	scripts/test-drivers $(BIN)/clradio

# Debian's gqrx and gnss-sdr, on stock blocks and under `clradio accelerate`: their results, and their CPU time.
test-programs: gr
	scripts/install-packages gqrx-sdr gnss-sdr pulseaudio pulseaudio-utils xdotool xvfb
	CLRADIO_TEST_DEVICE=$(or $(DEVICE),auto) $(BIN)/pytest --capture no tests/programs

# conda-forge's Rust comes with the standard libraries of other systems. It needs micromamba.
CROSS := $(abspath target/cross)
CROSS_RUST := 1.94.0
SYSTEMS := x86_64-pc-windows-msvc aarch64-apple-darwin
ARM := aarch64-unknown-linux-gnu
CROSS_CARGO := PATH=$(CROSS)/bin:$$PATH CARGO_TARGET_DIR=target/other-systems \
	CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc cargo
$(CROSS):
	micromamba create -qy -p $@ -c conda-forge actionlint rust=$(CROSS_RUST) \
		$(foreach target,$(SYSTEMS) $(ARM),rust-std-$(target)=$(CROSS_RUST))

# Cargo.lock holds pest at 2.8, since later releases need a C compiler for each system.
# Windows and macOS compile, and the workflow that builds their wheels is valid.
check-systems: | $(CROSS)
	$(CROSS_CARGO) clippy --locked --workspace --exclude clradio-strict \
		$(addprefix --target ,$(SYSTEMS)) -- -D warnings
	$(CROSS)/bin/actionlint .github/workflows/*.yml

# The native engine on an emulated 64-bit Arm processor, which has no OpenCL driver.
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu
test-arm: export CLRADIO_TEST_SEEDS ?= 2
test-arm: ARM_TEST = $(CROSS_CARGO) test --locked --target $(ARM) $(addprefix --package clradio,-device -expression -runtime -blocks) --package clradio
test-arm: | $(CROSS)
	scripts/install-packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	$(ARM_TEST) --lib -- --skip kernel:: --skip pool::
	$(ARM_TEST) --test rust -- on_the_native_engine

# A wheel for Linux since glibc 2.17, and a source package. The wheel is then tried with no Rust at hand.
dist: .venv/ready
	rm -rf dist target/clean
	$(BIN)/pip install --quiet ziglang==0.14.1
	PATH=$(abspath $(BIN)):$$PATH maturin build --release --locked --sdist --zig --compatibility manylinux2014 --out dist
	$(SYSTEM_PYTHON) -m venv target/clean
	target/clean/bin/pip install --quiet --only-binary :all: dist/*.whl
	PATH=$(abspath target/clean/bin) python tests/python/installed.py

# It needs micromamba.
conda-package:
	test -d target/rattler || micromamba create -qy -p $(abspath target/rattler) -c conda-forge rattler-build
	target/rattler/bin/rattler-build build --experimental --recipe conda --channel conda-forge --output-dir target/conda-package

soak: gr
	$(BIN)/python tests/python/soak.py --device $(or $(DEVICE),cpu) --minutes $(or $(MINUTES),15)

FUZZ := target/fuzz
fuzz: wheel
	cargo fuzz --version || cargo install --locked cargo-fuzz
	$(BIN)/python tests/fuzz/seeds.py $(FUZZ)/corpus
	for reader in flowgraph raw rtl_tcp sigmf wav; do \
		cargo fuzz run --fuzz-dir tests/fuzz --target-dir $(FUZZ) --sanitizer none $$reader \
			$(FUZZ)/corpus/$$reader -- -timeout=20 -max_total_time=$$((60 * $(or $(MINUTES),5))) || exit; \
	done

# Installs the last commit in each of the ways that users do. SoapySDR gets no modules, since some search
# the network for radios.
test-install: export SOAPY_SDR_ROOT := $(abspath tests/python/soapy)
test-install: packages wheel
	scripts/test-install

bench: gr
	$(BIN)/clradio bench --device $(or $(DEVICE),auto)
	$(BIN)/python benches/gnuradio_workloads.py --device $(or $(DEVICE),auto)
	$(BIN)/python benches/gnuradio_receivers.py --device $(or $(DEVICE),auto)
	-$(BIN)/python benches/auto.py
	$(BIN)/python benches/own_blocks.py --device $(or $(DEVICE),native)
	$(BIN)/python benches/tuners.py
	$(BIN)/python benches/receiver_bank.py shortwave
	$(BIN)/python benches/serve.py --device $(or $(DEVICE),auto)
	$(BIN)/python benches/signal_functions.py
	$(BIN)/python benches/antennas_and_search.py
	$(BIN)/python benches/gnuradio_applications.py --device $(or $(DEVICE),auto)
	$(BIN)/python benches/gnuradio_live.py --device $(or $(DEVICE),auto)
	$(BIN)/python benches/host_workloads.py --device $(or $(DEVICE),auto)
	CLRADIO_DEVICE=$(or $(DEVICE),auto) cargo bench --locked --features futuresdr --bench futuresdr_workloads

# The C++ compiler's warnings are errors in `gr`, `module` and the tests.
lint: packages .venv/ready
	clang-format --dry-run --Werror $$(find flowgraphs gr tests -name '*.cc' -o -name '*.h')
	scripts/check-32-bit
	cargo fmt --all --check
	rustfmt --check --edition 2024 tests/fuzz/*.rs
	cargo clippy --locked --workspace --all-features --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

packages:
	scripts/install-packages $(PACKAGES) $(TEST_PACKAGES)

# The C++ block for Python, and the library that `clradio accelerate` preloads.
gr: packages wheel
	$(STRICT) $(BIN)/clradio install-gr --into target/definitions

# The module for C++ programs, installed in a folder of its own.
MODULE ?= target/module
module: packages
	$(STRICT) cmake -B $(MODULE) --log-level=WARNING -DCLRADIO_CARGO_TARGET_DIR=$(abspath target) \
		-DCLRADIO_CARGO_PROFILE=$(PROFILE) -DCLRADIO_CARGO_PACKAGES='$(MODULE_PACKAGES.$(PROFILE))' \
		-DCMAKE_INSTALL_PREFIX=$(abspath $(MODULE)/installed)
	cmake --build $(MODULE)
	cmake --install $(MODULE)

wheel: .venv/ready
	rm -rf target/wheels
	$(BIN)/maturin build --locked --profile $(PROFILE) $(WHEEL_FEATURES.$(PROFILE)) --quiet --out target/wheels
	$(BIN)/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl

.venv/ready: scripts/requirements.txt
	$(SYSTEM_PYTHON) -m venv --system-site-packages .venv
	$(BIN)/pip install --quiet --requirement $<
	touch $@
