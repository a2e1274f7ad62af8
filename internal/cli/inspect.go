package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/inspect"
)

func init() { register(inspectCommand) }

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect FILE [--disassemble] [--extract DIR] [--json]",
		Short:   "Show the GPU code in an executable, library, bundle or code object",
		Example: "  softwave inspect ./app\n  softwave inspect librocblas.so --target gfx90a --disassemble",
		Args:    operands("FILE"),
	}
	f := cmd.Flags()
	disassemble := f.BoolP("disassemble", "d", false, "list the instructions, with source lines if built with -g")
	extract := f.String("extract", "", "write each code object to a file in this folder")
	target := f.String("target", "", "show only the code for this target")
	asJSON := f.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		entries, err := findCode(args[0], *target)
		if err != nil {
			return err
		}
		if *extract != "" {
			paths := inspect.ExtractedPaths(entries, args[0], *extract)
			if err := keepInputs(paths, args[0]); err != nil {
				return err
			}
			if err := inspect.Extract(entries, paths); err != nil {
				return err
			}
			if !*asJSON && !*disassemble {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(paths, "\n"))
				return err
			}
		}
		var objects []inspect.Object
		for _, e := range entries {
			d, err := inspectEntry(cmd, e, *disassemble, *asJSON)
			if err != nil {
				return fmt.Errorf("%s: the code for %s: %w", args[0], e.Target, err)
			}
			objects = append(objects, d)
		}
		if *asJSON {
			return printJSON(cmd, map[string]any{"targets": codeobject.Targets(entries), "code_objects": objects})
		}
		return nil
	}
	return cmd
}

func findCode(path, target string) ([]codeobject.Entry, error) {
	entries, err := codeobject.FindInFile(path)
	held := codeobject.Targets(entries)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0:
		return nil, fmt.Errorf("%s holds no GPU code; build it with hipcc --offload-arch=TARGET", path)
	case target == "":
		return entries, nil
	case !slices.Contains(held, target):
		return nil, fmt.Errorf("%s holds no code for %s, only for %s", path, target, strings.Join(held, ", "))
	}
	return slices.DeleteFunc(entries, func(e codeobject.Entry) bool { return e.Target != target }), nil
}

// inspectEntry describes a code object, and prints it unless it is wanted as JSON.
func inspectEntry(cmd *cobra.Command, e codeobject.Entry, disassemble, asJSON bool) (inspect.Object, error) {
	o, err := codeobject.Parse(e.Data)
	if err != nil {
		return inspect.Object{}, err
	}
	d := inspect.Describe(o)
	if !asJSON {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), d); err != nil {
			return d, err
		}
	}
	if !disassemble {
		return d, nil
	}
	lines, err := inspect.Disassemble(o)
	switch {
	case err != nil: // the file's other targets may still be of use
		cmd.PrintErrln("softwave:", err)
	case asJSON:
		d.Instructions = slices.Collect(lines)
	default:
		return d, inspect.WriteListing(cmd.OutOrStdout(), lines)
	}
	return d, nil
}
