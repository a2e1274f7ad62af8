package kfd

import "github.com/softwave-gpu/softwave/internal/engine/vm"

// This file lets a request wait for the waves that may be using unmapped memory, while other requests are answered.

// unmapping is what is left of a request until nothing uses the regions that its process has withdrawn.
type unmapping struct {
	space *vm.Space // nil if the request need not wait
	steps []func()
}

// withdraw takes regions out of the address space, and holds back the request's answer until nothing uses them.
func (p *Process) withdraw(c *Ioctl, regions ...*vm.Region) {
	p.Space.Withdraw(regions...)
	c.unmapping.space = &p.Space
}

// grant says which GPUs may read and write a region. If some no longer may, it holds back the request's answer until they have stopped.
func (p *Process) grant(c *Ioctl, r *vm.Region, readers, writers uint32) {
	if p.Space.Grant(r, readers, writers) {
		c.unmapping.space = &p.Space
	}
}

// onceUnused has step called before the request is answered, with no lock held, when nothing uses
// any region that has been withdrawn. That includes the regions of other threads' requests.
func (p *Process) onceUnused(c *Ioctl, step func()) {
	c.unmapping.space, c.unmapping.steps = &p.Space, append(c.unmapping.steps, step)
}

// finish takes the steps and then calls answer. If that needs a wait, another goroutine does it.
func (u *unmapping) finish(answer func()) {
	rest := func() {
		for _, step := range u.steps {
			step()
		}
		answer()
	}
	if u.space == nil || u.space.TrySettle() {
		rest()
		return
	}
	go func() {
		u.space.Settle()
		rest()
	}()
}
