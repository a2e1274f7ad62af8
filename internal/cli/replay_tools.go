package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/record"
)

// attachTools prepares for --check and --profile, and gives what to call after the replay.
// A recording may come from elsewhere, so the tools are given no source files.
func (r *replayFlags) attachTools(cmd *cobra.Command, m *model.Model, p *record.Replay) (finish func() error, err error) {
	profiled, checked := func() error { return nil }, func() error { return nil }
	if r.profile != "" {
		timer := r.timerFor(m)
		profiler := profile.New(m, timer, 1)
		if !slices.Contains(r.observers, engine.Observer(timer)) {
			r.observers = append(r.observers, timer)
		}
		r.observers, profiler.Locate, err = append(r.observers, profiler), p.Locate, profile.Prepare(r.profile)
		profiled = func() error { return writeProfile(cmd, profiler, r.profile, p.LeftOut()...) }
	}
	if r.check {
		replayed := check.Tools{finding.OutOfBounds: true, finding.MissingWait: true, finding.Hazard: true, finding.Barrier: true, finding.Race: true, finding.Uninitialized: true}
		checker := check.New(check.Options{Tools: replayed, Locate: p.Locate, Program: cmd.Flags().Arg(0)})
		r.observers = append(r.observers, checker)
		checked = func() error { return reportReplayed(cmd, checker, p) }
	}
	return func() error { return cmp.Or(profiled(), checked()) }, err
}

func reportReplayed(cmd *cobra.Command, checker *check.Checker, p *record.Replay) error {
	for _, why := range p.LeftOut() {
		checker.Skipped(why)
	}
	found := checker.Report(false)
	found.Note = "a recording has neither streams nor the sizes and history of buffers"
	if err := finding.Formats["text"](found, cmd.ErrOrStderr()); err != nil {
		return err
	}
	return verdict(found, "none was run")
}
