package launch

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file gives a kernel the memory through which it prints. HIP and Triton call the host
// as they run (hostcall.go). OpenCL leaves records that are read afterwards (records.go).

const hostcallArgument, printfArgument = "hidden_hostcall_buffer", "hidden_printf_buffer"

// PrepareOutput maps that memory, if the kernel needs it. Run calls it.
func (v *Device) PrepareOutput(k *codeobject.Kernel) (err error) {
	if v.hostcalls == nil && wants(k, hostcallArgument) {
		packets := hostcallPackets(v.model)
		r, err := v.allocate(hostcallSize(packets))
		if err != nil {
			return err
		}
		v.hostcalls = &hostcalls{Region: r, packets: packets, print: v.print}
		v.hostcalls.reset()
	}
	if v.printfBuffer == nil && wants(k, printfArgument) {
		v.printfBuffer, err = v.allocate(recordsSize)
	}
	return err
}

// OutputRegions lists the memory that PrepareOutput has mapped.
func (v *Device) OutputRegions() (all []*vm.Region) {
	if v.hostcalls != nil {
		all = append(all, v.hostcalls.Region)
	}
	if v.printfBuffer != nil {
		all = append(all, v.printfBuffer)
	}
	return all
}

// allocate maps zeros, which take memory only as they are touched.
func (v *Device) allocate(size int) (*vm.Region, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("there is no room for the buffer of printf: %w", err)
	}
	v.mapped = append(v.mapped, data)
	return v.Place(data, false), nil
}

func (v *Device) closeOutput() {
	for _, data := range v.mapped {
		_ = unix.Munmap(data) // it cannot fail for a whole mapping
	}
	v.mapped = nil
}

// print writes the text of one call of printf.
func (v *Device) print(toStderr bool, text []byte) error {
	w := v.Stdout
	if toStderr {
		w = v.Stderr
	}
	if w != nil {
		if _, err := w.Write(text); err != nil {
			return fmt.Errorf("printed text that could not be written: %w", err)
		}
	}
	return nil
}

// serveOutput gives the context in which to run a dispatch, and what to call with its result.
// That says why the kernel could not be served, in words that follow its name.
func (p *Program) serveOutput(ctx context.Context, k *codeobject.Kernel, d *engine.Dispatch) (context.Context, func(error) error) {
	endCalls, readRecords := func(error) error { return nil }, func() error { return nil }
	if wants(k, hostcallArgument) {
		ctx, d.Interrupt, endCalls = p.hostcalls.begin(ctx)
	}
	if wants(k, printfArgument) {
		clearRecords(p.printfBuffer.Host)
		readRecords = func() error { return printRecords(p.printfBuffer.Host, p.Object.Printf, p.print) }
	}
	return ctx, func(result error) error {
		unserved, unread := endCalls(result), readRecords()
		if result != nil { // a wave that was stopped may have left half a record
			return unserved
		}
		return cmp.Or(unserved, unread)
	}
}
