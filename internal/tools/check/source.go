package check

import (
	"regexp"

	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file reads from the source what the machine code does not say of an atomic.

var (
	narrowScope = regexp.MustCompile(`SCOPE_(WORKGROUP|WAVEFRONT|SINGLETHREAD)|memory_scope_(work|sub)_group|thread_scope_block|\batomic\w+_block\b`)
	wideScope   = regexp.MustCompile(`SCOPE_(AGENT|SYSTEM)|memory_scope_(device|all)|thread_scope_(device|system)|\batomic[A-Z][A-Za-z]+(_system)?\(`)
)

// namesNarrowScope says whether the source line of an atomic gives it only its group's scope. Before gfx12, the machine code does not say.
func (k *kernel) namesNarrowScope(pc uint64) bool {
	frame, _ := report.Own(k.Frames(pc))
	line := k.sources.Line(frame)
	return narrowScope.MatchString(line) && !wideScope.MatchString(line)
}

var (
	atomicBuiltin  = regexp.MustCompile(`^__(\w+_)?atomic_(load|store)`)
	atomicFunction = regexp.MustCompile(`\batomic_(load|store)\w*[<(]|\batomic_(load|store)$`)
)

// namesAtomic says whether a load or a store is an atomic one in the source. A relaxed one is often a plain instruction.
func (k *kernel) namesAtomic(pc uint64) bool {
	named, ok := k.atomics.Load(pc)
	if !ok {
		named = false
		if frames := k.Frames(pc); len(frames) > 0 {
			named = atomicFunction.MatchString(frames[0].Function) || atomicBuiltin.MatchString(k.sources.From(frames[0]))
		}
		k.atomics.Store(pc, named)
	}
	return named.(bool)
}

// atomic says whether an access of the run is, by its instruction or by its source.
func (r *run) atomic(site *race.Site) bool {
	return !r.builtin() && (site.Atomic() || r.kernel.namesAtomic(site.PC))
}
