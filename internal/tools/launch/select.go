package launch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// Select finds a kernel among the code objects of a file that a GPU can run.
func Select(entries []codeobject.Entry, m *model.Model, kernel string) (*codeobject.Object, *codeobject.Kernel, error) {
	problem := fmt.Errorf("it holds no code for %s, only for %s", m.Target+m.Features, strings.Join(codeobject.TargetIDs(entries), ", "))
	if len(entries) == 0 {
		problem = errors.New("it holds no GPU code")
	}
	// Code that the runtime would load goes first.
	misfit := func(e codeobject.Entry) bool { return !m.Loads(e.Target + e.Features) }
	fitting := slices.DeleteFunc(slices.Clone(entries), misfit)
	for _, e := range append(fitting, entries...) {
		if id := e.Target + e.Features; !m.Runs(id) || !m.SuitedTo(id).HasECCOf(id) {
			continue
		}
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
