package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/record"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

// The exit codes of replay.
const (
	exitDifferent  = 1
	exitUnreadable = 2
)

func init() { register(replayCommand) }

type replayFlags struct {
	*gpuFlags
	info, force, check   bool
	profile              string
	kernel, output, kind string
	dispatch             int
	replace              []string
	tolerance            float64
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Run a recording again, and compare the results",
		Long: "Run the dispatches of a recording again, and compare their results with those recorded.\n\n" +
			"The exit code is 0 if they are the same, 1 if they differ, and 2 if the file cannot be read.",
		Example: "  softwave replay bug.swr\n  softwave replay bug.swr --info\n" +
			"  softwave replay bug.swr --dispatch 7 --output small.swr\n  softwave replay small.swr --replace softmax=fixed.co --tolerance 1e-5",
		Args: operands("FILE"),
	}
	r, f := replayFlags{gpuFlags: addGPUFlags(cmd)}, cmd.Flags()
	f.Lookup("gpu").Usage, f.Lookup("gpus").Hidden = "with --translate, the GPU to run on in place of the recording's", true
	f.BoolVar(&r.info, "info", false, "list the dispatches and check the file, but run nothing")
	f.StringVar(&r.kernel, "kernel", "", "only the kernels whose names match this regular expression")
	f.IntVar(&r.dispatch, "dispatch", 0, "only the dispatch with this number")
	f.StringVarP(&r.output, "output", "o", "", "copy the dispatches to a new recording, and run nothing")
	f.BoolVar(&r.force, "force", false, "replace the output if it exists")
	f.StringArrayVar(&r.replace, "replace", nil, "KERNEL=CODEOBJECT: run that file's build of a kernel instead")
	f.Float64Var(&r.tolerance, "tolerance", 0, "accept numbers that differ by this share of their size, or of 1 if that is more")
	f.StringVar(&r.kind, "type", "f32", "what results are, for --tolerance and for messages: f16, bf16, f32 or f64")
	f.BoolVar(&r.check, "check", false, "also look for bugs in the kernels, as check does")
	f.StringVar(&r.profile, "profile", "", "also write a profile to this folder")
	cmd.MarkFlagsMutuallyExclusive("info", "output", "check")
	cmd.MarkFlagsMutuallyExclusive("info", "output", "profile")
	cmd.MarkFlagsMutuallyExclusive("info", "output", "replace")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := r.run(cmd, args[0])
		if errors.As(err, new(*record.Unreadable)) {
			return &exitError{exitUnreadable, fmt.Errorf("%s: %w", args[0], err)}
		}
		return err
	}
	return cmd
}

func (r *replayFlags) run(cmd *cobra.Command, path string) (err error) {
	p := &record.Replay{Selection: record.Selection{Number: r.dispatch}, RunStopped: r.timeout > 0, Say: sayTo(cmd)}
	if p.Kernels, err = kernelPattern("kernel", r.kernel); err != nil {
		return err
	}
	if p.Tolerance, err = record.NewTolerance(r.tolerance, r.kind); err != nil {
		return err
	}
	if err := r.keepInputs(path); err != nil {
		return err
	}
	reader, done, err := record.Open(path)
	if err != nil {
		return err
	}
	defer done()
	switch {
	case r.info:
		err = reader.Info(p.Selection, cmd.OutOrStdout())
	case r.output != "":
		err = reader.Extract(p.Selection, r.output, r.force)
	default:
		err = r.replay(cmd, reader, p)
	}
	if err == nil {
		sayIfCut(cmd, reader, path)
	}
	if err == nil && (p.Different+p.Refused > 0 || p.Bare > 0 && p.Same == 0) {
		return &exitError{code: exitDifferent}
	}
	return err
}

func (r *replayFlags) keepInputs(recording string) error {
	inputs, outputs := []string{recording}, []string{r.output}
	for _, text := range r.replace {
		_, path, _ := strings.Cut(text, "=")
		inputs = append(inputs, path)
	}
	if r.profile != "" {
		outputs = profile.Files(r.profile)
	}
	return keepInputs(outputs, inputs...)
}

