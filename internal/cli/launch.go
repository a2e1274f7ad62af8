package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

func init() { register(launchCommand) }

// exitKernelFailed is the code of a launch whose kernel faults or traps.
const exitKernelFailed = 1

func launchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "launch CODEOBJECT KERNEL --grid X[,Y,Z] --block X[,Y,Z] [--arg SPEC]...",
		Short: "Run one kernel, with no ROCm installed",
		Long: `Run one kernel, with no ROCm installed. Give one --arg for each of its arguments:

  i32:5  f32:1.5        a scalar: i8 to i64, u8 to u64, f16, f32 or f64
  bytes:0100ff00        any value, such as a struct, in hexadecimal
  zeros:4096            a buffer of zeros, in bytes
  zeros:f32[16,16]      the same, with a type and a shape
  file:PATH             a buffer from a raw file, or from a .npy file
  lds:1024              an OpenCL __local buffer

Add ,out=PATH to a buffer to save it afterwards, raw or as .npy.`,
		Example: "  softwave launch saxpy.co saxpy --grid 4 --block 256 --arg f32:2 --arg file:x.npy --arg file:y.npy,out=result.npy",
		Args:    operands("CODEOBJECT", "KERNEL"),
	}
	gpu := addGPUFlags(cmd)
	var geometry launch.Geometry
	f := cmd.Flags()
	grid := f.String("grid", "", "how many groups, as in HIP")
	block := f.String("block", "", "how many threads in a group")
	cluster := f.String("cluster", "", "how many groups in a cluster, on gfx1250 (default: what the kernel was built for)")
	texts := f.StringArray("arg", nil, "the next argument of the kernel")
	f.Uint32Var(&geometry.LDS, "lds", 0, "bytes of dynamic LDS (extern __shared__)")
	f.Uint32Var(&geometry.Stack, "stack", launch.DefaultStack, "bytes of stack a thread, if the kernel's has no fixed size")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if geometry.Groups, err = launch.ParseSize(*grid); err != nil {
			return fmt.Errorf("--grid: %w", err)
		}
		if geometry.Block, err = launch.ParseSize(*block); err != nil {
			return fmt.Errorf("--block: %w", err)
		}
		if f.Changed("cluster") {
			if geometry.Cluster, err = launch.ParseSize(*cluster); err != nil {
				return fmt.Errorf("--cluster: %w", err)
			}
		}
		specs, arguments := make([]*launch.Spec, len(*texts)), make([]launch.Argument, len(*texts))
		inputs, outputs := []string{args[0], modelFile(cmd)}, []string{}
		for i, text := range *texts {
			if specs[i], err = launch.ParseSpec(text); err != nil {
				return err
			}
			arguments[i], inputs, outputs = specs[i].Argument, append(inputs, specs[i].Input), append(outputs, specs[i].Output)
		}
		if err := cmp.Or(keepInputs(outputs, inputs...), keepApart(outputs)); err != nil {
			return err
		}
		if err := launchKernel(cmd.Context(), gpu, args[0], args[1], geometry, arguments); err != nil {
			return err
		}
		for _, s := range specs {
			err = errors.Join(err, s.Save())
		}
		return err
	}
	return cmd
}

func launchKernel(ctx context.Context, gpu *gpuFlags, path, name string, g launch.Geometry, args []launch.Argument) error {
	entries, err := codeobject.FindInFile(path)
	if err != nil {
		return err
	}
	m, err := gpu.model(codeobject.TargetIDs(entries)...)
	if err != nil {
		return err
	}
	object, kernel, err := launch.Select(entries, m, name)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	gpu.observeClock(m)
	gpu.host = func([]*vm.Space) engine.HostState { return engine.HostWaits } // there is no program
	return withEngine(ctx, gpu, func(ctx context.Context, eng *engine.Engine) error {
		program, err := launch.Load(eng, m, object)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer program.Close()
		program.Sources = report.AllSources()
		return program.Run(ctx, kernel, g, args...)
	})
}

// withEngine runs kernels as the GPU flags say, and gives their failure its exit code.
func withEngine(ctx context.Context, gpu *gpuFlags, run func(context.Context, *engine.Engine) error) error {
	eng, err := engine.New(gpu.engineOptions())
	if err != nil {
		return err
	}
	defer eng.Close()
	if gpu.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, gpu.timeout)
		defer cancel()
	}
	err = run(ctx, eng)
	if failed, ok := errors.AsType[*launch.Error](err); ok {
		switch failed.Cause.(type) {
		case *engine.Stopped:
			return &exitError{exitTimeout, err}
		case *engine.Fault, *engine.Trap:
			return &exitError{exitKernelFailed, err}
		}
	}
	return err
}
