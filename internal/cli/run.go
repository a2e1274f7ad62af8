package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/machine"
	"github.com/softwave-gpu/softwave/internal/supervisor"
)

func init() { register(runCommand) }

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Run a program, and all that it starts, with virtual GPUs",
		Long: "Run a program, and all that it starts, with virtual GPUs.\n\n" +
			"Each flag has a variable too, such as SOFTWAVE_GPU. The exit code is the program's own, or\n" +
			"124 after --timeout, 125 if softwave failed, 126 or 127 if the program cannot be run or found.",
		Example:               "  softwave run -- ./app\n  softwave run --gpu mi300x --gpus 4 -- mpirun -n 4 ./app",
		DisableFlagsInUseLine: true,
	}
	cmd.Flags().SetInterspersed(false)
	flags := addGPUFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name the program to run, as in: softwave run -- ./app")
		}
		outcome, err := runProgram(cmd, flags, args)
		if failure, ok := errors.AsType[*supervisor.ExecError](err); ok {
			if failure.NotFound() {
				return &exitError{exitNotFound, err}
			}
			return &exitError{exitCannotRun, err}
		}
		switch {
		case err != nil:
			return err
		case outcome.TimedOut:
			return &exitError{code: exitTimeout}
		case outcome.Unsupported:
			return &exitError{code: exitFailure}
		}
		return &exitError{code: outcome.Code}
	}
	return cmd
}

func runProgram(cmd *cobra.Command, flags *gpuFlags, args []string) (machine.Outcome, error) {
	path, err := supervisor.LookPath(args[0])
	if err != nil {
		return machine.Outcome{}, err
	}
	targets := machine.TargetsOf(path)
	m, err := flags.model(targets...)
	if err == nil {
		err = machine.CheckTargets(args[0], targets, m)
	}
	if err != nil {
		return machine.Outcome{}, err
	}
	return machine.Run(machine.Config{Model: m, GPUs: flags.gpus, Pool: flags.poolOptions(), Timeout: flags.timeout, Log: cmd.ErrOrStderr()}, args)
}
