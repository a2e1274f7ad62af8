package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

func init() { register(checkCommand) }

const exitFindings = 66

// checkFlags are the flags that say what to check, and where the report goes.
type checkFlags struct {
	tools, suppress                 []string
	kernel, exclude, format, output string
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [flags] -- PROGRAM [ARG...]",
		Short: "Run a program, and find the bugs in its kernels",
		Long: "Run a program, and find the bugs in its kernels: out-of-bounds, use-after-free, leak,\n" +
			"uninitialized, race, barrier, missing-wait, hazard, ignored-atomic and api-error. A GPU\n" +
			"fault or a deadlock is a finding too, and so is whatever could not be checked. Build the\n" +
			"program with -g to get source lines.\n\n" +
			"The exit code is 66 if anything was found, 125 if no kernel ran, and otherwise as for run.",
		Example:               "  softwave check -- ./app\n  softwave check --tools memory --format sarif --output check.sarif -- ctest",
		DisableFlagsInUseLine: true,
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	gpu := addGPUFlags(cmd)
	var c checkFlags
	f.StringSliceVar(&c.tools, "tools", []string{"all"}, "kinds of finding, with commas between; memory stands for the first three, and all leaves out nan")
	f.StringVar(&c.exclude, "exclude", "", "leave out the kernels whose names match this regular expression")
	f.StringVar(&c.kernel, "kernel", "", "check only the kernels whose names match this regular expression")
	c.addReportFlags(cmd, "stderr")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := c.options()
		if err != nil {
			return err
		}
		config, err := machineFor(cmd, gpu, args)
		if err != nil {
			return err
		}
		if err := keepProgram(cmd, []string{c.output}, args, c.suppress...); err != nil {
			return err
		}
		if err := c.probeOutput(); err != nil {
			return err
		}
		options.GPUs, options.Sources = config.GPUs, report.AllSources()
		debug.SetGCPercent(20) // most of the heap describes live buffers, so Go's usual room would double what each costs
		checker := check.New(options)
		config.Tools = append(config.Tools, checker)
		outcome, err := machine.Run(config, args)
		if err != nil {
			return exitOf(outcome, err)
		}
		const signalled = 128
		cutShort := outcome.TimedOut || outcome.Unsupported
		found := checker.Report(!cutShort && outcome.Code <= signalled)
		if err = c.write(found, cmd.ErrOrStderr()); err == nil && (!cutShort || outcome.Deadlocked) {
			whyNone := fmt.Sprintf("the program ran none, and ended with code %d; if it lacks code for this GPU, give --gpu", outcome.Code)
			if c.kernel != "" {
				whyNone = "none that ran matches --kernel " + c.kernel
			}
			if c.exclude != "" {
				whyNone = "--exclude " + c.exclude + " left none"
			}
			err = verdict(found, whyNone)
		}
		return exitOf(outcome, err)
	}
	return cmd
}

// verdict is how softwave ends after a report. It is nil if kernels were checked and nothing was found.
func verdict(r *finding.Report, whyNone string) error {
	switch {
	case r.KernelsChecked == 0 && !slices.ContainsFunc(r.Findings, func(f *finding.Finding) bool { return f.Kind == finding.Fault || f.Kind == finding.APIError }):
		return errors.New("no kernel was checked: " + whyNone)
	case len(r.Findings) > 0:
		return &exitError{code: exitFindings}
	}
	return nil
}

// addReportFlags adds those that check and lint share. Without --output, the report goes to the stream that is named.
func (c *checkFlags) addReportFlags(cmd *cobra.Command, stream string) {
	f := cmd.Flags()
	f.StringVar(&c.format, "format", "text", "text, json or sarif")
	f.StringVar(&c.output, "output", "", "write the report to this file, not to "+stream)
	f.StringArrayVar(&c.suppress, "suppress", nil, "a file of findings to leave out; may be given more than once")
}

// rules reads the suppressions, once the format is known to be right.
func (c *checkFlags) rules() (all []finding.Rule, err error) {
	if finding.Formats[c.format] == nil {
		return nil, fmt.Errorf("there is no format %q; give text, json or sarif", c.format)
	}
	for _, name := range c.suppress {
		rules, err := finding.ReadRules(name)
		if err != nil {
			return nil, err
		}
		all = append(all, rules...)
	}
	return all, nil
}

func (c *checkFlags) options() (o check.Options, err error) {
	if o.Rules, err = c.rules(); err != nil {
		return o, err
	}
	if o.Kernel, err = kernelPattern("kernel", c.kernel); err != nil {
		return o, err
	}
	if o.Exclude, err = kernelPattern("exclude", c.exclude); err != nil {
		return o, err
	}
	o.Tools, err = check.ParseTools(c.tools)
	return o, err
}

// probeOutput fails now, rather than after the run, if the report cannot be written.
func (c *checkFlags) probeOutput() error {
	if info, err := os.Stat(c.output); c.output == "" || err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return nil
	}
	f, err := os.OpenFile(c.output, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return f.Close()
}

func (c *checkFlags) write(r *finding.Report, log io.Writer) error {
	return c.deliver(func(w io.Writer) error { return finding.Formats[c.format](r, w) }, r.Summary(), log)
}

// deliver sends a report where --output says.
func (c *checkFlags) deliver(write func(io.Writer) error, summary string, log io.Writer) error {
	if c.output == "" {
		return write(log)
	}
	f, err := os.Create(c.output)
	if err == nil {
		err = errors.Join(write(f), f.Close())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot write the report, so it is above: %w", err), write(log))
	}
	_, err = fmt.Fprintf(log, "softwave: %s; see %s\n", summary, report.OneLine(c.output))
	return err
}
