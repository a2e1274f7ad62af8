// Package rewrite makes a code object with other machine code. A Pass says what stands for each instruction, in
// assembly. This package lends it free registers, moves branches and addresses, inserts the waits and wait states that
// the new code lacks, and writes the descriptors and the file. Packages translate and instrument are its passes.
package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Pass writes the new code of one Unit.
type Pass interface {
	// Start edits a kernel's descriptor, and writes what gives its waves the first state that the old code expects.
	// The numbers of registers are set afterwards.
	Start(s *Site, k *Kernel, d *amdhsa.Descriptor)
	// Instruction writes what stands for s.Op. If it has the trait Relative, the last that is written must be its branch.
	Instruction(s *Site)
}

// Job is a code object to rewrite.
type Job struct {
	Object *codeobject.Object
	// Target and Features are those of the new one.
	Target, Features string
	// NewPass is called once for each unit, by several goroutines.
	NewPass func(*Unit) Pass
	// Variable names a new device variable, which holds what the passes Reserve.
	Variable string
	// Section, if set, gives a section to add. It is called last.
	Section func(*Result) (name string, data []byte, err error)
}

// Outcome is what became of a kernel.
type Outcome struct {
	*codeobject.Kernel
	// Refusal, unless it is empty, says why the kernel was left out. It follows the kernel's name, as the Notes do.
	Refusal string
	Notes   []Note
}

// Note is a way in which a kernel may behave otherwise than before.
type Note struct {
	Rounding bool // it concerns only floating-point results
	Text     string
}

// Result is a code object that has been rewritten.
type Result struct {
	Data    []byte
	Kernels []Outcome
	// Units has those that were written, in the order of their parts of the variable.
	Units []*Unit
	// CodeBytes is the size of the old instructions that were rewritten.
	CodeBytes uint64
}

type job struct {
	*Job
	from, to isa.Arch
	ends     map[uint64]bool
	outcomes map[*codeobject.Kernel]*Outcome
	// text is the lowest address that the new code may have.
	text uint64
}

// Run rewrites the kernels that can be. It fails only if the object as a whole cannot be written again.
func (j *Job) Run() (*Result, error) {
	from, known := isa.ArchOf(j.Object.Target)
	to, wanted := isa.ArchOf(j.Target)
	switch {
	case !known || !wanted:
		return nil, fmt.Errorf("softwave does not know the instructions of both %s and %s", j.Object.Target, j.Target)
	case from.Has(isa.RegisterBanks):
		return nil, errors.New("softwave does not rewrite code for " + j.Object.Target + ", whose registers have banks")
	}
	if err := j.Object.Editable(); err != nil {
		return nil, err
	}
	r := &Result{Kernels: make([]Outcome, len(j.Object.Kernels))}
	run := &job{Job: j, from: from, to: to, ends: map[uint64]bool{}, outcomes: map[*codeobject.Kernel]*Outcome{}, text: j.Object.FreeAddress()}
	for i, k := range j.Object.Kernels {
		r.Kernels[i].Kernel, run.outcomes[k] = k, &r.Kernels[i]
	}
	for _, s := range j.Object.Symbols {
		if s.Function && s.Size > 0 {
			run.ends[s.Address+s.Size] = true
		}
	}
	r.Units = run.units()
	return r, run.link(r)
}

// inParallel calls a function for each of some things. Each goroutine has a worker of its own.
func inParallel[T any](workers []*worker, things []T, do func(*worker, T)) {
	queue := make(chan T)
	var all sync.WaitGroup
	for _, w := range workers[:min(len(workers), len(things))] {
		all.Go(func() {
			for thing := range queue {
				do(w, thing)
			}
		})
	}
	for _, thing := range things {
		queue <- thing
	}
	close(queue)
	all.Wait()
}

// refusal abandons an instruction or a kernel, by panic. It follows the name of a kernel.
type refusal string

// refusalOf runs a function, and gives the reason for which it gave up, if it did.
func refusalOf(f func()) (why string) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			why = string(r)
		default:
			panic(r)
		}
	}()
	f()
	return ""
}

func (o *Outcome) refuse(why string) { o.Refusal = cmp.Or(o.Refusal, why) }

func (o *Outcome) note(notes ...Note) {
	for _, n := range notes {
		if !slices.Contains(o.Notes, n) {
			o.Notes = append(o.Notes, n)
		}
	}
}

// place names an address of the old code.
func (j *job) place(pc uint64) string {
	if f, ok := j.Object.FunctionAt(pc); ok && !slices.ContainsFunc(j.Object.Kernels, func(k *codeobject.Kernel) bool { return k.Entry == f.Address }) {
		return fmt.Sprintf("%#x, in %s", pc, codeobject.Demangle(f.Name))
	}
	return fmt.Sprintf("%#x", pc)
}
