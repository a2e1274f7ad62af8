// Package machine puts the parts together: it runs a program, and all that the
// program starts, on a computer with virtual GPUs.
package machine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/softwave-gpu/softwave/internal/driver"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/guardian"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Config describes the machine.
type Config struct {
	Model     *model.Model
	GPUs      int
	Engine    engine.Options
	Timeout   time.Duration // zero for none
	Log       io.Writer     // for reports
	Describer Describer     // writes the reports
	Tools     []Tool
	// Timeline, if set, gives the clock of each GPU's timestamps, in place of the host's.
	Timeline func(gpu int) gpu.Timeline
	// Meter, if set, serves hardware counters and PC sampling.
	Meter gpu.Meter
	// Loader, if set, may change the code that programs load.
	Loader Loader
	// Mark is how the guardian knows the run's processes and temporary files. If it is zero, Run picks one.
	Mark guardian.Mark
	// Kill, if set, ends the program when it is closed. Signals for softwave then do not reach the program.
	Kill <-chan struct{}
}

// Outcome is how a run ended. The reasons have been written to the log.
type Outcome struct {
	Code        int  // the program's, as a shell gives it
	TimedOut    bool // or a kernel was deadlocked
	Deadlocked  bool
	Unsupported bool  // a kernel needed what softwave cannot do
	NoPtrace    error // what could not be done for want of ptrace
}

// Run runs a program to its end. It can be called once in a process.
func Run(c Config, args []string) (Outcome, error) {
	var k *kfd.Driver
	engineOptions := c.engineOptions()
	if c.Kill == nil { // a debugger's user may want to look at a deadlock, or to resolve it
		engineOptions.Host = func(spaces []*vm.Space) engine.HostState { return k.HostState(spaces) }
	}
	eng, err := engine.New(engineOptions)
	if err != nil {
		return Outcome{}, err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	poller := gpu.NewPoller(ctx)
	r := &reporter{config: c, deadlocked: make(chan struct{}, 1)}
	if k, err = kfd.New(ctx, c.devices(eng, poller, r.Warn), eng, poller, r); err != nil {
		return Outcome{}, err
	}
	options := supervisor.Options{Args: args, Env: environment(), IoctlTypes: driver.IoctlTypes, Apart: c.Kill != nil, NoPtrace: os.Getenv("SOFTWAVE_PTRACE") == "0"}
	mark := cmp.Or(c.Mark, guardian.NewMark())
	// Where there can be no guardian, all but a SIGKILL is still cleaned up after.
	if g, err := guardian.Start(mark); err == nil {
		defer g.Dismiss()
		options.Bystander = g.PID
	}
	handler := driver.New(k, mark.TempPrefix(), r.Warn)
	options.Handler = handler
	defer func() {
		if err := handler.Close(); err != nil {
			r.Warn(fmt.Sprintf("cannot remove temporary files: %v", err))
		}
	}()
	// Without the libraries kernels run more slowly, and a tool says what it could not follow.
	if err := c.setup(&r.runtimes).Install(&options); err != nil && c.Loader != nil {
		return Outcome{}, fmt.Errorf("cannot translate code as it is loaded: %w", err)
	} else if c.Loader != nil {
		defer c.Loader.Finish()
	}
	program, err := supervisor.Start(options)
	if err != nil {
		return Outcome{}, err
	}

	supervisor.PreferShortTurns()
	go r.showProgress(ctx, eng, k)
	defer r.status("")

	deadlocked := false
	var expired <-chan time.Time
	if c.Timeout > 0 {
		expired = time.After(c.Timeout)
	}
	select {
	case <-program.Exited():
	case <-c.Kill:
		stop()
		program.Kill()
	case <-r.deadlocked:
		deadlocked = true
		stop()
		k.Drain()
		program.Kill()
	case <-expired:
		r.Warn(fmt.Sprintf("timed out after %v", c.Timeout))
		r.cutShort.Store(true)
		stop()
		k.Drain()
		if !r.sawWork.Load() {
			r.Warn("no kernel was running at that moment")
		}
		program.Kill()
	}
	code, leftovers := program.Wait()
	if len(leftovers) > 0 {
		r.Warn("ended what the program left running: " + strings.Join(leftovers, ", "))
	}
	if code != 0 {
		for _, hint := range handler.Hints() {
			r.Warn(hint)
		}
		if err := program.Trouble(); err != nil {
			r.Warn(err.Error())
		}
	}
	return Outcome{code, r.cutShort.Load(), deadlocked, r.unsupported.Load(), program.Trouble()}, nil
}

// environment is softwave's own, with what the driver needs unless the user has chosen otherwise.
func environment() []string {
	env := os.Environ()
	for _, setting := range driver.Environment {
		name, _, _ := strings.Cut(setting, "=")
		if _, set := os.LookupEnv(name); !set {
			env = append(env, setting)
		}
	}
	return env
}
