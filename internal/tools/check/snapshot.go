package check

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// This file finds the host's writes to any byte that unfinished work has used, whichever thread makes them.
//
// Those bytes are copied when the work has run. They are compared again before the call that waits for it returns,
// and as the next few pieces of work are submitted. If they differ, and nothing else may have written them, the host has.

// writers counts the work, other than the program's own code, that may write some of the host's memory.
type writers struct{ begun, ended atomic.Uint64 }

// begin comes before the first write, and end after the last.
func (w *writers) begin() (end func()) {
	w.begun.Add(1)
	return func() { w.ended.Add(1) }
}

// writersOf gives those of a buffer or, for nil, those that may write anywhere.
func (p *process) writersOf(b *buffer) *writers {
	if b == nil {
		return &p.anyWriters
	}
	return &b.writers
}

func (p *process) writesBegun(b *buffer) uint64 {
	return p.anyWriters.begun.Load() + b.writers.begun.Load()
}

// mayWrite makes the thread one of the writers of a buffer, or of all, until it leaves the dispatch.
func (w *watcher) mayWrite(b *buffer) {
	if all := w.writersOf(b); !slices.Contains(w.writes, all) {
		w.writes = append(w.writes, all)
		all.begin()
	}
}

// snapshot is what the bytes of a footprint held.
type snapshot struct {
	footprint
	pages  []uint64
	held   []byte
	writes uint64 // that had begun
	looks  int    // how often it has been compared
}

// These bound the snapshots of a process, and how often each is compared before the wait.
const mostSnapshots, mostSnapshotBytes, earlyLooks = 64, 256 << 20, 4

// read gives the present contents of the snapshot's pages, or nil.
func (s *snapshot) read(pid int) []byte {
	all := make([]byte, len(s.pages)*span.Page)
	for i, end := 0, 1; i < len(s.pages); i, end = end, end+1 {
		for end < len(s.pages) && s.pages[end] == s.pages[end-1]+span.Page {
			end++
		}
		if _, err := supervisor.Memory(pid).ReadAt(all[i*span.Page:end*span.Page], int64(s.pages[i])); err != nil {
			return nil
		}
	}
	return all
}

// takeSnapshot is for work that has run, or that nothing but the GPU's other work can hold up.
func (p *process) takeSnapshot(c *interpose.Call, f footprint) {
	ended := p.anyWriters.ended.Load() + f.buffer.writers.ended.Load()
	s := &snapshot{footprint: f, writes: p.writesBegun(f.buffer)}
	if s.writes != ended || f.buffer.exported.Load() || p.hostMayFollow(f.run) {
		return
	}
	s.pages = f.used.Pages()
	s.pages = s.pages[:min(len(s.pages), mostSnapshotBytes/span.Page)]
	if s.held = s.read(c.Process.PID); s.held == nil {
		return
	}
	p.snapshots = append(p.snapshots, s)
	size := 0
	for i, s := range slices.Backward(p.snapshots) {
		if size += len(s.held); size > mostSnapshotBytes || len(p.snapshots)-i > mostSnapshots {
			p.snapshots = slices.Delete(p.snapshots, 0, i+1)
			break
		}
	}
}

func (p *process) hostMayFollow(r *run) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.streams.HostMayFollow(r.op)
}

// compareSnapshots comes as a call submits work, or else as any call ends.
func (p *process) compareSnapshots(c *interpose.Call, submits bool) {
	p.snapshots = slices.DeleteFunc(p.snapshots, func(s *snapshot) bool {
		p.mu.Lock()
		waited, doubted := p.streams.HostFollows(s.run.op), p.streams.Doubts(s.run.op)
		p.mu.Unlock()
		if doubted || s.buffer.freed.Load() != nil || p.writesBegun(s.buffer) != s.writes {
			return true
		}
		if waited || submits && s.looks < earlyLooks {
			s.looks++
			if at, changed := s.changed(c.Process.PID); changed && p.writesBegun(s.buffer) == s.writes {
				p.reportChange(c, s, at)
			}
		}
		return waited
	})
}

// changed finds the first of the footprint's bytes that differs. The address is the host's.
func (s *snapshot) changed(pid int) (address uint64, changed bool) {
	now := s.read(pid)
	for i := 0; i < len(now); i += span.Page {
		if bytes.Equal(now[i:][:span.Page], s.held[i:][:span.Page]) {
			continue
		}
		for j := range span.Page {
			if address := s.pages[i/span.Page] + uint64(j); now[i+j] != s.held[i+j] && s.used.Has(address) {
				return address, true
			}
		}
	}
	return 0, false
}

// spoilSnapshots keeps one write from being reported again for other work that has used its buffer.
func (b *buffer) spoilSnapshots() { b.writers.begin()() }

func (p *process) reportChange(c *interpose.Call, s *snapshot, address uint64) {
	s.buffer.spoilSnapshots()
	call := callOf(c)
	p.count(findingKey{kind: finding.Race, at: instruction{trace: call.trace}, other: s.run.where(s.pc)}, 1, func() *finding.Finding {
		f := s.hostRace("wrote", call.place(""), address-s.buffer.toHost)
		f.Advice = fmt.Sprintf("the write came before this call of %s; %s", c.Name, f.Advice)
		return f
	})
}
