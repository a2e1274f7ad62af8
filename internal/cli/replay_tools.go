package cli

import (
	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/check"
	"github.com/softwave-gpu/softwave/internal/check/finding"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/profile"
	"github.com/softwave-gpu/softwave/internal/record"
)

// attachTool prepares for --check or --profile, and gives what to call after the replay.
func (r *replayFlags) attachTool(cmd *cobra.Command, m *model.Model, p *record.Replay) (finish func() error, err error) {
	switch {
	case r.check:
		checker := check.New(check.Options{Locate: p.Locate, Warn: p.Say})
		r.observer = checker
		return func() error {
			found := checker.Report(false)
			if err := finding.Formats["text"](found, cmd.ErrOrStderr()); err != nil {
				return err
			}
			return verdict(found, "none was run")
		}, nil
	case r.profile != "":
		profiler := profile.New(m, 1)
		r.observer, profiler.Locate = profiler, p.Locate
		return func() error { return writeProfile(cmd, profiler, r.profile) }, profile.Prepare(r.profile)
	}
	return func() error { return nil }, nil
}
