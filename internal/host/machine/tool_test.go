package machine

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

func TestQueuesAreSerialOnlyUnderAToolOrASeed(t *testing.T) {
	m, _ := model.Named("gfx90a")
	for name, c := range map[string]Config{"plain": {}, "tool": {Tools: make([]Tool, 1)}, "seed": {Engine: engine.Options{Seeded: true}}} {
		c.Model, c.GPUs = m, 2
		for _, d := range c.devices(nil, nil, nil) {
			if d.Serial != (name != "plain") {
				t.Errorf("%s: Serial is %t on GPU %d", name, d.Serial, d.Index)
			}
		}
	}
}
