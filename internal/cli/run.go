package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/profile/meter"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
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
		config, err := machineFor(cmd, flags, args)
		if err != nil {
			return err
		}
		return exitOf(machine.Run(config, args))
	}
	return cmd
}

// exitOf is how softwave ends after a program has run, or failed to.
func exitOf(outcome machine.Outcome, err error) error {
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

// machineFor describes the machine that the flags ask for, and checks that the program suits it.
func machineFor(cmd *cobra.Command, flags *gpuFlags, args []string) (machine.Config, error) {
	if len(args) == 0 {
		return machine.Config{}, fmt.Errorf("name the program to run, as in: %s -- ./app", cmd.CommandPath())
	}
	path, err := supervisor.LookPath(args[0])
	if err != nil {
		return machine.Config{}, exitOf(machine.Outcome{}, err)
	}
	targets, err := machine.TargetsOf(path)
	if err != nil && flags.gpu == "" {
		return machine.Config{}, fmt.Errorf("%s: %w; with --gpu, it is run all the same", args[0], err)
	}
	m, err := flags.model(targets...)
	if err == nil && m.XNACK() && !m.AllowsXNACK() {
		err = fmt.Errorf("leave xnack+ out of --gpu, since %s", m.WhyNoXNACK())
	}
	var loader machine.Loader
	if err == nil {
		gpu := machine.WithMode(m, os.Environ())
		_, covered := translate.Best(targets, gpu.ID())
		if flags.translate {
			loader = &translate.Loader{GPU: gpu, Say: sayTo(cmd)}
		}
		switch err = machine.CheckTargets(args[0], targets, gpu); {
		case err == nil:
		case covered && flags.translate:
			err = nil
		case covered:
			err = fmt.Errorf("%w, or add --translate", err)
		case flags.translate:
			err = fmt.Errorf("%w (--translate covers %s)", err, translate.Pairs)
		}
	}
	config := machine.Config{
		Model: m, GPUs: flags.gpus, Engine: flags.engineOptions(), Timeout: flags.timeout,
		Log: cmd.ErrOrStderr(), Describer: report.Describer{Sources: report.AllSources()}, Meter: meter.New(m), Loader: loader,
	}
	if err == nil && flags.clock == modelClock {
		timer := flags.timerFor(m)
		config.Tools, config.Timeline = append(config.Tools, timer), timer.Timeline
	}
	return config, err
}
