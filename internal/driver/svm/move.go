package svm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/gpu/memory"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file moves pages between a frozen process's own mapping and the mirror.
//
// The mapping is not destroyed, but emptied and taken to a home elsewhere in the process. So it comes
// back with its file and its flags, and joins its neighbours again, which mremap needs.

const (
	page = 4096
	// homes is where Linux is asked to put them, far from what it hands out itself.
	homes     = 1 << 45
	relocate  = unix.MREMAP_MAYMOVE | unix.MREMAP_FIXED
	noFile    = ^uint64(0)
	blockSize = 16 * page
)

var zeros [blockSize]byte

// adopt makes a piece that holds an address, and as much as it can between two limits.
func (p *Pages) adopt(f *supervisor.Frozen, address, start, end uint64) error {
	layout := &supervisor.Layout{PID: p.PID}
	m, ok := layout.At(address)
	if !ok || m.Protection == 0 {
		return nil
	}
	p.sweep(f)
	pieces := *p.pieces.Load()
	i, fresh := after(pieces, address), piece{start: m.Start, end: m.End, protection: m.Protection}.part(start, end)
	if i > 0 {
		fresh = fresh.part(pieces[i-1].end, end)
	}
	if i < len(pieces) {
		fresh = fresh.part(start, pieces[i].start)
	}
	var err error
	if m.Shared {
		fresh.file, err = mapFile(p.PID, m, &fresh)
	} else if err = p.spare(f, layout, &fresh, address); err == nil {
		err = p.moveIn(f, m, &fresh)
	}
	p.pieces.Store(new(slices.Insert(slices.Clone(pieces), i, fresh)))
	return err
}

// spare narrows a piece so that it lacks the pages that must stay private.
func (p *Pages) spare(f *supervisor.Frozen, layout *supervisor.Layout, fresh *piece, address uint64) error {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const firstArgument = 45
	if len(fields) <= firstArgument {
		return unix.ESRCH
	}
	arguments, _ := strconv.ParseUint(fields[firstArgument], 10, 64)
	stack := arguments
	for m, ok := layout.At(stack); ok; m, ok = layout.At(stack - 1) {
		stack = m.Start
	}
	// Linux shows a program's arguments only from private pages, but it is better to lose that than an update.
	if arguments &^= page - 1; address < arguments {
		*fresh = fresh.part(0, arguments)
	}
	// A stack grows from its lowest page.
	for _, needed := range []uint64{stack, f.BusyAddress() &^ (page - 1)} {
		switch {
		case address < needed:
			*fresh = fresh.part(0, needed)
		case address >= needed+page:
			*fresh = fresh.part(needed+page, fresh.end)
		default:
			*fresh = fresh.part(needed, needed+page)
			return errors.New("Linux needs that page where it is") //nolint:staticcheck // it is a name
		}
	}
	return nil
}

func (p *Pages) moveIn(f *supervisor.Frozen, m supervisor.Mapping, fresh *piece) (err error) {
	switch {
	case m.Inode != 0 && m.Protection&unix.PROT_EXEC != 0, strings.HasPrefix(m.Name, "[v"):
		return errors.New("they hold code")
	case !strings.HasPrefix(supervisor.Status(p.PID, "VmPin"), "0 "):
		return errors.New("another driver has pinned some of the program's memory")
	case p.mirror == nil:
		if p.mirror, err = p.Arena.NewMirror(); err != nil {
			return err
		}
	}
	arena, ok := supervisor.FindDescriptor(p.PID, p.Arena.Is)
	if !ok {
		return errors.New("the program has closed /dev/kfd")
	}
	size := fresh.end - fresh.start
	home, err := f.Call(unix.SYS_MMAP, homes+fresh.start%(homes/2), size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE, noFile, 0)
	if err != nil {
		return err
	}
	if err = p.copyIn(f, m, fresh); err == nil {
		_, err = f.Call(unix.SYS_MREMAP, fresh.start, size, size, relocate, home)
	}
	if err == nil {
		if _, err = f.Call(unix.SYS_MMAP, fresh.start, size, m.Protection, unix.MAP_SHARED|unix.MAP_FIXED|unix.MAP_NORESERVE, uint64(arena), p.mirror.Offset+fresh.start); err != nil {
			_, _ = f.Call(unix.SYS_MREMAP, home, size, size, relocate, fresh.start) // it has just come from there
		}
	}
	if err != nil {
		_, _ = f.Call(unix.SYS_MUNMAP, home, size)
		p.mirror.Clear(fresh.start, fresh.end)
		return err
	}
	if fresh.home, fresh.homeProtection = home, m.Protection; fresh.writable() {
		_, err := f.Call(unix.SYS_MADVISE, home, size, unix.MADV_DONTNEED) // locked pages refuse, and stay
		fresh.blank = err == nil && m.Inode == 0
	}
	return nil
}

