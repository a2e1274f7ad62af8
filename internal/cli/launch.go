package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
)

func init() { register(launchCommand) }

type launchFlags struct {
	*gpuFlags
	checkFlags
	config  softwave.Config
	args    []string
	check   bool
	profile string
}

func launchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "launch CODEOBJECT KERNEL --grid X[,Y,Z] --block X[,Y,Z] [--arg SPEC]...",
		Short: "Run one kernel, with no ROCm installed",
		Long: `Run one kernel, with no ROCm installed. Give one --arg for each of its arguments:

  i32:5  f32:1.5        a scalar: i8 to i64, u8 to u64, f16, f32 or f64
  bytes:0100ff00        any value, such as a struct, in hexadecimal
  zeros:4096            a buffer of zeros, in bytes
  zeros:f32[16,16]      the same, with a type and a shape
  empty:f32[256]        as zeros, but uninitialized, for --check
  file:PATH             a buffer from a raw file, or from a .npy file
  lds:1024              an OpenCL __local buffer

Add ,out=PATH to a buffer to save it afterwards, raw or as .npy.`,
		Example: "  softwave launch saxpy.co saxpy --grid 4 --block 256 --arg f32:2 --arg file:x.npy --arg file:y.npy,out=result.npy",
		Args:    operands("CODEOBJECT", "KERNEL"),
	}
	l, f := launchFlags{gpuFlags: addGPUFlags(cmd)}, cmd.Flags()
	f.Lookup("gpus").Hidden = true
	f.String("grid", "", "how many groups, as in HIP")
	f.String("block", "", "how many threads in a group")
	f.String("cluster", "", "how many groups in a cluster, on gfx1250 (default: what the kernel was built for)")
	f.StringArrayVar(&l.args, "arg", nil, "the next argument of the kernel")
	f.Uint32Var(&l.config.LDS, "lds", 0, "bytes of dynamic LDS (extern __shared__)")
	f.Uint32Var(&l.config.Stack, "stack", launch.DefaultStack, "bytes of stack a thread, if the kernel's has no fixed size")
	f.BoolVar(&l.check, "check", false, "also look for bugs in the kernel, as check does")
	f.StringSliceVar(&l.tools, "tools", nil, "kinds of finding, as for check (default all)")
	l.addReportFlags(cmd, "stderr")
	f.StringVar(&l.profile, "profile", "", "also write a profile to this folder")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := l.readFlags(cmd); err != nil {
			return err
		}
		specs, err := l.prepareFiles(cmd, args[0])
		if err != nil {
			return err
		}
		return l.run(cmd, args[0], args[1], specs)
	}
	return cmd
}

func (l *launchFlags) readFlags(cmd *cobra.Command) (err error) {
	sizes := []*softwave.Dim{&l.config.Grid, &l.config.Block, &l.config.Cluster}
	for i, name := range []string{"grid", "block", "cluster"} {
		if flag := cmd.Flag(name); flag.Changed || name != "cluster" {
			if *sizes[i], err = launch.ParseSize(flag.Value.String()); err != nil {
				return fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	for _, name := range []string{"tools", "format", "output", "suppress"} {
		if cmd.Flag(name).Changed && !l.check {
			return fmt.Errorf("--%s goes with --check; to save a buffer, end its --arg in ,out=PATH", name)
		}
	}
	l.config.Stack = max(l.config.Stack, 1) // a Config takes zero for the default, and no frame fits in one byte
	_, err = l.rules()
	return err
}

// prepareFiles reads the arguments, and fails if the outputs cannot be written or would replace an input.
func (l *launchFlags) prepareFiles(cmd *cobra.Command, path string) (specs []*launch.Spec, err error) {
	inputs, outputs := append([]string{path, modelFile(cmd)}, l.suppress...), []string{l.output}
	for _, text := range l.args {
		s, err := launch.ParseSpec(text)
		if err != nil {
			return nil, err
		}
		specs, inputs, outputs = append(specs, s), append(inputs, s.Input), append(outputs, s.Output)
	}
	if l.profile != "" {
		outputs = append(outputs, profile.Files(l.profile)...)
	}
	if err = cmp.Or(keepInputs(outputs, inputs...), keepApart(outputs)); err == nil && l.profile != "" {
		err = profile.Prepare(l.profile)
	}
	if err == nil {
		err = l.probeOutput()
	}
	return specs, err
}

// open makes the GPU that --gpu names, or else one that the file has code for.
func (l *launchFlags) open(cmd *cobra.Command, path string) (*softwave.GPU, error) {
	name, o := l.gpu, l.gpuFlags.options(cmd)
	if name == "" {
		entries, err := codeobject.FindInFile(path)
		if err != nil {
			return nil, err
		}
		m := model.For(codeobject.TargetIDs(entries))
		name = m.Target + m.Features
	}
	o.Check, o.Tools, o.Suppress, o.Profile = l.check, l.tools, l.suppress, l.profile != ""
	return softwave.Open(name, o)
}

func (l *launchFlags) run(cmd *cobra.Command, path, name string, specs []*launch.Spec) error {
	gpu, err := l.open(cmd, path)
	if err != nil {
		return err
	}
	defer gpu.Close()
	module, err := gpu.LoadFile(path)
	if err != nil {
		return err
	}
	kernel, err := module.Kernel(name)
	if err != nil {
		return err
	}
	args := make([]any, len(specs))
	for i, s := range specs {
		if args[i], err = argumentOf(gpu, s); err != nil {
			return err
		}
	}
	ctx, cancel := l.within(cmd.Context())
	defer cancel()
	result, failure := kernel.Launch(ctx, l.config, args...)
	if err := l.writeOutputs(cmd, gpu, result, specs, failure == nil); err != nil {
		return errors.Join(failure, err)
	}
	// Under --check, a kernel's own fault is among the findings.
	fault, _ := errors.AsType[*softwave.Fault](failure)
	if own := fault != nil && fault.Kind != softwave.Stopped && fault.Kind != softwave.Unsupported; len(result.Findings) > 0 && (failure == nil || own) {
		return &exitError{code: exitFindings}
	}
	return exitOfLaunch(failure)
}

func argumentOf(gpu *softwave.GPU, s *launch.Spec) (any, error) {
	switch {
	case s.LDS != 0:
		return softwave.LDS(s.LDS), nil
	case s.Buffer == nil:
		return softwave.Value{Bytes: s.Value, Type: s.Type}, nil
	case s.Empty:
		_ = softwave.Poison(s.Buffer) // it takes any slice of bytes
	}
	buffer, err := softwave.NewBuffer(gpu, s.Buffer)
	return softwave.Pointer{Buffer: buffer, Type: s.Type}, err
}

// writeOutputs saves the buffers of a kernel that has ended, and the report and the profile of one that has started.
func (l *launchFlags) writeOutputs(cmd *cobra.Command, gpu *softwave.GPU, result softwave.Result, specs []*launch.Spec, ended bool) (err error) {
	for _, s := range specs {
		if ended {
			err = errors.Join(err, s.Save())
		}
	}
	if result.Counters != nil {
		summary, unwritten := gpu.WriteProfile(l.profile)
		if err = errors.Join(err, unwritten); unwritten == nil {
			cmd.PrintErr(summary)
		}
	}
	if result.Checked() {
		write := func(w io.Writer) error { return result.WriteReport(w, l.format) }
		err = errors.Join(err, l.deliver(write, result.Summary(), cmd.ErrOrStderr()))
	}
	return err
}
