package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave"
	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

func init() { register(profileCommand) }

const exitWorse = 1

func profileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile [flags] --output DIR -- PROGRAM [ARG...]\n  softwave profile --compare [--threshold PERCENT] OLD NEW",
		Short: "Run a program, and model how long its kernels would take",
		Long: "Run a program, count what each line of its kernels does, and model how long that would take on the card.\n" +
			"DIR gets report.html, trace.json, profile.pb.gz, kernels.csv and profile.json. The exit code is as for run.\n\n" +
			"With --compare, the exit code is 1 if a kernel's modelled time, or a counter that a threshold names,\n" +
			"is higher in NEW than in OLD by more than its threshold.",
		Example:               "  softwave profile --output prof -- ./app\n  softwave profile --compare --threshold 2 base prof",
		DisableFlagsInUseLine: true,
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	gpu := addGPUFlags(cmd)
	dir := f.String("output", "", "the folder to write the profile in")
	sample := f.Uint32("sample", 1, "count one work-group in so many, and run the others at full speed")
	kernel := f.String("kernel", "", "profile only the kernels whose names match this regular expression")
	compare := f.Bool("compare", false, "compare two profiles")
	thresholds := f.StringArray("threshold", nil, "for --compare: the percentage by which modelled time may rise (default 2), or COUNTER=PERCENT")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *compare:
			f.SetInterspersed(true) // there is no program, so flags may follow
			if err := f.Parse(args); err != nil {
				return err
			}
			if f.Changed("kernel") {
				return errors.New("--kernel does not go with --compare; give it when the profiles are made")
			}
			return compareProfiles(cmd, f.Args(), *thresholds)
		case *dir == "":
			return errors.New("name a folder for the profile, as in: softwave profile --output prof -- ./app")
		case *sample == 0:
			return errors.New("--sample is 0, but must be 1 or more")
		}
		picked, err := regexp.Compile(*kernel)
		if err != nil {
			return fmt.Errorf("--kernel: %w; write \\( for a bracket in a name", err)
		}
		config, err := machineFor(cmd, gpu, args)
		if err == nil {
			err = keepProgram(cmd, profile.Files(*dir), args)
		}
		if err == nil {
			err = profile.Prepare(*dir)
		}
		if err != nil {
			return err
		}
		timer := gpu.timerFor(config.Model)
		profiler := profile.New(config.Model, timer, uint64(*sample))
		profiler.Sources, profiler.Picked = report.AllSources(), picked
		if config.Tools = append(config.Tools, profiler); !slices.Contains(config.Tools, machine.Tool(timer)) {
			config.Tools = append(config.Tools, profiler.Timer())
		}
		outcome, err := machine.Run(config, args)
		if err == nil {
			err = writeProfile(cmd, profiler, *dir)
		}
		return exitOf(outcome, err)
	}
	return cmd
}

func writeProfile(cmd *cobra.Command, profiler *profile.Profiler, dir string, leftOut ...string) error {
	p := profiler.Finish()
	p.Release, p.Uncounted = softwave.Version(), append(p.Uncounted, leftOut...)
	err := p.Write(dir)
	if err == nil {
		cmd.PrintErr(p.Summary(dir))
	}
	return err
}

func compareProfiles(cmd *cobra.Command, paths, thresholds []string) error {
	if len(paths) != 2 {
		return errors.New("name two profiles, as in: softwave profile --compare old new")
	}
	limits, err := profile.ParseThresholds(thresholds)
	if err != nil {
		return err
	}
	changes, worse, err := profile.Compare(paths[0], paths[1], limits)
	if err == nil && len(changes) > 0 {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(changes, "\n"))
	}
	if err == nil && worse {
		return &exitError{code: exitWorse}
	}
	return err
}
