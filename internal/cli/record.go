package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave"
	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/tools/record"
)

func init() { register(recordCommand) }

func recordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record [flags] --output FILE -- PROGRAM [ARG...]",
		Short: "Run a program, and save its kernels' work in one file",
		Long: "Run a program as `softwave run` does, and save each dispatch with the memory that it used.\n" +
			"`softwave replay` runs the file again anywhere, without the program or ROCm.",
		Example:               "  softwave record --output bug.swr -- ./app\n  softwave record --output bug.swr --kernel softmax --whole -- ./app",
		DisableFlagsInUseLine: true,
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	flags := addGPUFlags(cmd)
	o := record.Options{Warn: sayTo(cmd)}
	f.StringVarP(&o.Path, "output", "o", "", "the file to make")
	f.BoolVar(&o.Force, "force", false, "replace the file if it exists")
	f.BoolVar(&o.Whole, "whole", false, "save whole buffers, not only the parts used, for replay --replace")
	f.BoolVar(&o.Ordered, "ordered", false, "save the order of all memory accesses, so that data races replay too; slower")
	kernels := f.String("kernel", "", "save only the kernels whose names match this regular expression")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Path == "" && len(args) > 0 {
			return errors.New("name the file to make, as in: softwave record --output bug.swr -- ./app")
		}
		return recordProgram(cmd, flags, o, *kernels, args)
	}
	return cmd
}

// machineToRecord is machineFor, and fills in what a recording says of the run.
func machineToRecord(cmd *cobra.Command, flags *gpuFlags, o *record.Options, kernels string, args []string) (machine.Config, error) {
	config, err := machineFor(cmd, flags, args)
	if err != nil {
		return config, err
	}
	o.Start = record.Start{Command: args, Softwave: softwave.Version(), Target: config.Model.Target, LDS: uint32(config.Model.LDSPerGroup), Chip: config.Model.Chip()}
	if flags.arithmetic.hardware {
		o.Start.Arithmetic = record.HardwareArithmetic
	}
	if flags.seeded {
		o.Start.Seed = &flags.seed
	}
	o.Kernels, err = kernelPattern("kernel", kernels)
	return config, err
}

func recordProgram(cmd *cobra.Command, flags *gpuFlags, o record.Options, kernels string, args []string) error {
	config, err := machineToRecord(cmd, flags, &o, kernels, args)
	if err != nil {
		return err
	}
	if err := keepProgram(cmd, []string{o.Path}, args); err != nil {
		return err
	}
	recorder, err := record.NewRecorder(o)
	if err != nil {
		return err
	}
	config.Tools = append(config.Tools, recorder)
	outcome, err := machine.Run(config, args)
	if err != nil && !o.Force {
		_ = os.Remove(o.Path) // the program did not start, and the file would be in the way of another try
		return exitOf(outcome, err)
	}
	if failure := recorder.Close(); err == nil {
		err = failure
	}
	return exitOf(outcome, err)
}
