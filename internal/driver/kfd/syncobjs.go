package kfd

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
)

const maxSyncobjsInCall = 1 << 16

// syncobjs is a process's DRM sync objects, by which it waits for changes to the GPU's
// page tables. A change is complete here when its ioctl returns, so every fence is born
// signalled, and all that a thread can wait for is that another submits one.
// The results and errors are those of Linux's drm_syncobj.c.
type syncobjs struct {
	mu       sync.Mutex
	byHandle map[uint32]*syncobj
	changed  chan struct{} // closed, and replaced, when a fence is submitted
}

type syncobj struct {
	hasFence bool
	point    uint64 // the last on its timeline; zero if it is a plain fence
}

func (s *syncobj) reached(point uint64) bool { return s.hasFence && s.point >= point }

// submit adds a point to a timeline, or if that is zero, replaces it with a plain fence.
func (ss *syncobjs) submit(s *syncobj, point uint64) {
	if s.hasFence = true; point == 0 || point > s.point {
		s.point = point
	}
	close(ss.changed)
	ss.changed = make(chan struct{})
}

// CreateSyncobj makes a sync object.
func (p *Process) CreateSyncobj(args *abi.Syncobj) error {
	if args.Flags&^abi.SyncobjSignalled != 0 {
		return unix.EINVAL
	}
	ss := &p.syncobjs
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for args.Handle = 1; ss.byHandle[args.Handle] != nil; {
		args.Handle++
	}
	ss.byHandle[args.Handle] = &syncobj{hasFence: args.Flags != 0}
	return nil
}

// DestroySyncobj drops a handle.
func (p *Process) DestroySyncobj(args *abi.Syncobj) error {
	ss := &p.syncobjs
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if args.Flags != 0 || ss.byHandle[args.Handle] == nil {
		return unix.EINVAL
	}
	delete(ss.byHandle, args.Handle)
	return nil
}

// withSyncobjs reads a request's arrays of handles and of points, and calls f with them under the lock.
// If there is no array of points, they are all zero.
func (p *Process) withSyncobjs(c *Ioctl, a abi.SyncobjPoints, f func(objects []*syncobj, points []uint64) error) error {
	if a.Count == 0 {
		return unix.EINVAL
	}
	if a.Count > maxSyncobjsInCall {
		return unix.ENOMEM
	}
	handles, data := make([]byte, 4*a.Count), make([]byte, 8*a.Count)
	if c.Read(a.Handles, handles) != nil || a.Points != 0 && c.Read(a.Points, data) != nil {
		return unix.EFAULT
	}
	ss := &p.syncobjs
	ss.mu.Lock()
	defer ss.mu.Unlock()
	objects, points := make([]*syncobj, a.Count), make([]uint64, a.Count)
	for i := range objects {
		if objects[i], points[i] = ss.byHandle[le.Uint32(handles[4*i:])], le.Uint64(data[8*i:]); objects[i] == nil {
			return unix.ENOENT
		}
	}
	return f(objects, points)
}

// SignalSyncobjs submits a point to each of some sync objects.
func (p *Process) SignalSyncobjs(c *Ioctl, args abi.SyncobjPoints) error {
	if args.Flags != 0 {
		return unix.EINVAL
	}
	return p.withSyncobjs(c, args, func(objects []*syncobj, points []uint64) error {
		for i, s := range objects {
			p.syncobjs.submit(s, points[i])
		}
		return nil
	})
}

// ResetSyncobjs takes the fences out of some sync objects.
func (p *Process) ResetSyncobjs(c *Ioctl, args abi.SyncobjPoints) error {
	if args.Flags != 0 {
		return unix.EINVAL
	}
	return p.withSyncobjs(c, args, func(objects []*syncobj, _ []uint64) error {
		for _, s := range objects {
			*s = syncobj{}
		}
		return nil
	})
}

// QuerySyncobjs gives the last point of each of some timelines.
func (p *Process) QuerySyncobjs(c *Ioctl, args abi.SyncobjPoints) error {
	if args.Flags&^abi.SyncobjLastSubmitted != 0 {
		return unix.EINVAL
	}
	return p.withSyncobjs(c, args, func(objects []*syncobj, points []uint64) error {
		for i, s := range objects {
			points[i] = s.point
		}
		return c.Write(args.Points, abi.Encode(points))
	})
}

// WaitSyncobjs waits until one, or all, of some sync objects have reached their points.
// After waitSlice it fails with EINTR, and libdrm asks again.
func (p *Process) WaitSyncobjs(c *Ioctl, handles, pointsAt uint64, args *abi.SyncobjWait) error {
	const patient = abi.SyncobjWaitForSubmit | abi.SyncobjWaitAvailable
	if args.Flags&^(abi.SyncobjWaitAll|abi.SyncobjWaitDeadline|patient) != 0 {
		return unix.EINVAL
	}
	if args.Count == 0 {
		return nil
	}
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		return err
	}
	left, expiry := time.Duration(max(args.Timeout, 0)-now.Nano()), unix.ETIME
	if left > waitSlice {
		left, expiry = waitSlice, unix.EINTR
	}
	expired, ss := time.After(left), &p.syncobjs
	return p.withSyncobjs(c, abi.SyncobjPoints{Handles: handles, Points: pointsAt, Count: args.Count}, func(objects []*syncobj, points []uint64) (err error) {
		reached := make([]bool, len(objects))
		for {
			for i, s := range objects {
				reached[i] = reached[i] || s.reached(points[i])
			}
			all, first := !slices.Contains(reached, false), slices.Index(reached, true)
			switch {
			case !all && args.Flags&patient == 0: // nothing has been submitted that could end the wait
				return unix.EINVAL
			case all || first >= 0 && args.Flags&abi.SyncobjWaitAll == 0:
				args.First = uint32(first)
				return nil
			case err != nil:
				return err
			}
			changed := ss.changed
			ss.mu.Unlock()
			select {
			case <-changed:
			case <-expired:
				err = expiry
			}
			ss.mu.Lock()
		}
	})
}

// fenced makes a change to the page tables, and then submits the point that the request asks for.
func (p *Process) fenced(c *Ioctl, args *abi.MapGEM, change func() error) error {
	if args.Inputs != 0 {
		err := p.withSyncobjs(c, abi.SyncobjPoints{Handles: args.InputHandles, Count: args.Inputs}, func(objects []*syncobj, _ []uint64) error {
			if slices.ContainsFunc(objects, func(s *syncobj) bool { return !s.hasFence }) {
				return unix.EINVAL
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	ss := &p.syncobjs
	ss.mu.Lock()
	defer ss.mu.Unlock()
	timeline := ss.byHandle[args.Timeline]
	if timeline == nil && args.Timeline != 0 {
		return unix.ENOENT
	}
	err := change()
	if err == nil && timeline != nil {
		p.onceUnused(c, func() {
			ss.mu.Lock()
			defer ss.mu.Unlock()
			ss.submit(timeline, args.Point)
		})
	}
	return err
}
