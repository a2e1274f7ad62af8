package record

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine"
)

func version1(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/version1.swr")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// readAll gives the offset at which each dispatch of a file ends.
func readAll(data []byte) (ends []int, complete bool, err error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, false, err
	}
	err = r.each(Selection{}, func(*Dispatch) error {
		ends = append(ends, int(r.offset))
		return nil
	})
	return ends, r.Complete, err
}

func replayAll(ctx context.Context, t testing.TB, data []byte) (p *Replay, said string, err error) {
	t.Helper()
	eng, err := engine.New(engine.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer eng.Close()
	p = &Replay{Say: func(message string) { said += message + "\n" }}
	r, err := NewReader(bytes.NewReader(data))
	if err == nil {
		err = p.Run(ctx, r, eng)
	}
	return p, said, err
}

func endingBy(ends []int, offset int) (n int) {
	for n < len(ends) && ends[n] <= offset {
		n++
	}
	return n
}

func isUnreadable(err error) bool { return errors.As(err, new(*Unreadable)) }

func TestCutAnywhere(t *testing.T) {
	data := version1(t)
	ends, _, _ := readAll(data)
	described := fileHeaderSize + recordHeaderSize + int(le.Uint32(data[fileHeaderSize+4:]))
	for size := range data {
		got, complete, err := readAll(data[:size])
		if len(got) != endingBy(ends, size) || complete || isUnreadable(err) != (size < described) {
			t.Fatalf("cut to %d bytes: %d dispatches, complete %v, %v", size, len(got), complete, err)
		}
	}
	for n, end := range ends {
		if p, said, err := replayAll(t.Context(), t, data[:end+1]); err != nil || p.Same != n+1 {
			t.Errorf("cut after dispatch %d: %d replay, %v\n%s", n+1, p.Same, err, said)
		}
	}
}

func TestDamageAnywhere(t *testing.T) {
	data := version1(t)
	ends, _, _ := readAll(data)
	for at := range data {
		data[at] ^= 1 << (at % 8)
		if got, _, err := readAll(data); len(got) != endingBy(ends, at) || !isUnreadable(err) {
			t.Fatalf("byte %d is wrong: %d dispatches, %v", at, len(got), err)
		}
		data[at] ^= 1 << (at % 8)
	}
	without := append(bytes.Clone(data[:ends[0]]), data[ends[1]:]...)
	if got, _, err := readAll(without); len(got) != 1 || !isUnreadable(err) {
		t.Errorf("whole records are missing: %d dispatches, %v", len(got), err)
	}
}

func TestNewerVersion(t *testing.T) {
	data := version1(t)
	le.PutUint32(data[8:], 7)
	le.PutUint32(data[12:], checksum(data[:12]))
	if _, _, err := readAll(data); !isUnreadable(err) || !strings.Contains(err.Error(), "format version 7") {
		t.Error(err)
	}
}

type memoryFile struct{ bytes.Buffer }

func (*memoryFile) Close() error { return nil }

// forge gives a file with right checksums: all the pages of the kept one, and then a dispatch.
func forge(t testing.TB, dispatch func(kept []*Dispatch, w *writer) any) []byte {
	t.Helper()
	r, err := NewReader(bytes.NewReader(version1(t)))
	if err != nil {
		t.Fatal(err)
	}
	var kept []*Dispatch
	err = r.each(Selection{}, func(d *Dispatch) error {
		kept = append(kept, d)
		return nil
	})
	var out memoryFile
	w := newWriter(&out, r.Start)
	for n := uint64(1); n <= r.pages && err == nil; n++ {
		var page []byte
		page, err = r.page(n)
		w.pages(nil, page)
	}
	if err := errors.Join(err, w.describe(kindDispatch, dispatch(kept, w)), w.close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestForgedDispatches(t *testing.T) {
	const scale, race, ask = 0, 1, 2
	for _, c := range []struct {
		which  int
		change func(d *Dispatch, w *writer)
		want   string
	}{
		{scale, func(d *Dispatch, _ *writer) { d.Grid[0] /= 2 }, "differs in 128 of its 4-byte words"},
		{scale, func(d *Dispatch, _ *writer) { d.Outcome = "trap" }, `recorded as "trap", but now it finished`},
		{scale, func(d *Dispatch, _ *writer) { d.Kernarg = 1 << 20 }, "record --whole"},
		{scale, func(d *Dispatch, _ *writer) { d.Object.Pages[0][0] = 1 << 40 }, "pages that are not in the file"},
		{scale, func(d *Dispatch, _ *writer) { d.Memory[1] = d.Memory[0] }, "overlaps"},
		{scale, func(d *Dispatch, _ *writer) { d.Object = content{1 << 46, pageList{{0, 1 << 34, 0}}} }, "more than half of this machine's memory"},
		{race, func(d *Dispatch, _ *writer) { d.Order.Steps = content{} }, "took other paths"},
		{race, func(d *Dispatch, w *writer) { d.Order.Steps = w.content([]byte{0, 9, 1}) }, "took other paths"},
		{race, func(d *Dispatch, w *writer) { d.Order.Steps = w.content([]byte{100, 0, 1}) }, "took other paths"},
		{ask, func(d *Dispatch, _ *writer) { d.Order.Changes = content{} }, "took other paths"},
		{ask, func(d *Dispatch, _ *writer) { d.Order.Clocks = content{} }, "byte 0 of argument 2"},
	} {
		p, said, err := replayAll(t.Context(), t, forge(t, func(kept []*Dispatch, w *writer) any {
			c.change(kept[c.which], w)
			return kept[c.which]
		}))
		if isUnreadable(err) {
			said = err.Error()
		}
		if p.Same != 0 || !strings.Contains(said, c.want) {
			t.Errorf("want %q, got %v and %q", c.want, err, said)
		}
	}
}

// tryFile checks that a file is replayed, or refused as unreadable, and that it can be listed likewise.
func tryFile(t *testing.T, data []byte) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, _, err := replayAll(ctx, t, data); err != nil && !isUnreadable(err) && ctx.Err() == nil {
		t.Error(err)
	}
	if r, err := NewReader(bytes.NewReader(data)); err == nil {
		if err := r.Info(Selection{}, io.Discard); err != nil && !isUnreadable(err) {
			t.Error(err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(version1(f))
	f.Fuzz(tryFile)
}

// FuzzDispatch gets past the checksums, to a dispatch's fields and its order.
func FuzzDispatch(f *testing.F) {
	forge(f, func(kept []*Dispatch, _ *writer) any {
		for _, d := range kept {
			text, _ := json.Marshal(d)
			f.Add(text, []byte{0, 0, 3, 2, 1, 1}, []byte{1, 1, 0, 2, 7, 7})
		}
		return nil
	})
	f.Fuzz(func(t *testing.T, text, steps, changes []byte) {
		var d Dispatch
		if json.Unmarshal(text, &d) != nil {
			return
		}
		tryFile(t, forge(t, func(_ []*Dispatch, w *writer) any {
			if d.Order != nil {
				d.Order.Steps, d.Order.Changes = w.content(steps), w.content(changes)
			}
			return &d
		}))
	})
}
