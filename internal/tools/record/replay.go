package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Selection picks dispatches. The zero value picks all.
type Selection struct {
	Kernels *regexp.Regexp
	Number  int
}

// each calls f for the dispatches that are picked.
func (r *Reader) each(s Selection, f func(*Dispatch) error) error {
	for picked := 0; ; {
		d, err := r.Next()
		switch {
		case errors.Is(err, io.EOF) && picked == 0 && s != Selection{}:
			return fmt.Errorf("none of the %d dispatches is the one asked for; --info lists them", r.count)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case matches(s.Kernels, d.Kernel) && (s.Number == 0 || s.Number == d.Number):
			picked++
			if err := f(d); err != nil {
				return err
			}
		}
	}
}

func (d *Dispatch) name() string {
	if d.Kernel == "" {
		return fmt.Sprintf("the kernel at %#x", d.Descriptor)
	}
	return report.OneLine(codeobject.Demangle(d.Kernel))
}

// Replay runs recorded dispatches and compares their results.
type Replay struct {
	Selection
	Replace   []*Replacement
	Tolerance Tolerance
	// Translate, if set, is a GPU of another target, for which the code is translated.
	Translate *model.Model
	// RunStopped runs also the dispatches that had not ended when the program did. They may never.
	RunStopped bool
	// Say is given each fault, and the first difference. With Translate it is given the first of each kernel.
	Say func(message string)

	// Same, Different and Skipped count dispatches, and so does Refused, of those that could not be translated.
	Same, Different, Skipped, Refused int
	// Bare counts those that Translate leaves out for having no code object. The HSA runtime copies memory with such kernels.
	Bare int

	sources report.Sources // none, but in a Timeline
	reader  *Reader
	whole   bool // Run has read all that there is
	device  engine.Device
	space   vm.Space
	shelf   shelf

	translations    map[string]*translated
	translatedBytes uint64
	said            map[string]bool // the kernels of which something has been

	// The code of the present dispatch.
	object     *codeobject.Object
	base       uint64
	substitute *substitute
}

// Locate is the report.Locator of the dispatch that is running.
func (p *Replay) Locate(address uint64) (*codeobject.Object, uint64) {
	if s := p.substitute; s != nil && address-s.region.Base < s.region.Size {
		return s.Object, s.region.Base
	}
	if p.object == nil || p.object.BytesAt(address-p.base) == nil {
		return nil, 0
	}
	return p.object, p.base
}

func (p *Replay) begin(r *Reader) {
	p.reader, p.device, p.shelf = r, engine.Device{Arch: r.arch, Chip: r.Start.Chip, LDSSize: r.Start.LDS}, shelf{buffers: map[[2]uint64]*buffer{}}
}

// Run replays a recording to its end, or until ctx does. It opens no source file.
func (p *Replay) Run(ctx context.Context, r *Reader, eng *engine.Engine) error {
	p.begin(r)
	if m := p.Translate; m != nil {
		p.device, p.said = engine.Device{Arch: m.Arch, Chip: m.Chip(), LDSSize: uint32(m.LDSPerGroup)}, map[string]bool{}
	}
	if p.Tolerance.format == nil {
		p.Tolerance, _ = NewTolerance(0, "f32")
	}
	defer eng.Forget(&p.space)
	err := r.each(p.Selection, func(d *Dispatch) error {
		if d.Outcome == stopped && !p.RunStopped {
			p.Skipped++
			p.Say(fmt.Sprintf("dispatch %d, of %s, had not ended when the program did; give --timeout to run it", d.Number, d.name()))
			return nil
		}
		if p.Translate != nil && d.Kernel == "" {
			p.Bare++
			return nil
		}
		err := p.dispatch(ctx, d, eng)
		if why, ok := errors.AsType[untranslated](err); ok {
			if p.Refused++; p.firstOf(d) {
				p.Say(fmt.Sprintf("dispatch %d, of %s, cannot be translated: %s", d.Number, d.name(), report.OneLine(string(why))))
			}
			return nil
		}
		return err
	})
	p.whole = err == nil
	for _, unused := range p.Replace {
		if err == nil && !unused.used {
			err = fmt.Errorf("no dispatch that was replayed is of %s; --info lists the kernels", codeobject.Demangle(unused.Kernel.Name))
		}
	}
	return err
}

