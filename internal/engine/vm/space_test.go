package vm

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"
)

// remote is memory that a Space can reach only by calls.
type remote []byte

func (r remote) ReadAt(p []byte, off int64) (int, error) { return bytes.NewReader(r).ReadAt(p, off) }

func (r remote) WriteAt(p []byte, off int64) (int, error) {
	if n := copy(r[off:], p); n < len(p) {
		return n, io.ErrShortWrite
	}
	return len(p), nil
}

func (r remote) Update(off int64, size int, f func(uint64) uint64) (uint64, error) {
	if int(off)+size > len(r) {
		return 0, io.ErrShortWrite
	}
	return UpdateWord(r[off:][:size], f), nil
}

func mapped(t *testing.T, regions ...*Region) *Space {
	t.Helper()
	s := new(Space)
	for _, r := range regions {
		if err := s.Map(r); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func hostRegion(base, size uint64) *Region {
	return &Region{Base: base, Size: size, Host: make([]byte, size)}
}

// The model is an array that holds the owner of each address.
func TestMappingAgreesWithAnArrayOfOwners(t *testing.T) {
	var s Space
	var owners [300]*Region
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		r := hostRegion(random.Uint64N(256), random.Uint64N(24))
		if old := owners[r.Base]; old != nil && random.IntN(2) == 0 {
			s.Unmap(old)
			clear(owners[old.Base:][:old.Size])
		}
		free := r.Size > 0
		for _, owner := range owners[r.Base:][:r.Size] {
			free = free && owner == nil
		}
		if err := s.Map(r); (err == nil) != free {
			t.Fatalf("mapping %d bytes at %d gave %v", r.Size, r.Base, err)
		}
		for i := uint64(0); free && i < r.Size; i++ {
			owners[r.Base+i] = r
		}
		var before *Region
		for address, owner := range owners {
			if address > 0 && owners[address-1] != nil && owners[address-1] != owner {
				before = owners[address-1]
			}
			if s.Find(uint64(address)) != owner || s.Before(uint64(address)) != before {
				t.Fatalf("at %d: Find gives %p for %p, and Before %p for %p", address, s.Find(uint64(address)), owner, s.Before(uint64(address)), before)
			}
		}
	}
	if s.Map(&Region{Base: 1<<64 - 8, Size: 16}) == nil {
		t.Error("a region may wrap around the end of the space")
	}
}

func TestARegionBehindShowsOnlyInTheGaps(t *testing.T) {
	front, behind := hostRegion(110, 10), hostRegion(100, 30)
	s := mapped(t, front)
	s.Behind = mapped(t, behind).Find
	for address, want := range map[uint64]*Region{99: nil, 100: behind, 110: front, 119: front, 120: behind, 130: nil} {
		if got := s.Find(address); got != want {
			t.Errorf("at %d: got %+v", address, got)
		}
	}
}

func TestErrorsNameTheFirstAddressThatCannotBeUsed(t *testing.T) {
	constant := hostRegion(16, 8)
	constant.ReadOnly = true
	s := mapped(t, hostRegion(8, 8), constant, &Region{Base: 32, Size: 8, Remote: remote{}})
	for name, c := range map[string]struct {
		err  error
		want uint64
	}{
		"a read into a gap":              {s.Read(12, make([]byte, 16)), 24},
		"a write into read-only memory":  {s.Write(12, make([]byte, 8)), 16},
		"a word of read-only memory":     {s.Store32(20, 1), 20},
		"a sum in read-only memory":      {s.Add64(16, 1), 16},
		"a copy to read-only memory":     {s.Copy(16, 8, 4), 16},
		"a copy from nowhere":            {s.Copy(8, 4, 4), 4},
		"remote pages that are now gone": {s.Read(34, make([]byte, 2)), 34},
	} {
		if e, ok := errors.AsType[*Unmapped](c.err); !ok || e.Address != c.want {
			t.Errorf("%s: got %v, want address %#x", name, c.err, c.want)
		}
	}
	if !bytes.Equal(constant.Host, make([]byte, 8)) {
		t.Errorf("read-only memory now holds % x", constant.Host)
	}
}

func TestWordsAreLittleEndianAcrossRegions(t *testing.T) {
	near, far := hostRegion(8, 8), make(remote, 8)
	s := mapped(t, near, &Region{Base: 16, Size: 8, Remote: far})
	if err := errors.Join(s.Store32(8, 0xa1a2a3a4), s.Store64(13, 0x0102030405060708), s.Add64(16, -2)); err != nil {
		t.Fatal(err)
	}
	if got, want := append(near.Host, far...), []byte{0xa4, 0xa3, 0xa2, 0xa1, 0, 8, 7, 6, 3, 4, 3, 2, 1, 0, 0, 0}; !bytes.Equal(got, want) {
		t.Errorf("memory holds % x, want % x", got, want)
	}
	short, _ := s.Load32(14)
	long, _ := s.Load64(8)
	if short != 0x04030607 || long != 0x06070800a1a2a3a4 {
		t.Errorf("loaded %#x and %#x", short, long)
	}
}

// The model is Go's copy, in one slice of which the regions are parts.
func TestCopiesBetweenHostAndRemoteMemory(t *testing.T) {
	const part = 2 * bufferSize
	memory := make([]byte, 4*part)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
	want := bytes.Clone(memory)
	s := mapped(t, &Region{Size: part, Host: memory[:part]}, &Region{Base: part, Size: part, Remote: remote(memory[part : 2*part])},
		&Region{Base: 2 * part, Size: part, Remote: remote(memory[2*part : 3*part])}, &Region{Base: 3 * part, Size: part, Host: memory[3*part:]})
	for _, c := range []struct{ dst, src, n uint64 }{
		{3*part + 1, 7, 1000}, {part + 100, 5, 5000}, {9, 2*part + 3, 5000},
		{2*part + 77, part + 1, part - 100}, // more than a buffer holds
		{part + 16, 0, part - 16},           // just past the source within a page
		{3*part - 50, part - 20, 100},       // both sides cross into another region
	} {
		copy(want[c.dst:], want[c.src:][:c.n])
		if err := s.Copy(c.dst, c.src, c.n); err != nil || !bytes.Equal(memory, want) {
			t.Fatalf("%+v left other bytes than copy does; the error is %v", c, err)
		}
	}
}

func TestSumsAreAtomic(t *testing.T) {
	const threads, each = 4, 50_000
	s := mapped(t, hostRegion(8, 8))
	var all sync.WaitGroup
	for range threads {
		all.Go(func() {
			for range each {
				_ = s.Add64(8, 1) // a failure shows in the sum
			}
		})
	}
	all.Wait()
	if sum, err := s.Load64(8); sum != threads*each {
		t.Errorf("got %d, %v", sum, err)
	}
}

func TestUnmapWaitsForHoldsAndStartsAGeneration(t *testing.T) {
	r := hostRegion(8, 8)
	s, unmapped := mapped(t, r), make(chan struct{})
	before := s.Hold()
	go func() {
		s.Unmap(r)
		close(unmapped)
	}()
	select {
	case <-unmapped:
		t.Error("Unmap returned while the space was held")
	case <-time.After(20 * time.Millisecond):
	}
	before.Release()
	<-unmapped
	after := s.Hold()
	defer after.Release()
	if after.Generation == before.Generation {
		t.Error("the generation has not changed")
	}
}

func TestAnUnmapNeitherDelaysNorAwaitsLaterHolds(t *testing.T) {
	r := hostRegion(8, 8)
	s := mapped(t, r)
	earlier := s.Hold()
	s.Withdraw(r)
	var settling sync.WaitGroup
	settling.Go(s.Settle)
	for earlier.held.holds.TryRLock() { // until Settle waits
		earlier.held.holds.RUnlock()
	}
	later := s.Hold()
	defer later.Release()
	if later.Generation == earlier.Generation || s.TrySettle() {
		t.Error("the later hold may keep the region, or the earlier one was not awaited")
	}
	earlier.Release()
	settling.Wait()
}

func TestWordsCanBeReachedWhileAnUnmapWaits(t *testing.T) {
	r := hostRegion(8, 8)
	s := mapped(t, r, hostRegion(16, 8))
	hold := s.Hold()
	if s.Withdraw(r); s.Find(8) != nil || s.TrySettle() {
		t.Fatal("the region is still there, or the space was settled while it was held")
	}
	var settling sync.WaitGroup
	settling.Go(s.Settle)
	for hold.held.holds.TryRLock() { // until Settle waits
		hold.held.holds.RUnlock()
		runtime.Gosched()
	}
	letGo := sync.OnceFunc(hold.Release)
	watchdog := time.AfterFunc(20*time.Second, letGo)
	err := errors.Join(s.Write(16, []byte{5}), s.Add64(16, 2), s.Read(16, make([]byte, 8)))
	if sum, _ := s.Load64(16); !watchdog.Stop() || sum != 7 || err != nil {
		t.Errorf("the accesses waited for the holder, or gave %d and %v", sum, err)
	}
	letGo()
	settling.Wait()
}
