package kfd

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/svm"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file answers the requests about a process's own pages. It follows Linux's kfd_svm.c.

// XNACK says whether the process's kernels may use any of its pages.
func (p *Process) XNACK() bool { return p.ranges.XNACK() }

func (p *Process) xnackMode(_ *Ioctl, args *abi.XnackMode) error {
	switch m := p.driver.Devices[0].Model; {
	case args.Enabled < 0:
		if args.Enabled = 0; p.XNACK() {
			args.Enabled = 1
		}
	case len(p.queues) > 0:
		return unix.EBUSY
	case args.Enabled > 0 && !m.AllowsXNACK():
		p.driver.observer.Warn(fmt.Sprintf("XNACK stays off, since %s; kernels reach only memory that the runtime has allocated or registered", m.WhyNoXNACK()))
		return unix.EPERM
	default:
		p.ranges.SetXNACK(args.Enabled > 0)
	}
	return nil
}

func (p *Process) svm(c *Ioctl, args *abi.SVM) error {
	const headerSize, attributeSize = 24, 8
	if !validRange(args.Start, args.Size) || args.Start == 0 || headerSize+attributeSize*uint64(args.Count) > uint64(len(c.data)) || args.Op > abi.SVMGet {
		return unix.EINVAL
	}
	start, end := args.Start, args.Start+args.Size
	if !p.pages.Valid(start, end) {
		return unix.EFAULT
	}
	if p.Space.Overlaps(start, end) {
		return unix.EADDRINUSE
	}
	attributes := make([]abi.SVMAttribute, args.Count)
	abi.Decode(c.data[headerSize:], attributes)
	if args.Op == abi.SVMSet {
		return p.setAttributes(c, start, end, attributes)
	}
	all := p.ranges.Get(start, end)
	for i := range attributes {
		if err := p.getAttribute(all, &attributes[i]); err != nil {
			return err
		}
	}
	copy(c.data[headerSize:], abi.Encode(attributes))
	return nil
}

// gpuBit is the bit of the GPU with an ID, or zero.
func (p *Process) gpuBit(id uint32) uint32 {
	if d, err := p.driver.device(id); err == nil {
		return 1 << d.Index
	}
	return 0
}

func (p *Process) setAttributes(c *Ioctl, start, end uint64, attributes []abi.SVMAttribute) error {
	for _, a := range attributes {
		located := a.Type == abi.SVMPreferred && a.Value == abi.SVMNowhere || a.Type <= abi.SVMPrefetched && a.Value == abi.SVMHost
		if a.Type > abi.SVMGranularity || a.Type <= abi.SVMNoAccess && !located && p.gpuBit(a.Value) == 0 {
			return unix.EINVAL
		}
	}
	if p.ranges.Set(start, end, func(to *svm.Attributes) {
		for _, a := range attributes {
			p.apply(a, to)
		}
	}) {
		c.unmapping.space = &p.Space
	}
	return nil
}

func (p *Process) apply(a abi.SVMAttribute, to *svm.Attributes) {
	switch gpu := p.gpuBit(a.Value); a.Type {
	case abi.SVMPreferred:
		to.Preferred = a.Value
	case abi.SVMPrefetched:
		to.Prefetched = a.Value
	case abi.SVMAccess:
		to.Access, to.InPlace = to.Access|gpu, to.InPlace&^gpu
	case abi.SVMAccessInPlace:
		to.Access, to.InPlace = to.Access&^gpu, to.InPlace|gpu
	case abi.SVMNoAccess:
		to.Access, to.InPlace = to.Access&^gpu, to.InPlace&^gpu
	case abi.SVMSetFlags:
		to.Flags |= a.Value
	case abi.SVMClearFlags:
		to.Flags &^= a.Value
	case abi.SVMGranularity:
		to.Granularity = min(a.Value, 0x3f)
	}
}

// getAttribute gives what some pages have in common.
func (p *Process) getAttribute(all []svm.Attributes, a *abi.SVMAttribute) error {
	common, anyFlags := all[0], uint32(0)
	for _, other := range all {
		if other.Preferred != common.Preferred {
			common.Preferred = abi.SVMNowhere
		}
		if other.Prefetched != common.Prefetched {
			common.Prefetched = abi.SVMNowhere
		}
		common.Access, common.InPlace, common.Granularity = common.Access&other.Access, common.InPlace&other.InPlace, min(common.Granularity, other.Granularity)
		common.Flags, anyFlags = common.Flags&other.Flags, anyFlags|other.Flags
	}
	values := map[uint32]uint32{
		abi.SVMPreferred: common.Preferred, abi.SVMPrefetched: common.Prefetched,
		abi.SVMSetFlags: common.Flags, abi.SVMClearFlags: ^anyFlags, abi.SVMGranularity: common.Granularity,
	}
	value, known := values[a.Type]
	switch gpu := p.gpuBit(a.Value); {
	case known:
		a.Value = value
	case a.Type != abi.SVMAccess || gpu == 0:
		return unix.EINVAL
	case common.InPlace&gpu != 0:
		a.Type = abi.SVMAccessInPlace
	case common.Access&gpu == 0:
		a.Type = abi.SVMNoAccess
	}
	return nil
}

// Remapping implements that of supervisor.Handler.
func (d *Driver) Remapping(thread int, changes func() []supervisor.Change) (prepare func()) {
	p := d.processWith(thread)
	if p == nil {
		return nil
	}
	all := changes()
	if !p.pages.Ready(all) {
		if !p.Image.Live() { // it has run another executable
			return p.release
		}
		return func() { p.pages.Evict(all) }
	}
	for _, c := range all {
		if c.Effect.Unmaps() && p.ranges.Remove(c.Start, c.End) {
			p.Space.TrySettle() // a kernel that still uses the region is reaching for pages that will not be there
		}
	}
	return nil
}
