package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// window is a range of global memory that one access site has used. The zero window is empty.
type window struct {
	base, size uint64
	host       uintptr // less base, unless the window is exact
}

// windowCount bounds a unit's sites. Any more are interpreted.
const windowCount = 1 << 16

// addressPlace is where a site with an exact window leaves an address that is outside it.
var addressPlace = interp.Place{{Area: interp.InFrame, At: interp.FrameWords - 2}, {Area: interp.InFrame, At: interp.FrameWords - 1}}

func (u *Unit) giveWindow(s *callout) bool {
	if s.window = u.windows; u.windows == windowCount {
		s.window = -1
		return false
	}
	u.windows++
	return true
}

// Use must be called before code of a unit is run.
func (c *Context) Use(u *Unit) {
	if c.unit != u {
		c.unit = u
		c.ForgetMemory()
	}
}

// ForgetMemory must be called when the address space, or its generation, changes.
func (c *Context) ForgetMemory() {
	for _, i := range c.filled {
		c.windows[i] = window{}
	}
	c.filled, c.groupWindow = c.filled[:0], false
	c.Machine.Forget()
}

// refill points a site's window at the memory that it is trying to reach, and
// says whether that changed it.
func (c *Context) refill(s *callout) bool {
	var w window
	if r := s.exact; r != nil {
		w = c.windowAt((uint64(c.frame[addressPlace[0].At])|uint64(c.frame[addressPlace[1].At])<<32)+uint64(r.Low), r.Write)
		span := uint64(r.High - r.Low)
		if w.size < span {
			return false
		}
		w.base, w.size = w.base-uint64(r.Low), w.size-span+1
	} else if address, ok := c.Machine.FirstAddress(&s.Operation); ok {
		w = c.windowAt(address, s.Value.Op != ir.Load)
		w.host -= uintptr(w.base)
	}
	old := &c.windows[s.window]
	if w.size == 0 || *old == w {
		return false
	}
	if old.size == 0 {
		c.filled = append(c.filled, int32(s.window))
	}
	*old = w
	return true
}

// windowAt is the plain memory around an address, with the host address of its start.
func (c *Context) windowAt(address uint64, write bool) window {
	r := c.Machine.Region(address)
	if r != nil && write {
		r = c.Machine.Writable(r, address)
	}
	switch {
	case r != nil && r.Host != nil && (!r.ReadOnly || !write):
		return window{base: r.Base, size: r.Size, host: hostAddress(r.Host)}
	case uint32(address>>32) == c.Machine.SharedWindow:
		c.groupWindow = true
		return window{base: address >> 32 << 32, size: c.sharedSize, host: c.shared}
	case uint32(address>>32) == c.Machine.BackingWindow:
		c.groupWindow = true
		return window{base: address >> 32 << 32, size: uint64(len(c.Machine.Backing)), host: c.private}
	}
	return window{}
}
