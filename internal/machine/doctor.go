package machine

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/gpu/compute"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/memory"
)

// Finding is one fact about the host.
type Finding struct {
	Subject, Detail string
	Fatal           bool // `softwave run` cannot work
}

// Examine tries what softwave needs of the host. It calls Run, so it can be called once in a process.
func Examine(options compute.Options) []Finding {
	var host unix.Utsname
	_ = unix.Uname(&host) // it cannot fail with a good pointer
	return []Finding{
		{Subject: "host", Detail: fmt.Sprintf("Linux %s on %s, %d CPUs", unix.ByteSliceToString(host.Release[:]), runtime.GOARCH, runtime.NumCPU())},
		examineEngine(options), examineMemory(), examineDriver(options), examineROCm(),
	}
}

func examineEngine(options compute.Options) Finding {
	pool, err := compute.NewPool(options)
	if err != nil {
		return Finding{"engine", err.Error(), true}
	}
	defer pool.Close()
	rate, err := flops(pool)
	if err != nil {
		return Finding{"engine", err.Error(), true}
	}
	detail := fmt.Sprintf("%s, %d threads, %.1f GFLOP/s in a loop of f32 multiply-adds", pool.Engine(), options.Threads, rate/1e9)
	if pool.Engine() == "interp" {
		detail += "; it is many times slower than the JIT, which needs an x86-64 CPU with AVX2"
	}
	return Finding{Subject: "engine", Detail: detail}
}

func examineMemory() Finding {
	arena, err := memory.NewArena()
	if err != nil {
		return Finding{"memory", err.Error(), true}
	}
	block, err := arena.Allocate(memory.HugePage)
	if err != nil {
		return Finding{"memory", fmt.Sprintf("cannot map GPU memory: %v", err), true}
	}
	defer block.Free()
	if !block.UseHugePages() {
		return Finding{Subject: "memory", Detail: "shared, in small pages; huge pages, from Linux 6.1, would be faster"}
	}
	return Finding{Subject: "memory", Detail: "shared, in huge pages"}
}

// examineDriver has a supervised shell open the device and read the GPU's name.
func examineDriver(options compute.Options) Finding {
	m, _ := model.Named(model.Default)
	script := ": 2>/dev/null </dev/kfd && read name </sys/class/kfd/kfd/topology/nodes/1/name && test $name = " + m.Target
	outcome, err := Run(Config{Model: m, GPUs: 1, Pool: options, Log: io.Discard}, []string{"/bin/sh", "-c", script})
	switch {
	case err != nil:
		return Finding{"driver", err.Error(), true}
	case outcome.Code != 0:
		return Finding{"driver", "a supervised program cannot open /dev/kfd; softwave needs a TMPDIR that it can write, " +
			"and leave to read its children's memory (kernel.yama.ptrace_scope 0 or 1, and process_vm_readv in a container)", true}
	}
	return Finding{Subject: "driver", Detail: "a supervised program finds the GPU"}
}

func examineROCm() Finding {
	var found []string
	if hipcc, err := exec.LookPath("hipcc"); err == nil {
		found = append(found, hipcc)
	}
	for _, dir := range []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/opt/rocm/lib", os.Getenv("CONDA_PREFIX") + "/lib"} {
		if libraries, _ := filepath.Glob(dir + "/libamdhip64.so.?"); len(libraries) > 0 {
			found = append(found, libraries...)
		}
	}
	if len(found) == 0 {
		return Finding{Subject: "ROCm", Detail: "not in the usual places; to build HIP programs on Debian: apt-get install hipcc"}
	}
	return Finding{Subject: "ROCm", Detail: strings.Join(found, ", ")}
}
