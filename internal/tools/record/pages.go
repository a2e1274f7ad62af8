package record

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// Pages are hashed in batches, which stay in a core's cache until the new ones are copied, by up to maxHashers threads.
const (
	batchPages = 64
	maxHashers = 8
)

// pages stores those whole pages of data that are new, and appends the numbers of all.
func (w *writer) pages(numbers []uint64, data []byte) []uint64 {
	count := len(data) / pageSize
	numbers = slices.Grow(numbers, count)[:len(numbers)+count]
	added := numbers[len(numbers)-count:]
	var claimed atomic.Int64
	work := func() {
		for {
			from := int(claimed.Add(batchPages)) - batchPages
			if from >= count {
				return
			}
			w.batch(added[from:min(from+batchPages, count)], data[from*pageSize:])
		}
	}
	var helpers sync.WaitGroup
	for range min(count/batchPages/2, runtime.NumCPU(), maxHashers) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return numbers
}

// batch fills in the numbers of the first pages of data.
func (w *writer) batch(numbers []uint64, data []byte) {
	var sums [batchPages]xxh3.Uint128
	for i := range numbers {
		sums[i] = xxh3.Hash128(data[i*pageSize:][:pageSize])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range numbers {
		w.last = w.number(data[i*pageSize:][:pageSize], sums[i])
		numbers[i] = w.last
	}
}

func (w *writer) number(page []byte, sum xxh3.Uint128) uint64 {
	// Memory is mostly met again in the order in which it was stored.
	if next := w.last + 1; next < uint64(len(w.sums)) && w.sums[next] == sum {
		return next
	}
	if w.sums[w.last] == sum {
		return w.last
	}
	if n, ok := w.numbers[sum]; ok {
		return n
	}
	if w.block == nil {
		select {
		case w.block = <-w.spare:
		default:
			w.block = make([]byte, 0, maxBlockPages*pageSize)
		}
	}
	// The host may be writing the page, so it is known by the sum of the copy.
	w.block = append(w.block, page...)
	n, sum := uint64(len(w.sums)), xxh3.Hash128(w.block[len(w.block)-pageSize:])
	w.numbers[sum] = n
	if w.sums = append(w.sums, sum); len(w.block) == cap(w.block) {
		w.flush()
	}
	return n
}

func (w *writer) flush() {
	if len(w.block) > 0 && !w.closed {
		w.queue <- queued{kind: kindPages, payload: w.block}
	}
	w.block = nil
}

// content stores a string of bytes.
func (w *writer) content(data []byte) content {
	whole := len(data) &^ (pageSize - 1)
	numbers := w.pages(nil, data[:whole])
	if rest := data[whole:]; len(rest) > 0 {
		numbers = w.pages(numbers, append(bytes.Clone(rest), zeroPage[len(rest):]...))
	}
	return content{uint64(len(data)), listOf(numbers)}
}