// sayIfCut is for a recording that has been read to its end.
func sayIfCut(cmd *cobra.Command, reader *record.Reader, path string) {
	if !reader.Complete {
		sayTo(cmd)(path + " was cut short; all its whole dispatches were read")
	}
}

func (r *replayFlags) replay(cmd *cobra.Command, reader *record.Reader, p *record.Replay) error {
	m, err := r.modelFor(reader.Start.Target)
	if err != nil {
		return err
	}
	if m = m.WithECC(reader.Start.Chip.SRAMECC); m.Target != reader.Start.Target {
		p.Translate = m
	}
	for _, text := range r.replace {
		replacement, err := readReplacement(text, m)
		if err != nil {
			return fmt.Errorf("--replace %s: %w", text, err)
		}
		p.Replace = append(p.Replace, replacement)
	}
	if seed := reader.Start.Seed; seed != nil && !r.seeded {
		r.seed, r.seeded = *seed, true
	}
	if !cmd.Flags().Changed("arithmetic") {
		r.arithmetic.hardware = reader.Start.Hardware()
	}
	finish, err := r.attachTools(cmd, m, p)
	if err != nil {
		return err
	}
	err = withEngine(cmd.Context(), r.gpuFlags, func(ctx context.Context, eng *engine.Engine) error { return p.Run(ctx, reader, eng) })
	if err == nil || p.Same+p.Different > 0 {
		summary := fmt.Sprintf("dispatches: %d as recorded, %d different", p.Same, p.Different)
		if p.Skipped > 0 {
			summary += fmt.Sprintf(", %d not run", p.Skipped)
		}
		if p.Refused > 0 {
			summary += fmt.Sprintf(", %d not translated", p.Refused)
		}
		if p.Bare > 0 {
			summary += fmt.Sprintf(", %d left out for having no code object, as the runtime's own copies have none", p.Bare)
		}
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), summary) // the exit code says the same
	}
	if toolErr := finish(); err == nil {
		err = toolErr
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &exitError{exitTimeout, fmt.Errorf("timed out after %v", r.timeout)}
	}
	return err
}

// modelFor gives the GPU on which a recording of a target is replayed.
func (r *replayFlags) modelFor(target string) (*model.Model, error) {
	recorded, _ := model.Named(target) // the reader has checked it
	if r.gpu == "" || !r.translate && r.gpu == os.Getenv("SOFTWAVE_GPU") {
		return recorded, nil
	}
	m, err := model.Find(r.gpu)
	switch {
	case err != nil:
		return nil, err
	case m.Target == target:
		return recorded, nil
	case !translate.Covers(target, m.Target):
		return nil, fmt.Errorf("the recording is of %s, which softwave does not translate to %s; it covers %s", target, m.Target, translate.Pairs)
	case !r.translate:
		return nil, fmt.Errorf("the recording is of %s; add --translate to run it on %s", target, m.Target)
	}
	return m, nil
}

func readReplacement(text string, m *model.Model) (*record.Replacement, error) {
	name, path, ok := strings.Cut(text, "=")
	if !ok {
		return nil, errors.New("give KERNEL=CODEOBJECT, as in softmax=fixed.co")
	}
	entries, err := codeobject.FindInFile(path)
	if err != nil {
		return nil, err
	}
	object, kernel, err := launch.Select(entries, m, name)
	return &record.Replacement{Object: object, Kernel: kernel}, err
}

// withEngine runs kernels as the GPU flags say.
func withEngine(ctx context.Context, gpu *gpuFlags, run func(context.Context, *engine.Engine) error) error {
	eng, err := engine.New(gpu.engineOptions())
	if err != nil {
		return err
	}
	defer eng.Close()
	ctx, cancel := gpu.within(ctx)
	defer cancel()
	return run(ctx, eng)
}
