package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

const (
	maxGPUs    = 8
	maxThreads = 4096
)

// gpuFlags are the flags of every command that runs kernels.
type gpuFlags struct {
	gpu        string
	gpus       int
	threads    int
	engine     string
	arithmetic arithmetic
	clock      string
	seed       uint64
	seeded     bool
	translate  bool
	timeout    time.Duration
	heat       uint32
	perfMap    io.Writer
	notify     func(string)
	// timer is nil until a command asks for one.
	timer *timing.Timer
	// observers is the tools that a command has asked for.
	observers []engine.Observer
}

// addGPUFlags gives cmd the GPU flags. By the time that cmd.RunE is called they
// have been filled in from the environment and checked. It sets cmd.PreRunE.
func addGPUFlags(cmd *cobra.Command) *gpuFlags {
	g := new(gpuFlags)
	f := cmd.Flags()
	f.StringVar(&g.gpu, "gpu", "", "a target (gfx90a), a product (mi300x) or a model file (default: a target that the program holds code for)")
	f.IntVar(&g.gpus, "gpus", 1, "how many devices")
	f.IntVar(&g.threads, "threads", runtime.GOMAXPROCS(0), "host threads that run kernels")
	f.StringVar(&g.engine, "engine", "auto", "auto, avx512, avx2 or interp")
	g.arithmetic.addTo(cmd)
	f.StringVar(&g.clock, "clock", hostClock, "what events and timestamps measure: host, the time that passes, or model, the time that the card would take")
	f.BoolVar(&g.translate, "translate", false, "translate code that was built for another target")
	f.Uint64Var(&g.seed, "seed", 0, "run waves in one reproducible order")
	f.DurationVar(&g.timeout, "timeout", 0, "stop after this long (such as 30s), and say where each wave was")
	f.Uint32Var(&g.heat, "heat", 0, "how often a block runs before it becomes part of a region; for tests of softwave")
	f.Lookup("heat").Hidden = true
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if err := readVariables(cmd, "gpu", "gpus", "threads", "engine", "arithmetic", "clock", "translate", "seed", "timeout"); err != nil {
			return err
		}
		g.notify = sayTo(cmd)
		g.seeded = f.Changed("seed")
		g.engine, g.clock = strings.ToLower(g.engine), strings.ToLower(g.clock)
		if err := g.check(); err != nil {
			return err
		}
		return g.prepareProcess()
	}
	return g
}

// refuseTranslate is for a command that has no code of the user's to translate. SOFTWAVE_TRANSLATE is meant for other commands, and is let be.
func (g *gpuFlags) refuseTranslate(cmd *cobra.Command) {
	cmd.Flag("translate").Hidden = true
	rest := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if g.translate {
			return fmt.Errorf("%s runs only softwave's own code; leave out --translate", cmd.Name())
		}
		return rest(cmd, args)
	}
}

// readVariables fills in, from the environment, the flags that have not been given.
func readVariables(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		variable := "SOFTWAVE_" + strings.ToUpper(name)
		if value := os.Getenv(variable); value != "" && !cmd.Flags().Changed(name) {
			if err := cmd.Flags().Set(name, value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// prepareProcess makes the changes to softwave's own process that running kernels calls for.
func (g *gpuFlags) prepareProcess() (err error) {
	// Workers keep their processors for long, so the supervisor and the queues need their own.
	const spare = 3
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), g.threads+spare))
	if os.Getenv("SOFTWAVE_PERF_MAP") != "" {
		g.perfMap, err = os.Create(fmt.Sprintf("/tmp/perf-%d.map", os.Getpid())) // open until the process ends
	}
	return err
}

func (g *gpuFlags) check() error {
	switch {
	case g.gpus < 1 || g.gpus > maxGPUs:
		return fmt.Errorf("--gpus is %d, but must be from 1 to %d", g.gpus, maxGPUs)
	case g.threads < 1 || g.threads > maxThreads:
		return fmt.Errorf("--threads is %d, but must be from 1 to %d", g.threads, maxThreads)
	case g.clock != hostClock && g.clock != modelClock:
		return fmt.Errorf("there is no clock %q; give host or model", g.clock)
	case g.timeout < 0:
		return fmt.Errorf("--timeout is %v, but cannot be negative", g.timeout)
	}
	switch g.engine {
	case "auto", "avx512", "avx2", "interp":
		return nil
	}
	return fmt.Errorf("there is no engine %q; give auto, avx512, avx2 or interp", g.engine)
}

// model is the model that --gpu names, or else one for the target IDs held.
func (g *gpuFlags) model(held ...string) (*model.Model, error) {
	if g.gpu != "" {
		return model.Find(g.gpu)
	}
	return model.For(held), nil
}

func (g *gpuFlags) engineOptions() engine.Options {
	return engine.Options{
		Threads: g.threads, Backend: g.engine, Seed: g.seed, Seeded: g.seeded, Observers: g.observers, Heat: g.heat,
		Hardware: g.arithmetic.hardware, Notify: g.notify,
		Verify: os.Getenv("SOFTWAVE_VERIFY") != "", Dump: os.Getenv("SOFTWAVE_DUMP"), PerfMap: g.perfMap,
	}
}

// kernelPattern reads a flag such as --kernel. It gives nil for none.
func kernelPattern(flag, text string) (pattern *regexp.Regexp, err error) {
	if text != "" {
		if pattern, err = regexp.Compile(text); err != nil {
			err = fmt.Errorf("--%s: %w; put a backslash before each ( or * of a name", flag, err)
		}
	}
	return pattern, err
}
