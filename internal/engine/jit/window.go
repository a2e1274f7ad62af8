package jit

import (
	"errors"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Window is a range of global memory that one access has used. The zero Window is empty.
type Window struct {
	Base, Size uint64
	Host       uintptr // less Base, unless the window is exact
	_          uint64
}

// windowCount bounds a unit's accesses.
const windowCount = 1 << 16

// ErrNoWindow says that a unit has no more.
var ErrNoWindow = errors.New("the kernel has too many accesses to compile")

// NewWindow gives an access the index of its window.
func (u *Unit) NewWindow() (int64, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.windows == windowCount {
		return -1, ErrNoWindow
	}
	u.windows++
	return u.windows - 1, nil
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
		c.Windows[i] = Window{}
	}
	c.filled, c.groupWindow = c.filled[:0], false
	c.Machine.Forget()
}

// leastReach is the least for which memory is warmed.
const leastReach = 1 << 20

// Expect says how many bytes each access may come to use, as far as can be told. So many are warmed on either side of its first.
func (c *Context) Expect(bytes uint64) {
	if bytes > c.reach && bytes >= leastReach {
		c.ForgetMemory()
	}
	c.reach = bytes
}

// refill points an access's window at the memory that it is trying to reach, and
// says whether that changed it.
func (c *Context) refill(s *Callout) bool {
	var w Window
	if r := s.Exact; r != nil {
		address := (uint64(c.Frame[MissedAddress]) | uint64(c.Frame[MissedAddress+1])<<32) + uint64(r.Low)
		w = c.windowAt(address, r.Write)
		span := uint64(r.High - r.Low)
		if in := c.Machine.Region(address); w.Size < span || in != nil && r.Avoids>>in.Grain&1 != 0 {
			return false
		}
		w.Base, w.Size = w.Base-uint64(r.Low), w.Size-span+1
	} else if address, lane, ok := c.Machine.FirstAddress(&s.Operation); ok && !c.Machine.Ignores(s.Value.Aux.(*ir.Access), address, lane) {
		w = c.windowAt(address, s.Value.Op != ir.Load)
		w.Host -= uintptr(w.Base)
	}
	old := &c.Windows[s.Window]
	if w.Size == 0 || *old == w {
		return false
	}
	if old.Size == 0 {
		c.filled = append(c.filled, int32(s.Window))
	}
	*old = w
	return true
}

// windowAt is the plain memory around an address, with the host address of its start.
func (c *Context) windowAt(address uint64, write bool) Window {
	r := c.Machine.Region(address)
	if r != nil && write {
		r = c.Machine.Writable(r, address)
	}
	switch {
	case r != nil && r.Host != nil && (!r.ReadOnly || !write):
		if r.Warm != nil && c.reach >= leastReach {
			before := min(address-r.Base, c.reach)
			r.Warm(address-before, before+min(r.Base+r.Size-address, c.reach))
		}
		return Window{Base: r.Base, Size: r.Size, Host: hostAddress(r.Host)}
	case uint32(address>>32) == c.Machine.SharedWindow:
		c.groupWindow = true
		return Window{Base: address >> 32 << 32, Size: c.SharedSize, Host: c.Shared}
	case uint32(address>>32) == c.Machine.BackingWindow:
		c.groupWindow = true
		return Window{Base: address >> 32 << 32, Size: uint64(len(c.Machine.Backing)), Host: c.Private}
	}
	return Window{}
}
