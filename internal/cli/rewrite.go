package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// exitRefused says that translate or instrument has left some kernels out.
const exitRefused = 1

// withID keeps the code objects for a target ID, which need not name all their features.
func withID(entries []codeobject.Entry, id string) []codeobject.Entry {
	target, features, _ := strings.Cut(strings.ToLower(id), ":")
	return slices.DeleteFunc(slices.Clone(entries), func(e codeobject.Entry) bool { return e.Target != target || !strings.Contains(e.Features, features) })
}

// rewriteAll writes what a function makes of some of a file's code objects: one to a file, and several to a folder.
func rewriteAll(cmd *cobra.Command, path string, entries []codeobject.Entry, output, done string, f func(*codeobject.Object) (*rewrite.Result, error)) error {
	if output == "" {
		return errors.New("say where to write the code object, with -o FILE")
	}
	outputs := []string{output}
	if len(entries) > 1 {
		outputs = nil
		for i := range entries {
			outputs = append(outputs, filepath.Join(output, fmt.Sprintf("%04d.co", i)))
		}
		if err := os.MkdirAll(output, 0o777); err != nil {
			return fmt.Errorf("%s holds %d code objects, so -o must name a folder: %w", path, len(entries), err)
		}
	}
	if err := keepInputs(outputs, path); err != nil {
		return err
	}
	var tally rewrite.Tally
	for i, e := range entries {
		o, err := codeobject.Parse(e.Data)
		var r *rewrite.Result
		if err == nil {
			r, err = f(o)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, k := range r.Kernels {
			for _, message := range k.Messages() {
				sayTo(cmd)(message)
			}
		}
		if tally.Add(r); len(entries) == 1 && tally.Written == 0 && tally.Refused > 0 {
			return errors.New("every kernel was refused, so nothing was written")
		}
		if err := os.WriteFile(outputs[i], r.Data, 0o666); err != nil {
			return err
		}
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: %v\n", done, tally); err != nil || tally.Refused == 0 {
		return err
	}
	return &exitError{code: exitRefused}
}
