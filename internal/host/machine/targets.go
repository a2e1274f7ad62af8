package machine

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// TargetsOf lists the target IDs that an executable holds code for, the default
// one first. It is empty for a script, or anything else that cannot be read. Only a kpack archive that cannot be is an error.
func TargetsOf(path string) ([]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, nil
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil
	}
	defer func() { _ = unix.Munmap(data) }()
	targets, err := codeobject.FindTargetIDs(data, path)
	if _, ok := errors.AsType[*codeobject.ArchiveError](err); ok {
		return nil, err
	}
	if i := slices.IndexFunc(targets, func(id string) bool { return strings.HasPrefix(id, model.Default) }); i > 0 {
		targets[0], targets[i] = targets[i], targets[0]
	}
	return targets, nil
}

// WithMode gives a model with XNACK as the runtime will set it in an environment.
func WithMode(m *model.Model, environment []string) *model.Model {
	if on := slices.Contains(environment, "HSA_XNACK=1"); on || slices.Contains(environment, "HSA_XNACK=0") {
		return m.WithXNACK(on)
	}
	return m
}

// CheckTargets fails if a program holds GPU code, but none that the runtime would load on m.
func CheckTargets(program string, targets []string, m *model.Model) error {
	if len(targets) == 0 || slices.ContainsFunc(targets, m.Loads) {
		return nil
	}
	gpu, advice := m.Target, "build it with --offload-arch="+m.Target
	if slices.ContainsFunc(targets, m.Runs) {
		gpu = m.ID()
	}
	if other := model.For(targets); slices.ContainsFunc(targets, other.Loads) {
		advice = fmt.Sprintf("run it with --gpu %s%s, or %s", other.Target, other.Features, advice)
		if other.Target == m.Target && other.XNACK() != m.XNACK() {
			advice = "leave HSA_XNACK unset and " + advice
		}
	} else if slices.ContainsFunc(targets, other.Runs) {
		advice = "Linux does not offer XNACK on " + other.Target + ", so " + advice
	}
	return fmt.Errorf("%s has no code for %s, only for %s; %s", program, gpu, strings.Join(targets, ", "), advice)
}
