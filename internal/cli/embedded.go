package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave"
)

// This file is for the commands that run kernels with no program.

// exitKernelFailed is the code of a kernel that faults or traps.
const exitKernelFailed = 1

// options is the GPU flags as the package softwave takes them.
func (g *gpuFlags) options(cmd *cobra.Command) softwave.Options {
	e := g.engineOptions()
	o := softwave.Options{
		Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), Notify: e.Notify,
		Threads: e.Threads, Engine: e.Backend, HardwareArithmetic: e.Hardware, ModelClock: g.clock == modelClock, Translate: g.translate,
		Compiler: softwave.CompilerOptions{Heat: e.Heat, Verify: e.Verify, Dump: e.Dump, PerfMap: e.PerfMap},
	}
	if e.Seeded {
		o.Seed = &e.Seed
	}
	return o
}

// within gives a context that ends as --timeout says.
func (g *gpuFlags) within(ctx context.Context) (context.Context, context.CancelFunc) {
	if g.timeout > 0 {
		return context.WithTimeout(ctx, g.timeout)
	}
	return context.WithCancel(ctx)
}

// exitOfLaunch gives a launch's error its exit code.
func exitOfLaunch(err error) error {
	fault, _ := errors.AsType[*softwave.Fault](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), fault != nil && fault.Kind == softwave.Deadlock:
		return &exitError{exitTimeout, err}
	case fault != nil && fault.Kind != softwave.Unsupported:
		return &exitError{exitKernelFailed, err}
	}
	return err
}
