package main

import (
	"fmt"
	"strings"
)

const (
	rocmTests  = "/usr/libexec/rocm/"
	llamaTests = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/"
)

// suite is one row of the table.
type suite struct {
	name, gpu string
	gpus      int
	share     int // of the time
	// script runs in the ROCm 7.2 root of scripts/debian-root. SEED picks the sample, and WORK is a folder of its own.
	script string
	flags  []string // of softwave
}

// shard has GoogleTest run one case in every so many, in a random order, so that a sample cut short is still even.
func shard(every int) string {
	return fmt.Sprintf("export GTEST_TOTAL_SHARDS=%d GTEST_SHARD_INDEX=$((SEED %% %[1]d)) GTEST_SHUFFLE=1 GTEST_RANDOM_SEED=$SEED; ", every)
}

// shuffled runs a command for each line that another prints, with $each set to it, in an order that SEED gives.
func shuffled(list, command string) string {
	return fmt.Sprintf(`for each in $(%s | shuf --random-source=<(yes $SEED)); do %s || failed=$?; done; exit ${failed:-0}`, list, command)
}

func suites() []suite {
	const operations = llamaTests + "test-backend-ops"
	var (
		// One operation's cases can take many minutes, and they cannot be sampled. So each gets 20 s.
		backendOps = shuffled(operations+` --list-ops 2>/dev/null | grep -oE '^  [A-Z0-9_]+$'`,
			`{ timeout --foreground 20 `+operations+` -b ROCm0 -o $each || (($? == 124)); }`)
		blas = shard(200) + `GTEST_LISTENER=PASS_LINE_IN_LOG ` + rocmTests + `librocblas5-tests/rocblas-test --gtest_filter='*quick*'`
		// The test's own kernels, which make its input, and its callbacks are not built for these targets.
		fftTest = rocmTests + `librocfft0-tests/rocfft-test --inputGen 1 --seed $SEED --test_prob 0.01 --R 1 --V 1 `
		// It aborts unless the cases of a family run in order, so only the families are shuffled.
		fft = shuffled(fftTest+`--gtest_list_tests | grep -v DISABLED | grep -E '^\w+/accuracy_test\.$'`, fftTest+`--gtest_filter="$each*:-*_CB"`)
		// The Large and Over4G cases have billions of elements.
		prim = shard(10) + shuffled("ls "+rocmTests+"librocprim-tests/test_*", `$each --gtest_filter='-*Large*:*Over4G*'`)
		// The cases left out fail by faults of the test's host code; see docs/compatibility.md.
		sparse = shard(53) + rocmTests + `librocsparse1-tests/rocsparse-test ` +
			`--gtest_filter='*quick*:-*srgemm*extra/*_zero:*/roti.*_12000_500_*:*/csr2csr_compress.*_c_*_1_rand'`
		models = llamaTests + `test-llama-archs --arch '^(llama|qwen2|gemma3)$' --seed $SEED`
		blasLt = shard(10) + rocmTests + `libhipblaslt1-tests/hipblaslt-test --gtest_filter='*quick*:*smoke*'`
		wmma   = shard(200) + shuffled("ls "+rocmTests+"librocwmma-tests/*-validate", "$each")
		// These two leave out what Debian's builds cannot run; see docs/compatibility.md.
		miopen = shard(20) + `HOME=$PWD/$WORK ` + rocmTests + `libmiopen1-tests/miopen_gtest ` +
			`--gtest_filter='Smoke/GPU*:-*Large*:*GPU_ConvBias*:*Wino*:*ImplicitGemm*:*KernelTuningNet*'`
		solver = shard(25) + rocmTests + `librocsolver0-tests/rocsolver-test ` +
			`--gtest_filter='checkin*:-*/CSRRF_*'`
		random = shard(10) + shuffled("ls "+rocmTests+"librocrand1-tests/test_*", "$each")
		python = `TRITON_CACHE_DIR=$WORK TRITON_LIBHIP_PATH=/usr/lib/x86_64-linux-gnu/libamdhip64.so $TRITON_ENV/bin/python -B tests/libraries/testdata/`
		triton = python + "kernels.py"
	)
	collectives := func(gpu string, gpus int) suite {
		return suite{name: "RCCL", gpu: gpu, gpus: gpus, share: gpus, script: strings.Join([]string{
			`g++ -O1 -w -D__HIP_PLATFORM_AMD__ tests/libraries/testdata/collectives.cpp -o $WORK/collectives -lrccl -lamdhip64`,
			fmt.Sprintf(`$WORK/collectives threads %d && $WORK/collectives processes %[1]d`, gpus),
		}, " && ")}
	}
	debugger := func(gpu string) suite {
		return suite{name: "amd-dbgapi", gpu: gpu, share: 1, script: "tests/libraries/testdata/debugger " + gpu}
	}
	return []suite{
		{name: "HIP", gpu: "gfx90a", gpus: 3, share: 3, script: "tests/libraries/testdata/runtime gfx90a"},
		{name: "HIP", gpu: "gfx950", gpus: 3, share: 3, script: "tests/libraries/testdata/runtime gfx950"},
		collectives("gfx90a", 2),
		collectives("gfx942", 4),
		{name: "OpenCL and amd-smi", gpu: "gfx90a", gpus: 2, share: 2, script: "tests/libraries/testdata/tools"},
		debugger("gfx90a"), debugger("gfx942"), debugger("gfx1100"), debugger("gfx1201"),
		{name: "Triton", gpu: "gfx942", share: 3, script: triton},
		{name: "Triton", gpu: "gfx950", share: 3, script: triton},
		{name: "Triton", gpu: "gfx1201", share: 3, script: triton},
		{name: "Triton's autotuner", gpu: "gfx942", share: 3, script: python + "autotune.py", flags: []string{"--clock=model"}},
		{name: "llama.cpp models", gpu: "gfx90a", share: 2, script: models},
		{name: "llama.cpp operations", gpu: "gfx90a", share: 3, script: backendOps},
		{name: "llama.cpp operations", gpu: "gfx1100", share: 3, script: backendOps},
		{name: "rocBLAS", gpu: "gfx942", share: 5, script: blas},
		{name: "hipBLASLt", gpu: "gfx90a", share: 3, script: blasLt},
		{name: "hipBLASLt", gpu: "gfx1201", share: 3, script: blasLt},
		{name: "rocWMMA", gpu: "gfx942", share: 3, script: wmma},
		{name: "rocWMMA", gpu: "gfx1100", share: 3, script: wmma},
		{name: "MIOpen", gpu: "gfx942", share: 5, script: miopen},
		{name: "rocSOLVER", gpu: "gfx942", share: 4, script: solver},
		{name: "rocRAND", gpu: "gfx1201", share: 3, script: random},
		{name: "rocFFT", gpu: "gfx942", share: 3, script: fft},
		{name: "rocFFT", gpu: "gfx1201", share: 3, script: fft},
		{name: "rocPRIM", gpu: "gfx90a", share: 3, script: prim},
		{name: "rocPRIM", gpu: "gfx1100", share: 3, script: prim},
		{name: "rocSPARSE", gpu: "gfx90a", share: 5, script: sparse},
		{name: "rocSPARSE", gpu: "gfx1100", share: 5, script: sparse},
	}
}
