package vm

import "testing"

func TestEachGPUHasItsOwnRights(t *testing.T) {
	var s Space
	r := &Region{Base: 0x1000, Size: 0x1000, Host: make([]byte, 0x1000), Rights: new(Rights)}
	if err := s.Map(r); err != nil {
		t.Fatal(err)
	}
	expect := func(gpu int, reads, writes bool) {
		t.Helper()
		view := ForGPU{&s, &s, gpu}
		found := view.Find(0x1800)
		if found != nil != reads || reads && found.ReadOnly == writes || Transfer(view, 0x1800, []byte{1}, true) == nil != writes {
			t.Errorf("GPU %d finds %v, but should read (%v) and write (%v)", gpu, found, reads, writes)
		}
	}
	generation := func() uint64 {
		hold := s.Hold()
		defer hold.Release()
		return hold.Generation
	}
	before := generation()
	if s.Grant(r, 0b011, 0b001) || generation() != before {
		t.Error("more rights make holders forget what they have found")
	}
	expect(0, true, true)
	expect(1, true, false)
	expect(2, false, false)
	if !s.Grant(r, 0b011, 0b010) || generation() == before {
		t.Error("holders may keep a right that has been taken away")
	}
	expect(0, true, false)
	expect(1, true, true)
}
