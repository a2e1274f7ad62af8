// Package doctor tries out what softwave needs of the host, and says what is missing.
package doctor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Finding is one fact about the host.
type Finding struct {
	Subject, Detail string
	Verdict         Verdict
}

// Verdict is what a finding means for the user.
type Verdict string

// The verdicts.
const (
	Fine    Verdict = "ok"
	Limited Verdict = "note" // softwave works, but slowly or not for everything
	Fatal   Verdict = "FAIL" // `softwave run` cannot work
)

// Examine tries what softwave needs of the host. It calls machine.Run, so it can be called once in a process.
func Examine(options engine.Options) []Finding {
	var host unix.Utsname
	_ = unix.Uname(&host) // it cannot fail with a good pointer
	return []Finding{examineKernel(unix.ByteSliceToString(host.Release[:])), examineEngine(options), examineMemory(), examineDriver(options), examineROCm()}
}

func examineKernel(release string) Finding {
	detail := fmt.Sprintf("Linux %s on %s, %d CPUs", release, runtime.GOARCH, runtime.NumCPU())
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 9) {
		// Some vendors add newer features to an old kernel, so the driver's finding decides.
		return Finding{"host", detail + "; to run programs, softwave needs Linux 5.9 or later, on the host if this is a container", Limited}
	}
	return Finding{"host", detail, Fine}
}

func examineEngine(options engine.Options) Finding {
	eng, err := engine.New(options)
	if err != nil {
		return Finding{"engine", err.Error(), Fatal}
	}
	defer eng.Close()
	rate, err := flops(eng)
	if err != nil {
		return Finding{"engine", err.Error(), Fatal}
	}
	detail := fmt.Sprintf("%s, %d threads, %.1f GFLOP/s in a loop of f32 multiply-adds", eng.Backend(), options.Threads, rate/1e9)
	if eng.Backend() == "interp" {
		return Finding{"engine", detail + "; it is many times slower than the JIT, which needs an x86-64 CPU with AVX2", Limited}
	}
	return Finding{"engine", detail, Fine}
}

func examineMemory() Finding {
	arena, err := memory.NewArena()
	if err != nil {
		return Finding{"memory", err.Error(), Fatal}
	}
	block, err := arena.Allocate(memory.HugePage)
	if err != nil {
		return Finding{"memory", fmt.Sprintf("cannot map GPU memory: %v", err), Fatal}
	}
	defer block.Free()
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
		return Finding{"memory", fmt.Sprintf("`ulimit -v` allows %.1f GiB of addresses; the runtime reserves 4 GiB for each GPU, or 32 for an MI300X, before any buffer",
			float64(limit.Cur)/(1<<30)), Limited}
	}
	if !block.UseHugePages(0, memory.HugePage) {
		return Finding{"memory", "shared, in small pages; huge pages, from Linux 6.1, would be faster", Limited}
	}
	return Finding{"memory", "shared, in huge pages", Fine}
}

// examineDriver has a supervised shell install a signal handler, open the device and read the GPU's name.
func examineDriver(options engine.Options) Finding {
	m, _ := model.Named(model.Default)
	script := "trap : USR1; : 2>/dev/null </dev/kfd && read name </sys/class/kfd/kfd/topology/nodes/1/name && test $name = " + m.Target
	config := machine.Config{Model: m, GPUs: 1, Engine: options, Log: io.Discard, Describer: report.Describer{}}
	outcome, err := machine.Run(config, []string{"/bin/sh", "-c", script})
	switch {
	case err != nil:
		return Finding{"driver", err.Error(), Fatal}
	case outcome.Code != 0:
		return Finding{"driver", "a supervised program cannot open /dev/kfd: " + obstacle(), Fatal}
	case outcome.NoPtrace != nil:
		return Finding{"driver", "a supervised program finds the GPU, but softwave " + outcome.NoPtrace.Error(), Limited}
	}
	return Finding{"driver", "a supervised program finds the GPU", Fine}
}

// obstacle names what keeps softwave from answering a program, and the way out.
func obstacle() string {
	if err := unix.Access(os.TempDir(), unix.W_OK|unix.X_OK); err != nil {
		return fmt.Sprintf("%s cannot be written: %v; set TMPDIR to a folder that can", os.TempDir(), err)
	}
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return "there is no /proc; mount it"
	}
	if _, err := supervisor.Memory(os.Getpid()).ReadAt(make([]byte, 1), 0); !errors.Is(err, unix.EFAULT) {
		return fmt.Sprintf("process_vm_readv is refused (%v); allow it in the container's seccomp profile, or add CAP_SYS_PTRACE", err)
	}
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) >= "2" {
		return fmt.Sprintf("kernel.yama.ptrace_scope is %.1s, so softwave cannot read its children's memory; set it to 1 with sysctl", scope)
	}
	return "softwave needs Linux 5.9 or later, room in TMPDIR, and leave from any security module to read its children's memory"
}

func examineROCm() Finding {
	var found []string
	for _, dir := range []string{"/usr/lib/*-linux-gnu", "/usr/lib64", "/opt/rocm/lib", os.Getenv("CONDA_PREFIX") + "/lib"} {
		libraries, _ := filepath.Glob(dir + "/libamdhip64.so.?")
		found = append(found, libraries...)
	}
	if len(found) == 0 {
		return Finding{"ROCm", "no HIP runtime is in the usual places, and programs need one; on Debian: apt-get install hipcc", Limited}
	}
	if hipcc, err := exec.LookPath("hipcc"); err == nil {
		found = append(found, hipcc)
	}
	return Finding{"ROCm", strings.Join(found, ", "), Fine}
}