// copyIn fills the mirror. It leaves out the pages that the process has never touched.
func (p *Pages) copyIn(f *supervisor.Frozen, m supervisor.Mapping, fresh *piece) error {
	host, err := p.mirror.Bytes(fresh.start, fresh.end)
	if err != nil {
		return err
	}
	// Linux does not join the parts of a mapping that were first written after they had been split.
	if fresh.writable() {
		if err := errors.Join(f.Read(fresh.start, host[:1]), f.Write(fresh.start, host[:1])); err != nil {
			return err
		}
	}
	entries := make([]byte, len(host)/page*8)
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", p.PID))
	if err == nil {
		_, err = pagemap.ReadAt(entries, int64(fresh.start/page*8))
		_ = pagemap.Close()
	}
	all := err != nil || m.Inode != 0
	touched := func(at int) bool { return all || binary.LittleEndian.Uint64(entries[at/page*8:])>>62 != 0 } // it is present or swapped
	for from := 0; from < len(host); from += page {
		to := from
		for to < len(host) && touched(to) {
			to += page
		}
		if to-from >= memory.HugePage {
			p.warm(fresh.start+uint64(from), fresh.start+uint64(to))
		}
		if err := f.Read(fresh.start+uint64(from), host[from:to]); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// warm gives huge pages to a part of the mirror.
func (p *Pages) warm(start, end uint64) {
	if start < end && p.Modest(p.mirror.HugeBytes()+end-start) {
		p.mirror.UseHugePages(start, end)
	}
}

func (p *Pages) moveBack(f *supervisor.Frozen, old piece) error {
	// The program may have made some of the pages writable, and so split them.
	var parts []piece
	for layout, at := (supervisor.Layout{PID: p.PID}), old.start; at < old.end; {
		m, ok := layout.At(at)
		if !ok {
			return unix.EFAULT
		}
		parts = append(parts, old.part(at, m.End))
		parts[len(parts)-1].protection, at = m.Protection, m.End
	}
	for _, part := range parts {
		size := part.end - part.start
		host, err := p.mirror.Bytes(part.start, part.end)
		if err == nil && part.protection != part.homeProtection {
			_, err = f.Call(unix.SYS_MPROTECT, part.home, size, part.protection)
		}
		if err == nil {
			_, err = f.Call(unix.SYS_MREMAP, part.home, size, size, relocate, part.start)
		}
		for at := 0; err == nil && part.writable() && at < len(host); at += blockSize {
			if block := host[at:min(at+blockSize, len(host))]; !part.blank || !bytes.Equal(block, zeros[:len(block)]) {
				err = f.Write(part.start+uint64(at), block)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep unmaps the homes that no pages will come back to.
func (p *Pages) sweep(f *supervisor.Frozen) {
	slices.SortFunc(p.litter, func(a, b piece) int { return cmp.Compare(a.home, b.home) })
	for i := 0; i < len(p.litter); {
		start := p.litter[i].home
		end := start
		for ; i < len(p.litter) && p.litter[i].home == end; i++ {
			end += p.litter[i].end - p.litter[i].start
		}
		_, _ = f.Call(unix.SYS_MUNMAP, start, end-start) // if it fails, only addresses are lost
	}
	p.litter = nil
}
