export CGO_ENABLED := 0

# What the demo needs, and what the tests need besides. Tests that need more
# (see .ci/run) skip without it, and say why.
DEMO_PACKAGES := hipcc libamdhip64-dev rocm-device-libs g++
TEST_PACKAGES := $(DEMO_PACKAGES) rocminfo

# Where scripts/need-conda installs.
CONDA := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/softwave

.PHONY: build demo test test-exhaustive test-targets test-random test-soak test-race fuzz test-seeded test-libraries test-translation \
	test-python test-pytorch bench dist lint clean

build:
	go build -ldflags "$$(scripts/stamp)" -o bin/softwave ./cmd/softwave

demo: build
	@scripts/need-packages $(DEMO_PACKAGES)
	@mkdir -p build
	hipcc -g --offload-arch=gfx90a examples/saxpy.hip -o build/saxpy
	bin/softwave run -- build/saxpy

test:
	@scripts/need-packages $(TEST_PACKAGES)
	go test -timeout 20m ./...

# The Python package, as its wheel installs it.
build/python: build
	rm -rf build/wheel build/python
	scripts/wheel bin/softwave $$(go env GOARCH) 0 build/wheel
	@scripts/need-conda triton
	$(CONDA)/triton/bin/pip install --quiet --root-user-action ignore --no-index --no-deps --target build/python build/wheel/*.whl

test-python: build/python
	cd python && PYTHONPATH="$(CURDIR)/build/python" $(CONDA)/triton/bin/pytest -q
	PYTHONPATH=build/python $(CONDA)/triton/bin/pytest -q examples/test_triton.py --softwave-gpu gfx942,gfx1201 --softwave-check

# The Triton driver on PyTorch's CPU tensors. The first run installs about 3 GB.
test-pytorch: build/python
	@scripts/need-conda pytorch
	cd python && PYTHONPATH="$(CURDIR)/build/python" $(CONDA)/pytorch/bin/pytest -q tests/pytorch

# What `make test` samples: every encoding of every instruction, with variants, and the seeded bugs of `check` in every mode on each target.
# ENCODINGS is a regular expression for the targets whose encodings are checked, such as gfx942|gfx1100-32.
ENCODINGS ?= gfx
test-exhaustive:
	go test -timeout 20m ./tests/instructions ./internal/tools/check -run 'TestSeeded|TestInstructions/($(ENCODINGS))' -exhaustive

# The differential suite on every target, where `make test` takes three.
test-targets:
	SOFTWAVE_TEST_TARGETS=all go test -timeout 2h ./tests/differential

# A million random programs on each engine, where `make test` has 600. SOFTWAVE_SEED is the seed of the first.
test-random:
	SOFTWAVE_PROGRAMS=$${SOFTWAVE_PROGRAMS:-1000000} go test -timeout 12h -count 1 ./internal/engine -run RandomPrograms

# A million launches, a thousand processes and 200 kills, where `make test` has a hundredth of each.
test-soak:
	go test -timeout 1h -v ./tests/soak -percent 100

# The packages that have threads, under the race detector. So is the softwave that their tests run.
test-race:
	CGO_ENABLED=1 GOFLAGS=-race GORACE="halt_on_error=1 exitcode=99 atexit_sleep_ms=0 $(GORACE)" go test -timeout 1h . ./internal/driver/... ./internal/gpu/... ./internal/host/machine \
		./internal/tools/check/... ./internal/tools/record ./internal/tools/debug ./internal/tools/profile/... ./tests/soak

# Each fuzzer in turn, for FUZZ_TIME. Go 1.26 now and then ends a clean run with "context deadline exceeded"
# (golang/go#75804); a real failure names a file in testdata.
FUZZ_TIME ?= 10m
fuzz:
	grep -rHo '^func Fuzz\w*' --include='*_test.go' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x "$${file%/*}" || exit; done

# Each of the seeded bugs of `check` as a program of its own, where `make test` runs them together.
test-seeded:
	go test -timeout 1h ./internal/tools/check -run Seeded -exhaustive -apart

# A sample of AMD's library suites, llama.cpp's, and Triton kernels, on ROCm 7.2. The first run needs root, and installs about 25 GB.
# For example: make test-libraries LIBRARIES='-only rocFFT -time 2h -seed 7'
test-libraries: build
	@scripts/need-packages mmdebstrap bubblewrap
	@scripts/debian-root rocm72 --install
	@scripts/need-conda triton
	go run ./tests/libraries $(LIBRARIES)

# Debian's rocBLAS and ggml, translated from gfx90a to gfx942 and replayed. It needs what test-libraries does.
test-translation: build
	@scripts/need-packages mmdebstrap bubblewrap
	@scripts/debian-root rocm72 --install
	go test -timeout 3h -v ./tests/libraries/translation -libraries

GPU ?= gfx942
bench: build build/python
	@scripts/need-packages $(DEMO_PACKAGES) clang-22 lld-22 clang-tools-22 ocl-icd-opencl-dev libopenblas0-pthread
	@scripts/need-conda rocm63 pocl intelcl triton pytorch
	bench/compare $(GPU) bin/softwave run --gpu $(GPU) --
	bench/others bin/softwave
	bench/flag bin/softwave $(GPU) --arithmetic=hardware
	bench/flag bin/softwave $(GPU) --clock=model
	bench/check bin/softwave $(GPU)
	bench/memory bin/softwave gfx942
	go test -run '^$$' -bench Launch .
	PYTHONPATH=build/python $(CONDA)/pytorch/bin/python bench/embedded.py

dist:
	scripts/dist

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	GOARCH=arm64 go build ./...
	@scripts/need-conda lint triton
	$(CONDA)/lint/bin/golangci-lint run ./...
	$(CONDA)/lint/bin/ruff check .
	$(CONDA)/lint/bin/ruff format --check python
	cd python && $(CONDA)/triton/bin/mypy
	$(CONDA)/lint/bin/node $(CONDA)/lint/lib/node_modules/typescript/bin/tsc --noEmit --allowJs --checkJs --strict --target es2023 internal/tools/profile/page/*.js

clean:
	rm -rf bin build dist
