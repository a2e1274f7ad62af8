package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file stores samples of program counters. On a card the driver traps a wave, and the runtime's trap handler stores the sample.
// softwave does the handler's part, with the layouts of ROCr's pcs_sampling_data_t and perf_sample_hosttrap_v1_t.

// Sample is a wave that is about to run an instruction.
type Sample struct {
	PC, Exec uint64
	Group    [3]uint32
	Wave     int
}

// Sampler takes the samples of one process on one device.
type Sampler struct {
	// Microseconds is the interval.
	Microseconds uint64
	// Memory gives the address of the trap handler's memory, whose first word points to the buffers. Either may be zero.
	Memory func() uint64

	mu      sync.Mutex
	stopped bool
}

// The layout of the header of the two buffers, and the size of a sample.
const (
	samplesClaimed  = 0 // its top bit says which buffer is in use
	samplesCapacity = 8
	samplesStates   = 16 // for each buffer, of 16 bytes: the samples written, the watermark and a signal
	samplesHeader   = 64
	sampleSize      = 64
)

// SampleWith has the queue's later kernels sampled, or with nil no longer. doorbell is the queue's number in a sample.
func (q *Queue) SampleWith(s *Sampler, doorbell uint32) {
	q.doorbell.Store(doorbell)
	q.sampler.Store(s)
}

// Stop ends the sampling for good, also of kernels that are running. No sample is stored after it returns.
func (s *Sampler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
}

// observe samples a dispatch. Each compute unit gives a sample in each interval, and is taken to run an instruction in each cycle.
func (s *Sampler) observe(q *Queue, d *engine.Dispatch) *engine.Observation {
	every := min(s.Microseconds, math.MaxUint32) * uint64(q.Device.Model.PeakEngineMHz())
	correlation := uint64(q.doorbell.Load())<<32 | d.ID%(q.Ring.Size/amdhsa.PacketSize)
	return q.Device.Meter.Sample(d, every, func(at Sample) {
		var record [sampleSize]byte
		for i, word := range [...]uint64{
			at.PC, at.Exec, words(at.Group[:]).wide(0), uint64(at.Group[2]) | uint64(at.Wave)<<32, 6: q.Device.Timeline.Now(), correlation,
		} {
			le.PutUint64(record[8*i:], word)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stopped {
			return
		}
		if err := s.store(q, record[:]); err != nil {
			q.Device.warn(fmt.Sprintf("PC sampling has stopped, because a sample could not be stored: %v", err))
			s.stopped = true
		}
	})
}

// store adds a sample to the buffer in use. If that is full, it is only counted, so that the runtime can say how many are lost.
func (s *Sampler) store(q *Queue, record []byte) error {
	memory, header := s.Memory(), uint64(0)
	var err error
	if memory != 0 {
		header, err = q.space.Load64(memory)
	}
	if header == 0 {
		return cmp.Or(err, errors.New("the process has no trap handler with buffers for samples"))
	}
	add := func(address uint64, size int) (uint64, error) {
		defer q.space.Hold().Release()
		return vm.Update(q.space, address, size, func(old uint64) uint64 { return old + 1 })
	}
	claimed, err := add(header+samplesClaimed, 8)
	capacity, err2 := q.space.Load32(header + samplesCapacity)
	buffer, index := claimed>>63, claimed&math.MaxInt64
	if err := errors.Join(err, err2); err != nil || index >= uint64(capacity) {
		return err
	}
	if err := q.space.Write(header+samplesHeader+(buffer*uint64(capacity)+index)*sampleSize, record); err != nil {
		return err
	}
	state := header + samplesStates + 16*buffer
	written, err := add(state, 4)
	watermark, err2 := q.space.Load32(state + 4)
	signal, err3 := q.space.Load64(state + 8)
	if err := errors.Join(err, err2, err3); err != nil || written != uint64(watermark) {
		return err
	}
	return q.changeSignal(signal, func() error { return q.space.Store64(signal+amdhsa.SignalValue, 0) })
}
