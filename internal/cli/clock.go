package cli

import (
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// The values of --clock.
const hostClock, modelClock = "host", "model"

// timerFor gives the command's one timing model, which its tools and its clock share.
func (g *gpuFlags) timerFor(m *model.Model) *timing.Timer {
	if g.timer != nil {
		return g.timer
	}
	g.timer = timing.New(m)
	if g.timer.SetsClocks = g.clock == modelClock; g.timer.SetsClocks && !m.Measured {
		g.notify("the times that the program reads are " + timing.Unmeasured(m))
	}
	return g.timer
}