// LeftOut says, after Run, what the program did that was not run again, though it was not left out by the Selection.
func (p *Replay) LeftOut() (reasons []string) {
	if p.Skipped > 0 {
		reasons = append(reasons, fmt.Sprintf("%d of the dispatches had not ended when the program did, and were not run", p.Skipped))
	}
	if p.Refused > 0 {
		reasons = append(reasons, fmt.Sprintf("%d of the dispatches could not be translated", p.Refused))
	}
	if p.reader != nil && p.whole && !p.reader.Complete {
		reasons = append(reasons, "the recording was cut short, so later dispatches are missing")
	}
	return reasons
}

// affordable refuses a dispatch that would take more than half of the machine's memory.
func (d *Dispatch) affordable() error {
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		return err
	}
	var bytes uint64
	for _, c := range d.contents() {
		bytes += c.Size
	}
	for _, a := range d.Memory {
		bytes += a.Before.Pages.count() * pageSize
	}
	if limit := host.Totalram * uint64(host.Unit) / 2; bytes > limit {
		return unreadable("dispatch %d needs %d MiB, more than half of this machine's memory; use a larger one, or pick others with --kernel", d.Number, bytes>>20)
	}
	return nil
}

// prepare loads a dispatch's code and memory.
func (p *Replay) prepare(saved *Dispatch) (d *engine.Dispatch, buffers []*buffer, err error) {
	if err := saved.affordable(); err != nil {
		return nil, nil, err
	}
	p.base, p.substitute = saved.ObjectBase, nil
	if p.object, err = p.shelf.object(p.reader, saved.Object); err != nil {
		return nil, nil, err
	}
	var replacement *Replacement
	if i := slices.IndexFunc(p.Replace, func(r *Replacement) bool { return r.Kernel.Name == saved.Kernel }); i >= 0 {
		replacement = p.Replace[i]
	} else if p.Translate != nil {
		if replacement, err = p.translation(saved); err != nil {
			return nil, nil, err
		}
	}
	if buffers, err = p.shelf.load(p.reader, saved); err != nil {
		return nil, nil, err
	}
	d = &engine.Dispatch{
		Device: &p.device, Space: &p.space, Interrupt: func(uint32) {},
		Descriptor: saved.Descriptor, Kernarg: saved.Kernarg, Packet: saved.Packet, Queue: saved.Queue, ID: saved.ID,
		Grid: saved.Grid, Block: saved.Block, Cluster: saved.Cluster, GroupSize: saved.LDS, PrivateSize: saved.Scratch,
	}
	if replacement != nil {
		p.substitute, err = replacement.load(saved, p.object, buffers, d)
	}
	return d, buffers, err
}

// execute runs a dispatch that has been prepared, and says how it ended.
func (p *Replay) execute(ctx context.Context, saved *Dispatch, d *engine.Dispatch, buffers []*buffer, eng *engine.Engine) (result error, words string, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	as := &engine.Observation{Zeroed: true}
	var regions []*vm.Region
	if s := p.substitute; s != nil {
		defer s.finish()
		regions = append(regions, &s.region)
	} else if saved.Order != nil {
		s, err := p.reader.script(saved.Order)
		if err != nil {
			return nil, "", err
		}
		s.overrun = func() {
			if saved.Outcome == finished {
				stop(errOutOfOrder)
			}
		}
		s.start(buffers)
		as.Scheduler, as.Clock = s, s.Clock
	}
	for _, b := range buffers {
		regions = append(regions, &b.region)
	}
	for _, r := range regions {
		if err := p.space.Map(r); err != nil {
			return nil, "", err
		}
		defer p.space.Unmap(r)
	}
	result = eng.Run(ctx, d, as)
	switch {
	case errors.Is(result, errOutOfOrder), errors.Is(context.Cause(ctx), errOutOfOrder):
		return errOutOfOrder, "its waves took other paths", nil
	case result != nil:
		return result, report.Printable(report.Dispatch(d, result, p.Locate, p.sources)) + saved.unsaved(result), nil
	}
	return nil, "it finished", nil
}

