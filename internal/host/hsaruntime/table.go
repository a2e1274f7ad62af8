package hsaruntime

import (
	"sync"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Table holds the processes of one run that are followed. Its zero value is empty, and any goroutine may use it.
type Table struct {
	byPID sync.Map
}

// Follow adds a process, which stays until it ends or runs another executable.
func (t *Table) Follow(owner *supervisor.Image) {
	if p := t.followed(owner.PID); p != nil && p.owner == owner {
		return
	}
	p := newProcess(owner.PID)
	p.owner = owner
	t.byPID.Store(owner.PID, p)
	go func() {
		owner.Wait()
		t.byPID.CompareAndDelete(owner.PID, p)
		p.look(func() { p.images = nil })
	}()
}

// Process gives the process with an ID. If the table does not follow it, it can still find the code that is loaded now.
func (t *Table) Process(pid int) *Process {
	if p := t.followed(pid); p != nil {
		return p
	}
	return newProcess(pid)
}

func (t *Table) followed(pid int) *Process {
	known, _ := t.byPID.Load(pid)
	p, _ := known.(*Process)
	return p
}

// Functions gives the stand-ins for HSA's functions that keep the followed processes up to date.
func (t *Table) Functions() map[string]interpose.Function {
	follow := func(f func(p *Process, c *interpose.Call) uint64) interpose.Function {
		return func(c *interpose.Call) uint64 {
			if p := t.followed(c.Process.PID); p != nil {
				return f(p, c)
			}
			return c.Forward()
		}
	}
	changeCode := follow(func(p *Process, c *interpose.Call) uint64 {
		defer p.codeChanged()
		return c.Forward()
	})
	return map[string]interpose.Function{
		"hsa_executable_freeze":  changeCode,
		"hsa_executable_destroy": changeCode,
		// No program can use a GPU without this call.
		"hsa_iterate_agents": follow(func(p *Process, c *interpose.Call) uint64 {
			p.reached()
			return c.Forward()
		}),
		"hsa_queue_create": follow(func(p *Process, c *interpose.Call) uint64 {
			result := c.Forward()
			if interpose.Succeeded(result) {
				p.countQueue(c.Word(c.Args[7]), +1)
			}
			return result
		}),
		"hsa_queue_destroy": follow(func(p *Process, c *interpose.Call) uint64 {
			p.countQueue(c.Args[0], -1) // first, since another thread's new queue may get its address
			return c.Forward()
		}),
	}
}
