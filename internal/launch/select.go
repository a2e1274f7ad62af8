package launch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// Select finds a kernel among the code objects of a file that a GPU can run.
func Select(entries []codeobject.Entry, m *model.Model, kernel string) (*codeobject.Object, *codeobject.Kernel, error) {
	problem := fmt.Errorf("it holds no code for %s, only for %s", m.Target, strings.Join(codeobject.Targets(entries), ", "))
	if len(entries) == 0 {
		problem = errors.New("it holds no GPU code")
	}
	for _, e := range entries {
		if !m.Runs(e.Target) {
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