// unsaved explains a fault that may come of what the recording leaves out.
func (d *Dispatch) unsaved(result error) string {
	if f, ok := errors.AsType[*engine.Fault](result); ok && f.Segment == engine.Global && d.Outcome != outcomeOf(result) {
		return "\n  a recording holds only the memory that the kernel used then; `softwave record --whole` saves whole buffers"
	}
	return ""
}

func (p *Replay) dispatch(ctx context.Context, saved *Dispatch, eng *engine.Engine) error {
	d, buffers, err := p.prepare(saved)
	if err != nil {
		return err
	}
	result, words, err := p.execute(ctx, saved, d, buffers, eng)
	if err != nil {
		return err
	}
	heading := fmt.Sprintf("dispatch %d, of %s,", saved.Number, saved.name())
	var diff difference
	if result == nil && saved.Outcome == finished {
		if diff, err = compare(p.reader, saved, buffers, p.Tolerance); err != nil {
			return err
		}
	} else {
		for _, b := range buffers {
			b.forget()
		}
	}
	switch {
	case outcomeOf(result) == stopped:
		p.Say(fmt.Sprintf("dispatch %d: %s", saved.Number, words))
		return ctx.Err()
	case outcomeOf(result) != saved.Outcome || errors.Is(result, errOutOfOrder):
		p.differs(saved, fmt.Sprintf("%s is recorded as %.20q, but now %s", heading, saved.Outcome, words))
	case diff.count > 0:
		message := fmt.Sprintf("%s differs in %d of its %d-byte words\n  the first is at %#x%s\n  recorded %s\n  replayed %s", heading, diff.count, p.Tolerance.size,
			diff.address, p.argumentBefore(saved, buffers, diff.address), p.Tolerance.show(diff.want), p.Tolerance.show(diff.got))
		if saved.Order == nil && p.substitute == nil {
			message += "\n  the kernel may have a data race; `softwave record --ordered` makes one replay exactly"
		} else if p.substitute != nil && p.substitute.rounding != "" {
			message += "\n  the translation may round otherwise, which --tolerance allows for: " + p.substitute.rounding
		}
		p.differs(saved, message)
	default:
		if p.Same++; result != nil {
			p.Say(fmt.Sprintf("dispatch %d fails as it did: %s", saved.Number, words))
		}
	}
	return nil
}

func (p *Replay) differs(d *Dispatch, message string) {
	if p.Different++; p.Translate != nil && p.firstOf(d) || p.Different == 1 {
		p.Say(message)
	}
}

// argumentBefore places an address after the nearest pointer among the arguments that is in the same allocation.
func (p *Replay) argumentBefore(d *Dispatch, buffers []*buffer, address uint64) (words string) {
	k, arguments := kernelAt(p.object, d.Descriptor-d.ObjectBase), bufferAt(buffers, d.Kernarg)
	if k == nil || arguments == nil {
		return ""
	}
	var nearest uint64
	for _, a := range d.Memory {
		if address-a.Base < a.Size {
			nearest = a.Base
		}
	}
	for i, a := range k.Args {
		at := d.Kernarg + uint64(a.Offset) - arguments.address
		if a.Kind != "global_buffer" || at+8 > uint64(len(arguments.data)) {
			continue
		}
		if pointer := le.Uint64(arguments.data[at:]); pointer >= nearest && pointer <= address {
			nearest, words = pointer+1, fmt.Sprintf(", byte %d of argument %d", address-pointer, i+1)
		}
	}
	return words
}
