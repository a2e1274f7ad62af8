package softwave

import (
	"errors"
	"fmt"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

// takeForeign keeps those of a file's code objects that are best translated for the GPU. Unsuited says why none runs as it is.
func (m *Module) takeForeign(entries []codeobject.Entry, unsuited error) error {
	from, covered := translate.Best(codeobject.TargetIDs(entries), m.gpu.model.ID())
	switch asked := m.gpu.options.Translate; {
	case covered && asked:
		m.entries = slices.DeleteFunc(entries, func(e codeobject.Entry) bool { return e.Target+e.Features != from })
		m.translations = map[*byte]*rewrite.Result{}
		return nil
	case covered:
		return fmt.Errorf("%w; --translate, or the GPU's option of that name, would translate it", unsuited)
	case asked:
		return fmt.Errorf("%w; translation covers %s", unsuited, translate.Pairs)
	}
	return unsuited
}

// translate gives a kernel as it is in the translation of its code object, and tells the user how that may differ.
func (m *Module) translate(o *codeobject.Object, k *codeobject.Kernel) (_ *codeobject.Object, _ *codeobject.Kernel, err error) {
	r := m.translations[&o.Data[0]]
	if r == nil {
		if r, err = translate.Object(o, m.gpu.model.Target); err != nil {
			return nil, nil, err
		}
		m.translations[&o.Data[0]] = r
	}
	for _, outcome := range r.Kernels {
		switch {
		case outcome.Kernel.Name != k.Name:
		case outcome.Refusal != "":
			return nil, nil, errors.New(outcome.Messages()[0])
		default:
			for _, message := range outcome.Messages() {
				m.gpu.options.Notify(message)
			}
		}
	}
	return launch.Find([]codeobject.Entry{{Data: r.Data}}, k.Name)
}
