package cli

import (
	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/record"
)

// attachTool prepares for --check or --profile, and gives what to call after the replay.
func (r *replayFlags) attachTool(cmd *cobra.Command, m *model.Model, p *record.Replay) (finish func() error, err error) {
	switch {
	case r.check:
		replayed := check.Tools{finding.OutOfBounds: true, finding.MissingWait: true, finding.Barrier: true, finding.Race: true, finding.Uninitialized: true}
		checker := check.New(check.Options{Tools: replayed, Locate: p.Locate, Program: cmd.Flags().Arg(0)})
		r.observer = checker
		return func() error {
			for _, why := range p.LeftOut() {
				checker.Skipped(why)
			}
			found := checker.Report(false)
			found.Note = "a recording has neither streams nor the sizes and history of buffers"
			if err := finding.Formats["text"](found, cmd.ErrOrStderr()); err != nil {
				return err
			}
			return verdict(found, "none was run")
		}, nil
	case r.profile != "":
		profiler := profile.New(m, 1)
		r.observer, profiler.Locate = profiler, p.Locate
		return func() error { return writeProfile(cmd, profiler, r.profile, p.LeftOut()...) }, profile.Prepare(r.profile)
	}
	return func() error { return nil }, nil
}
