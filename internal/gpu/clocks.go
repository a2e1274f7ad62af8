package gpu

import "sync/atomic"

// ClockDomain is a clock whose level management tools can choose. The choice is
// only read back: it does not change how fast kernels run.
type ClockDomain struct {
	Levels []int // in MHz
	below  atomic.Int32
}

// Level is the index of the present level. It starts at the peak.
func (c *ClockDomain) Level() int { return len(c.Levels) - 1 - int(c.below.Load()) }

// MHz is the present frequency.
func (c *ClockDomain) MHz() int { return c.Levels[c.Level()] }

// SetLevel chooses a level. One that does not exist is ignored.
func (c *ClockDomain) SetLevel(level int) {
	if level >= 0 && level < len(c.Levels) {
		c.below.Store(int32(len(c.Levels) - 1 - level))
	}
}
