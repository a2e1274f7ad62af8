package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/lint"
)

func init() { register(lintCommand) }

func lintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint FILE... [flags]",
		Short: "Find missing waits and hazards in GPU code, without running it",
		Long: "Find missing waits and hazards on every path of every kernel of executables, libraries, bundles\n" +
			"and code objects. Nothing is run. Code that cannot be followed is a finding too.\n\n" +
			"The exit code is 66 if anything was found, and 125 if a file cannot be read or has no GPU code.",
		Example: "  softwave lint ./app\n  softwave lint --target gfx942 --format sarif --output lint.sarif build/*.hsaco",
	}
	target := cmd.Flags().String("target", "", "check only the code for this target, such as gfx90a or gfx90a:xnack-")
	var linter lint.Linter
	cmd.Flags().BoolVar(&linter.Lenient, "lenient", false, "leave out the hazards that only LLVM's cautious rules give")
	var c checkFlags
	c.addReportFlags(cmd, "stdout")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) == 0 {
			return errors.New("usage: softwave " + cmd.Use)
		}
		rules, err := c.rules()
		if err != nil {
			return err
		}
		if err := keepInputs([]string{c.output}, slices.Concat(files, c.suppress)...); err != nil {
			return err
		}
		if isProgram(c.output) {
			return fmt.Errorf("the output %s would replace a program; give another name, or remove that file first", c.output)
		}
		if err := c.probeOutput(); err != nil {
			return err
		}
		if err := lintFiles(&linter, files, strings.ToLower(*target)); err != nil {
			return err
		}
		found := linter.Report(rules)
		if err := c.write(found, cmd.OutOrStdout()); err != nil {
			return err
		}
		if len(found.Findings) > 0 {
			return &exitError{code: exitFindings}
		}
		if found.CodeBytes == 0 && found.Suppressed == 0 {
			return errors.New("no kernel was checked: the code objects hold no code")
		}
		return nil
	}
	return cmd
}

// lintFiles checks the code for a target, or for all if that is empty. A file may lack the target, as long as another has it.
func lintFiles(linter *lint.Linter, files []string, id string) error {
	target, features := isa.SplitID(id)
	var others []codeobject.Entry
	matched := false
	for _, path := range files {
		entries, err := findCode(path, "")
		if err != nil {
			return err
		}
		for _, e := range entries {
			if id != "" && (e.Target != target || !strings.Contains(e.Features, features)) {
				others = append(others, codeobject.Entry{Target: e.Target, Features: e.Features})
				continue
			}
			matched = true
			if err := linter.Add(path, e); err != nil {
				return err
			}
		}
	}
	if !matched {
		return fmt.Errorf("there is no code for %s, only for %s", id, strings.Join(codeobject.TargetIDs(others), ", "))
	}
	return nil
}
