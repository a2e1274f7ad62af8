package translation

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

var keep = flag.String("keep", "", "a folder for the recordings; those that are there are not made again")

// operations is cases of test-backend-ops: patterns for the operations, and for their parameters.
var operations = [][2]string{
	{"MUL_MAT", `type_b=f32,m=16,n=(1|4|9),k=256,bs=\[1,1\],nr=\[1,1\],per=\[0,1,2,3\]`},
	{"FLASH_ATTN_EXT", `hsk=(64|128),hsv=\d+,nh=4,nr23=\[1,1\],kv=512,nb=(1|3|32),mask=1,sinks=0,max_bias=0.000000,logit_softcap=0.000000,prec=f32.*permute=\[0,1,2,3\]`},
	{"GET_ROWS,SET_ROWS,CPY", `n=256,m=5,r=4,be1=1,be2=1,v=0|ne=\[256,5,1,3\],nr23=\[1,1\],r=1,v=0|ne(_src)?=\[256,4,4,4\]`},
	{"ABS,SGN,NEG,STEP,TANH,ELU,RELU,SIGMOID,GELU,GELU_ERF,GELU_QUICK,SILU,HARDSWISH,HARDSIGMOID,EXP,EXPM1,SOFTPLUS,FLOOR,CEIL,ROUND,TRUNC,SWIGLU,GEGLU,REGLU",
		`ne_a=\[5,7,11,13\],v=0`},
	{"NORM,RMS_NORM,L2_NORM,GROUP_NORM,SOFT_MAX,ROPE,ADD,MUL,DIV,SUB,ARGSORT,SUM_ROWS,CUMSUM,SIN,COS,LOG,SQRT,SQR,CLAMP,SCALE,TRI,CROSS_ENTROPY_LOSS",
		`ne=\[(64,5,4,3|10,5,4,3|16,16,1,1|16,10,10,10|10,10,4,3)\]|ne_a=\[128,32,2,1\].*fs=1.000000,ef=0.000000,af=1.000000`},
}

// softwave is testkit.Run without the verifier and the limit of time.
func softwave(t *testing.T, args ...string) (output string, code int) {
	cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), args...)
	cmd.Env = append(os.Environ(), "OMP_WAIT_POLICY=passive")
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

// TestDispatches records the libraries' own tests on one target, and replays them on the other.
func TestDispatches(t *testing.T) {
	inRoot(t, "usr")
	folder, all := *keep, comparison{kernels: map[string]bool{}}
	if folder == "" {
		folder = t.TempDir()
	}
	measure := func(name string, command func(*testing.T) []string) {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(folder, name+"-"+*from+".swr")
			if _, err := os.Stat(path); err != nil {
				args := []string{"record", "--gpu", *from, "--timeout=10m", "-o", path, "--", filepath.Join(testkit.Root(), "scripts/debian-root"), "rocm72"}
				if output, code := softwave(t, append(args, command(t)...)...); code != 0 {
					t.Errorf("the program ended with %d on %s: %s", code, *from, output[max(len(output)-2000, 0):])
				}
			}
			all.add(t, path)
		})
	}
	measure("rocBLAS", func(t *testing.T) []string {
		return []string{"/usr/libexec/rocm/librocblas5-tests/rocblas-test", "--data", blasCases(t, 4)}
	})
	for _, o := range operations {
		name, _, _ := strings.Cut(o[0], ",")
		measure("ggml-"+name, func(*testing.T) []string {
			return []string{"/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops", "-b", "ROCm0", "-o", o[0], "-p", o[1]}
		})
	}
	mean := math.Exp(all.logRatios / float64(all.dispatches))
	t.Logf("%d dispatches of %d kernels, of which %d differ in their rounding", all.dispatches, len(all.kernels), all.different)
	t.Logf("they ran %.4f times the instructions in the geometric mean, and %.3f at most, in %.200s", mean, all.worst, all.worstKernel)
	if !(mean <= 1.1) {
		t.Error("the mean is above 1.1")
	}
}

// comparison is of the recorded dispatches with the translated ones.
type comparison struct {
	dispatches, different int
	kernels               map[string]bool
	// These are of the ratios of the instructions run. Kernels whose matrix shapes are expanded count too.
	logRatios, worst float64
	worstKernel      string
}

// tolerances allow for a few roundings of each type of result.
var tolerances = [][2]string{{"f32", "1e-5"}, {"f32", "1e-3"}, {"f16", "2e-3"}, {"bf16", "2e-2"}}

var (
	summary    = regexp.MustCompile(`(?m)^dispatches: \d+ as recorded, (\d+) different$`)
	difference = regexp.MustCompile(`(?m)^softwave: dispatch \d+, of (.*), differs in .*(\n  .*)*`)
)

type profiled struct {
	Kernel       string
	Instructions float64
}

// replay gives what it printed, how many dispatches differ, and what each ran. HIP's own copies and fills are not among those.
func replay(t *testing.T, args ...string) (output string, different int, ran []profiled) {
	folder := t.TempDir()
	output, _ = softwave(t, append([]string{"replay", "--kernel", ".", "--profile", folder}, args...)...)
	counts := summary.FindStringSubmatch(output)
	if counts == nil || strings.Contains(output, "is recorded as") {
		t.Fatalf("not all dispatches were replayed: %.4000s", output)
	}
	var profile struct{ Dispatches []profiled }
	if err := json.Unmarshal(testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(folder, "profile.json"))), &profile); err != nil {
		t.Fatal(err)
	}
	return output, testkit.Must[int](t)(strconv.Atoi(counts[1])), profile.Dispatches
}

func (c *comparison) add(t *testing.T, path string) {
	output, unstable, before := replay(t, path)
	if unstable > 0 {
		t.Errorf("on %s itself: %.2000s", *from, output)
	}
	translated := []string{path, "--gpu", *to, "--translate"}
	output, different, after := replay(t, translated...)
	if len(before) == 0 || len(after) != len(before) {
		t.Fatalf("the profiles have %d and %d dispatches", len(before), len(after))
	}
	for i, old := range before {
		ratio := after[i].Instructions / old.Instructions
		if c.logRatios, c.kernels[old.Kernel] = c.logRatios+math.Log(ratio), true; ratio > c.worst {
			c.worst, c.worstKernel = ratio, old.Kernel
		}
	}
	for _, said := range difference.FindAllStringSubmatch(output, -1) {
		if !strings.Contains(said[0], "may round otherwise") {
			t.Errorf("%.2000s", said[0])
		} else if kind := withinTolerance(t, append(translated, "--kernel", "^"+regexp.QuoteMeta(said[1])+"$")); kind == "" {
			t.Errorf("beyond the tolerance: %.2000s", said[0])
		} else {
			t.Logf("within %s: %.100s", kind, said[1])
		}
	}
	t.Logf("%d dispatches, of which %d differ", len(before), different)
	c.dispatches, c.different = c.dispatches+len(before), c.different+different
}

func withinTolerance(t *testing.T, args []string) string {
	for _, tolerance := range tolerances {
		output, code := softwave(t, append([]string{"replay", "--type", tolerance[0], "--tolerance", tolerance[1]}, args...)...)
		if code == 0 && !strings.Contains(output, "dispatches: 0 as") {
			return fmt.Sprintf("%s of %s", tolerance[1], tolerance[0])
		}
	}
	return ""
}
