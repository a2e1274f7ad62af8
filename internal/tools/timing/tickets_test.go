package timing

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestSharedOutTasksStayInTheirAllocation(t *testing.T) {
	p := &plan{speeds: speedsOf(testkit.Must[*model.Model](t)(model.Find("gfx942")), 64)}
	const first, lines, counter = 1000, 64, 8
	memory, size := new(vm.Space), p.lineSize()
	if err := memory.Map(&vm.Region{Base: first * size, Size: lines * size, Host: make([]byte, lines*size)}); err != nil {
		t.Fatal(err)
	}
	// A task takes a ticket and loads a line, from the middle of the allocation on.
	task := block{{pc: 0, work: 1, takesTicket: true}, {pc: 4, work: 1}}
	group := func(index uint64, tasks uint32) *groupTrace {
		var w waveTrace
		for n := range tasks {
			w.blocks, w.lines = append(w.blocks, &task), append(w.lines, counter, first+lines/2+uint64(n))
			for i := range uint32(2) {
				w.add(access{instruction: &task[i], at: 2*n + i, first: 2*n + i, end: 2*n + i + 1})
			}
		}
		w.finish(2*uint64(tasks), 2*uint64(tasks))
		return &groupTrace{index: index, waves: []waveTrace{w}}
	}
	p.order = []*groupTrace{group(0, 32), group(15, 1)}
	p.evenOut(&totals{groups: 16, work: 128}, memory)

	loads := 0
	p.order[1].eachAccess(func(a *access, got []uint64) {
		if !a.takesTicket {
			if loads++; got[0] < first || got[0] >= first+lines {
				t.Errorf("line %d is outside %d to %d", got[0], first, first+lines)
			}
		}
	})
	if loads != 4 {
		t.Errorf("the group has %d tasks, where its part is 4", loads)
	}
}
