package record

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

// This file replays a recording on another target.

// translated is a code object of the recording, for that target.
type translated struct {
	object  *codeobject.Object
	kernels map[string]*rewrite.Outcome // by symbol
	err     error
}

// untranslated is why a dispatch cannot be run on the other target.
type untranslated string

func (u untranslated) Error() string { return string(u) }

// firstOf says whether nothing has been said of a dispatch's kernel, and notes that now something has.
func (p *Replay) firstOf(d *Dispatch) bool {
	first := !p.said[d.Kernel]
	p.said[d.Kernel] = true
	return first
}

// translation gives what runs in place of the present dispatch's kernel.
func (p *Replay) translation(saved *Dispatch) (*Replacement, error) {
	k := kernelAt(p.object, saved.Descriptor-saved.ObjectBase)
	switch {
	case k == nil:
		return nil, untranslated("the recording lacks its code object")
	case saved.Order != nil && saved.Order.Changes.Size > 0:
		return nil, untranslated("it talked to the host or another kernel, whose answers suit only the recorded code")
	case saved.LDS > uint32(p.Translate.LDSPerGroup):
		return nil, untranslated(fmt.Sprintf("it needs %d bytes of LDS, and %s has %d", saved.LDS, p.Translate.Target, p.Translate.LDSPerGroup))
	}
	key := fmt.Sprint(saved.Object)
	t := p.translations[key]
	if t == nil {
		if t = translateTo(p.object, p.Translate.Target); p.translations == nil || p.translatedBytes > keptBytes {
			p.translations, p.translatedBytes = map[string]*translated{}, 0
		}
		p.translations[key], p.translatedBytes = t, p.translatedBytes+saved.Object.Size
	}
	if t.err != nil {
		return nil, untranslated(t.err.Error())
	}
	outcome := t.kernels[k.Symbol]
	if outcome.Refusal != "" {
		return nil, untranslated("it " + outcome.Refusal)
	}
	r := &Replacement{Object: t.object, Kernel: kernelAt(t.object, k.Descriptor), rounding: outcome.Rounding()}
	if threads := int(saved.Block[0]) * int(saved.Block[1]) * int(saved.Block[2]); r.Kernel.MaxBlock < k.MaxBlock && threads > r.Kernel.MaxBlock {
		return nil, untranslated(fmt.Sprintf("it needs more registers than groups of %d threads leave it", threads))
	}
	return r, nil
}

func translateTo(o *codeobject.Object, target string) *translated {
	r, err := translate.Object(o, target)
	if err != nil {
		return &translated{err: err}
	}
	t := &translated{kernels: map[string]*rewrite.Outcome{}}
	for i := range r.Kernels {
		t.kernels[r.Kernels[i].Symbol] = &r.Kernels[i]
	}
	t.object, t.err = codeobject.Parse(r.Data)
	return t
}
