package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

func init() { register(profileCommand) }

const exitWorse = 1

func profileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile [flags] --output DIR -- PROGRAM [ARG...]\n  softwave profile --compare [--threshold PERCENT] OLD NEW",
		Short: "Run a program, and count what its kernels do",
		Long: "Run a program, and count what each line of its kernels does. DIR gets report.html,\n" +
			"trace.json, profile.pb.gz, kernels.csv and profile.json. The exit code is as for run.\n\n" +
			"With --compare, the exit code is 1 if a count of NEW is above that of OLD by more than its threshold.",
		Example:               "  softwave profile --output prof -- ./app\n  softwave profile --compare --threshold 2 base prof",
		DisableFlagsInUseLine: true,
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	gpu := addGPUFlags(cmd)
	dir := f.String("output", "", "the folder to write the profile in")
	sample := f.Uint32("sample", 1, "count one work-group in so many, and run the others at full speed")
	compare := f.Bool("compare", false, "compare two profiles")
	thresholds := f.StringArray("threshold", nil, "for --compare: the percentage by which counts may rise (default 1), or COUNTER=PERCENT")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *compare:
			f.SetInterspersed(true) // there is no program, so flags may follow
			if err := f.Parse(args); err != nil {
				return err
			}
			return compareProfiles(cmd, f.Args(), *thresholds)
		case *dir == "":
			return errors.New("name a folder for the profile, as in: softwave profile --output prof -- ./app")
		case *sample == 0:
			return errors.New("--sample is 0, but must be 1 or more")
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
		profiler := profile.New(config.Model, uint64(*sample))
		profiler.Sources = report.AllSources()
		config.Tools = append(config.Tools, profiler)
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
	p.Uncounted = append(p.Uncounted, leftOut...)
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
