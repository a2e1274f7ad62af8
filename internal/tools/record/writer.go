package record

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

const (
	queuedRecords = 32
	// A payload is compressed if that saves a quarter of a sample of it.
	sampleSize = 16 << 10
)

// writer appends to a recording. Records are compressed and written on a
// goroutine of its own, each as soon as it can be, so a kill loses little.
type writer struct {
	mu      sync.Mutex
	numbers map[xxh3.Uint128]uint64
	sums    []xxh3.Uint128 // by page number
	last    uint64         // the page given most recently
	block   []byte         // the pages that are not queued yet
	closed  bool

	queue  chan queued
	spare  chan []byte
	done   chan error
	failed atomic.Bool
}

type queued struct {
	kind    uint16
	payload []byte
	// reached, if set, makes this no record, but a wish to know when all before it is written.
	reached chan struct{}
}

// create starts a recording. It replaces a file only if told to.
func create(path string, replace bool, start Start) (*writer, error) {
	flags := os.O_EXCL
	if replace {
		flags = os.O_TRUNC
	}
	// A recording holds the program's memory, so it is as private as a core file.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; give another name, or --force to replace it", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot create the recording: %w", err)
	}
	return newWriter(f, start), nil
}

func newWriter(out io.WriteCloser, start Start) *writer {
	zeros := xxh3.Hash128(zeroPage)
	w := &writer{
		numbers: map[xxh3.Uint128]uint64{zeros: 0}, sums: []xxh3.Uint128{zeros},
		queue: make(chan queued, queuedRecords), spare: make(chan []byte, queuedRecords), done: make(chan error),
	}
	go func() {
		err := w.drain(out)
		w.failed.Store(err != nil)
		for r := range w.queue { // so that no sender waits for ever
			if r.reached != nil {
				close(r.reached)
			}
		}
		w.done <- errors.Join(err, out.Close())
	}()
	_ = w.describe(kindStart, start) // a command line cannot be too large
	return w
}

func (w *writer) drain(out io.Writer) error {
	header := le.AppendUint32([]byte(magic), version)
	if _, err := out.Write(le.AppendUint32(header, checksum(header))); err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	if err != nil {
		return err
	}
	var packed []byte
	offset := int64(fileHeaderSize)
	for r := range w.queue {
		if r.reached != nil {
			close(r.reached)
			continue
		}
		h, stored := recordHeader{Kind: r.kind, Size: uint32(len(r.payload))}, r.payload
		sample := stored[max(len(stored)-sampleSize, 0)/2:][:min(len(stored), sampleSize)]
		if packed = encoder.EncodeAll(sample, packed[:0]); len(packed) < len(sample)*3/4 {
			if len(sample) < len(stored) {
				packed = encoder.EncodeAll(stored, packed[:0])
			}
			if len(packed) < len(stored) {
				h.Encoding, stored = compressed, packed
			}
		}
		h.Stored, h.Checksum = uint32(len(stored)), checksum(stored)
		header, _ = binary.Append(header[:0], le, h)
		for _, part := range [][]byte{le.AppendUint32(header, headerChecksum(header, offset)), stored} {
			if _, err := out.Write(part); err != nil {
				return err
			}
			offset += int64(len(part))
		}
		if r.kind == kindPages && len(w.spare) < cap(w.spare) {
			w.spare <- r.payload[:0]
		}
	}
	return nil
}

// describe appends a record of JSON, after the pages that it may name.
func (w *writer) describe(kind uint16, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if len(text) > maxRecordSize {
		return fmt.Errorf("the list of its pages takes more than %d MiB", maxRecordSize>>20)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.flush(); !w.closed {
		w.queue <- queued{kind: kind, payload: text}
	}
	return nil
}

// sync waits until all that has been described is in the file. It must not follow close.
func (w *writer) sync() {
	reached := make(chan struct{})
	w.queue <- queued{reached: reached}
	<-reached
}

// close ends the file, and gives the first error in writing it. What is stored later is dropped.
func (w *writer) close() error {
	_ = w.describe(kindEnd, struct{}{})
	w.mu.Lock()
	w.closed = true
	close(w.queue)
	w.mu.Unlock()
	return <-w.done
}
