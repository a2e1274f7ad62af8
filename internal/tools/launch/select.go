package launch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// Runnable gives the code objects of a file that a GPU can run. Those that the runtime would load come first.
func Runnable(entries []codeobject.Entry, m *model.Model) ([]codeobject.Entry, error) {
	var loaded, others []codeobject.Entry
	for _, e := range entries {
		switch id := e.Target + e.Features; {
		case !m.Runs(id) || !m.SuitedTo(id).HasECCOf(id):
		case m.Loads(id):
			loaded = append(loaded, e)
		default:
			others = append(others, e)
		}
	}
	switch {
	case len(entries) == 0:
		return nil, errors.New("it holds no GPU code")
	case len(loaded)+len(others) == 0:
		return nil, fmt.Errorf("it holds no code for %s, only for %s", m.Target+m.Features, strings.Join(codeobject.TargetIDs(entries), ", "))
	}
	return slices.Concat(loaded, others), nil
}

// Select finds a kernel among the code objects of a file that a GPU can run.
func Select(entries []codeobject.Entry, m *model.Model, kernel string) (*codeobject.Object, *codeobject.Kernel, error) {
	entries, err := Runnable(entries, m)
	if err != nil {
		return nil, nil, err
	}
	return Find(entries, kernel)
}

// Find finds a kernel in the first of some code objects that has it. There must be at least one.
func Find(entries []codeobject.Entry, kernel string) (*codeobject.Object, *codeobject.Kernel, error) {
	var problem error
	for _, e := range entries {
		o, err := codeobject.Parse(e.Data)
		if err != nil {
			return nil, nil, err
		}
		var k *codeobject.Kernel
		if k, problem = o.Kernel(kernel); problem == nil {
			return o, k, nil
		}
	}
	return nil, nil, problem
}
