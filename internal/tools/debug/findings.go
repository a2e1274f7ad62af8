package debug

import (
	"context"
	"fmt"

	"github.com/softwave-gpu/softwave/internal/tools/check"
)

// check runs a dispatch under the checker, once, if that is asked for.
func (s *Session) check(index int) error {
	if _, done := s.findings[index]; done || !s.Check {
		return nil
	}
	checker := check.New(check.Options{Locate: s.timeline.Locator()})
	if _, err := s.timeline.Run(context.Background(), index, checker); err != nil {
		return err
	}
	s.findings[index] = checker.Report(false).Findings
	return nil
}

// findingAt is a stop if the wave is at the instruction of a finding, and holds its thread.
func (s *Session) findingAt(w *wavefront) *stop {
	if !s.Check {
		return nil
	}
	for _, f := range s.findings[w.run.index] {
		at := &f.At
		if at.Group == nil || at.Thread == nil || *at.Group != w.group.ID || at.Code != w.run.code.Offset(w.site.pc) {
			continue
		}
		if lane := w.laneOf(*at.Thread); lane >= 0 {
			return &stop{lane: lane, reason: "exception", text: fmt.Sprintf("Finding, %s: %s", f.Kind, f.Message)}
		}
	}
	return nil
}
